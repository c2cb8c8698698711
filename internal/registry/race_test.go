package registry

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// collectAround runs a collection, and calls between after the plan is made and before the first removal.
func collectAround(s *st.Store, opts Options, between func()) api.RegistryGCReport {
	s.T.Helper()
	once := sync.OnceFunc(between)
	report, _, err := Collect(s.T.Context(), s.Root, withDefaults(opts), func(p api.Progress) {
		if p.Phase == "removing" {
			once()
		}
	})
	require.NoError(s.T, err)
	return report
}

func TestUseAfterTheScanReprievesAllThatItNeeds(t *testing.T) {
	for _, held := range []bool{true, false} {
		s := st.New(t)
		index := s.Push("app", "", st.Index(st.Image("child")))
		referrer := s.Push("app", "", st.Image("sbom").About(index))
		signatures := sign(s, "app", index)
		garbage := s.Push("app", "", st.Image("garbage"))
		s.Age(old)
		use := liveGate(s).Begin()

		report := collectAround(s, keepLast(1), func() {
			if name := st.RevisionDir("app", index.Digest); held {
				require.NoError(t, use.Hold(t.Context(), name)) // leaves the mtime alone
			} else {
				require.NoError(t, errors.Join(use.Add(t.Context(), name), use.Release()))
			}
		})

		require.NoError(t, use.Release())
		s.Pulls("app", "", index)
		s.Pulls("app", "", referrer)
		for tag, signature := range signatures {
			s.Pulls("app", tag, signature)
		}
		s.Freed(garbage)
		require.Equal(t, st.Size(garbage), report.Removed.Bytes)
		require.EqualValues(t, 3+len(signatures), keptFor(report, api.KeptClaimed).Manifests)
	}
}

func TestTagThatMovedAfterTheScanStays(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")

	collectAround(s, keepLast(1), func() { s.Write(st.TagDir("app", "v1")+"/current/link", images["v2"].Digest) })

	s.Pulls("app", "v1", images["v2"])
}

func TestRepositoryBeingWrittenIsNotRemoved(t *testing.T) {
	s := st.New(t)
	s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	use := liveGate(s).Begin()
	require.NoError(t, use.Add(t.Context(), st.Repositories+"/app"))

	require.Zero(t, collectAround(s, Options{}, func() {}).Removed.Repositories)

	require.DirExists(t, s.Path(st.Repositories+"/app/_layers/sha256"))
	require.NoError(t, use.Release())
}

func TestIdleUploadGoesAndASlowOneStays(t *testing.T) {
	s := st.New(t)
	uploads := st.Repositories + "/app/_uploads/"
	for _, id := range []string{"idle", "slow", "resumed"} {
		s.Write(uploads+id+"/data", "half")
		s.Write(uploads+id+"/startedat", "2020-01-01T00:00:00Z")
		s.Write(uploads+id+"/hashstates/sha256/4", "state")
	}
	s.Age(old)
	s.AgeTree(uploads+"slow/data", time.Minute)

	report := collectAround(s, Options{}, func() { s.Write(uploads+"resumed/data", "half, and more") })

	require.Equal(t, api.Removed{Uploads: 1, Bytes: 4}, report.Removed)
	require.NoDirExists(t, s.Path(uploads+"idle"))
	require.FileExists(t, s.Path(uploads+"slow/data"))
	require.FileExists(t, s.Path(uploads+"resumed/data"))
}

func TestFailedRemovalKeepsAllThatItNeeds(t *testing.T) {
	s := st.New(t)
	stuck, garbage := s.Push("app", "", st.Index(st.Image("stuck"))), s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	r := newRig(s.Root)
	unlink := r.Unlink
	r.Unlink = func(path string) error {
		if strings.Contains(path, st.RevisionDir("app", stuck.Digest)) {
			return syscall.EACCES
		}
		return unlink(path)
	}

	report, _, err := collectFrom(t.Context(), r, withDefaults(Options{}), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	warned(t, report.Warnings, st.RevisionDir("app", stuck.Digest))
	require.Equal(t, st.Size(stuck), keptFor(report, api.KeptFailed).Bytes)
	s.Pulls("app", "", stuck)
	s.Freed(garbage)
}

func TestCanceledCollectionReportsWhatItDid(t *testing.T) {
	s := st.New(t)
	garbage := s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := newRig(s.Root)
	unlink := r.Unlink
	r.Unlink = func(path string) error {
		cancel()
		return unlink(path)
	}

	report, _, err := collectFrom(ctx, r, withDefaults(Options{}), nil)

	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, api.Removed{Manifests: 1}, report.Removed)
	require.Equal(t, st.Size(garbage), keptFor(report, api.KeptCanceled).Bytes)
	require.Contains(t, report.Note, "run it again")
}

func TestTagIsRemovedInPlaceWhenItCannotBeMoved(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")

	report := collectAround(s, keepLast(1), func() { require.NoError(t, os.Symlink("nowhere/at/all", s.Path(claim.Dir+"/trash"))) })

	require.EqualValues(t, 1, report.Removed.Tags)
	require.Equal(t, []string{"v2"}, tagsOf(s, "app"))
}
