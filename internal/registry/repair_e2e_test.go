//go:build e2e && faults

package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// keepPushing pushes new images to some repositories in turn, until the returned function is called. That requires that every
// push succeeded, and that its image is whole.
func keepPushing(t *testing.T, client st.Client, repos []string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	image := func(i int) (string, string, st.Content) {
		return repos[i%len(repos)], fmt.Sprint("pushed-", i), st.Image(fmt.Sprint(i), st.Layer("a sound base"))
	}
	var pusher errgroup.Group
	pushed := 0
	pusher.Go(func() error {
		for pace := time.Tick(100 * time.Millisecond); ctx.Err() == nil; pushed++ {
			<-pace
			repo, tag, content := image(pushed)
			if err := st.Push(client, repo, tag, content); err != nil {
				return err
			}
		}
		return nil
	})
	t.Cleanup(func() {
		cancel()
		_ = pusher.Wait()
	})
	return func() {
		cancel()
		require.NoError(t, pusher.Wait())
		require.Positive(t, pushed)
		for i := range pushed {
			repo, tag, content := image(i)
			require.NoError(t, st.Pull(client, repo, tag, content))
		}
	}
}

// liveStore is a store behind a real registry and a gate. stamp describes one of its files, and changes with any write.
type liveStore struct {
	*st.Store
	files damageable
	stamp func(name string) string
}

// healUnderPushes inflicts every kind of damage twice. A real source has a copy of the first set of images. The second is
// healed by pushing it again.
func healUnderPushes(t *testing.T, version string, s liveStore, client st.Client) {
	t.Helper()
	withoutLogins(t)
	copies := st.Client{URL: st.Distribution(t, version, t.TempDir(), "")}
	healthy, victims := st.Image("healthy"), map[string]victim{}
	var repos []string
	for i := range 2 * len(damageKinds) {
		repo := fmt.Sprint("app", i)
		v := newVictim(repo)
		repos, victims[repo] = append(repos, repo), v
		s.Push(repo, "v1", v.index)
		s.Push("neighbors", repo, v.neighbor)
		s.Push(repo, "healthy", healthy)
		if i < len(damageKinds) {
			require.NoError(t, st.Push(copies, repo, "v1", v.index))
		}
	}
	for i, repo := range repos {
		damageKinds[i%len(damageKinds)].inflict(s.files, repo, victims[repo])
		require.Error(t, st.Pull(client, repo, "v1", victims[repo].index), repo)
	}
	stamps := func() (all []string) {
		for _, c := range healthy.All() {
			all = append(all, s.stamp(blobFile(c)))
		}
		for _, repo := range repos {
			all = append(all, s.stamp(st.TagDir(repo, "healthy")+"/current/link"), s.stamp(st.RevisionDir(repo, healthy.Digest)+"/link"))
		}
		return all
	}
	before, stop := stamps(), keepPushing(t, client, repos)

	report := repairAsPlanned(t, s.Root, RepairOptions{From: []string{copies.URL}})

	require.Empty(t, report.Warnings)
	require.Equal(t, []int64{8, 4}, []int64{report.Fetched, report.Quarantined})
	for i, repo := range repos {
		v := victims[repo]
		if i >= len(damageKinds) && damageKinds[i%len(damageKinds)].needsCopy {
			s.Push(repo, "v1", v.index)
		}
		s.Pulls(repo, "v1", v.index)
		s.Pulls("neighbors", repo, v.neighbor)
		s.Pulls(repo, "healthy", healthy)
	}
	stop()
	require.Equal(t, before, stamps())
	last := repairAsPlanned(t, s.Root, RepairOptions{})
	require.Equal(t, []int64{0, 4}, []int64{last.Broken, last.Discarded})
}

func stampsIn(t *testing.T, root string) func(name string) string {
	t.Helper()
	s := stores.At(root)
	require.NoError(t, s.Open(t.Context()))
	t.Cleanup(func() { _ = s.Close() })
	return func(name string) string {
		info, err := s.Stat(t.Context(), name)
		require.NoError(t, err)
		return fmt.Sprint(name, info.Size, info.Modified.UnixNano())
	}
}

func TestRegistryRepairHealsADiskUnderPushes(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		s, client := st.Gated(t, version, "")
		healUnderPushes(t, version, liveStore{s, s, stampsIn(t, s.Root)}, client)
	})
}

func TestRegistryRepairHealsSeaweedFSUnderPushes(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		b := st.SeaweedBucket(t)
		_, server := st.Gate(t, b.Root, st.Distribution(t, version, b.Root, ""))
		server.Start()
		client := st.Client{URL: server.URL}
		b.Backend = client
		b.Push("first", "v1", st.Image("first"))
		healUnderPushes(t, version, liveStore{b.Store, b, stampsIn(t, b.Root)}, client)
	})
}

// The registry remembers each blob that it has served, and would tell the next push that it still has a quarantined one.
func TestRegistryRepairIsHealedByAPushDespiteTheDescriptorCache(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		root, address, v := t.TempDir(), st.FreeAddress(t), newVictim("app")
		registry := exec.CommandContext(t.Context(), st.Program(t, version), "serve", st.Config(t, root, address, ""))
		registry.Env = append([]string{"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=inmemory"}, st.RegistryEnvironment...)
		require.NoError(t, registry.Start())
		t.Cleanup(func() { _ = registry.Wait() })
		st.Await(t, "http://"+address)
		_, server := st.Gate(t, root, "http://"+address)
		server.Start()
		s := &st.Store{Backend: st.Client{URL: server.URL}, T: t, Root: root}
		s.Push("app", "v1", v.index)
		s.Push("other", "v1", v.neighbor)
		s.Pulls("app", "v1", v.index)
		require.NoError(t, os.Truncate(s.Path(blobFile(v.base)), 3))
		require.NoError(t, os.Truncate(s.Path(blobFile(v.neighbor)), 3))

		report := repairAsPlanned(t, root, RepairOptions{})

		require.EqualValues(t, 2, report.Quarantined)
		require.Contains(t, report.Note, "descriptor cache")
		if version == st.Registry2 {
			_, err := st.Client{URL: "http://" + address}.Expect(http.StatusOK, http.MethodHead, "/v2/other/blobs/"+v.base.Digest, nil)
			require.NoError(t, err, "the registry does not remember the blob, so this test shows nothing")
		}
		s.Push("other", "v1", v.neighbor)
		s.Pulls("other", "v1", v.neighbor)
		s.Pulls("app", "v1", v.index)
	})
}

func TestRegistryRepairStreamsALargeBlobInSeaweedFS(t *testing.T) {
	b := st.SeaweedBucket(t)
	large := st.Layer(strings.Repeat("sixteen bytes.. ", 1<<20) + "and a second part")
	image := b.Push("app", "v1", st.Image("large", large))
	b.Write(blobFile(large), rotted(large))
	s, d := stores.At(b.Root), layout.Digest(large.Digest)
	w, err := open(t.Context(), s, true, true)
	require.NoError(t, err)
	cutOff := io.MultiReader(bytes.NewReader(large.Body), iotest.ErrReader(io.ErrUnexpectedEOF))
	put := func() error { return w.PutBlob(t.Context(), d, cutOff) }
	err = w.Restore(t.Context(), &journal.Journal{Blobs: []layout.Digest{d}}, &observer{}, put)
	require.ErrorIs(t, errors.Join(err, s.Close()), io.ErrUnexpectedEOF)
	require.Empty(t, b.MultipartsAt(""))

	require.EqualValues(t, 1, repairAsPlanned(t, b.Root, offlineRepair).Quarantined)
	require.Equal(t, len(large.Body), len(b.Content(".drydock/quarantine.v1/sha256-"+d.Hex())))
	require.EqualValues(t, 1, repairAsPlanned(t, b.Root, RepairOptions{Offline: true, From: []string{sourceOf(t, "app", image)}}).Fetched)
	b.Pulls("app", "v1", image)
}
