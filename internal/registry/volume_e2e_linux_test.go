//go:build e2e

package registry

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const nobody = 65534

func smallVolume(t *testing.T) *st.Store {
	t.Helper()
	s := st.New(t)
	require.NoError(t, unix.Mount("tmpfs", s.Root, "tmpfs", 0, "size=1m,nr_inodes=300"), "this test needs root")
	t.Cleanup(func() { require.NoError(t, unix.Unmount(s.Root, unix.MNT_DETACH)) })
	return s
}

// fill leaves no free byte and no free inode.
func fill(s *st.Store) {
	s.T.Helper()
	require.ErrorIs(s.T, os.WriteFile(s.Path("filler"), make([]byte, 2<<20), 0o600), syscall.ENOSPC)
	var err error
	for i := 0; err == nil; i++ {
		err = os.WriteFile(s.Path(fmt.Sprint("filler-", i)), nil, 0o600)
	}
	require.ErrorIs(s.T, err, syscall.ENOSPC)
}

func TestRegistryFullVolumeIsCollected(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		s := smallVolume(t)
		direct := st.Distribution(t, version, s.Root, "")
		s.Backend = st.Client{URL: direct}
		images := pushDaily(s, "app", "v1", "v2")
		fill(s)
		_, server := st.Gate(t, s.Root, direct) // The volume is full already, so the gate cannot create its lock file.
		server.Start()
		s.Backend = st.Client{URL: server.URL}
		require.ErrorContains(t, s.PutBlob("app", st.Layer("more")), "503")
		require.Contains(t, collect(s, Options{}).Note, "No space can be freed")
		_, _, err := Collect(t.Context(), s.Root, withDefaults(withWindow(keepLast(1))), nil)
		require.ErrorContains(t, err, "without an undo window")

		report := collect(s, keepLast(1))

		require.Equal(t, st.Size(images["v1"]), report.Removed.Bytes)
		s.Pulls("app", "v2", images["v2"])
		require.NoError(t, s.PutBlob("app", st.Layer("more")))
	})
}

func TestRegistryFullVolumeAdmitsNoClaimUntilTheCollectionEnds(t *testing.T) {
	s := smallVolume(t)
	s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	fill(s)
	use := liveGate(s).Begin()

	collectAround(s, Options{}, func() {
		s.Remove("filler-0")
		s.Remove("filler-1")
		require.ErrorContains(t, use.Add(t.Context(), "anything"), "a collection is freeing this volume")
	})

	require.NoError(t, use.Add(t.Context(), "anything"))
	require.NoError(t, use.Release())
}

func TestRegistryFullVolumeStillPurges(t *testing.T) {
	s := smallVolume(t)
	purged := s.Push("app", "", st.Image("purged"))
	collectOld(s, withWindow(Options{}))
	waiting := s.Push("app", "", st.Image("cannot be set aside"))
	fill(s)
	r := newRig(s.Root)
	r.ahead = 2 * day

	_, _, err := collectFrom(t.Context(), r, withDefaults(withWindow(Options{})), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	s.Freed(purged)
	s.Pulls("app", "", waiting)
}

func giveAway(s *st.Store) {
	s.T.Helper()
	require.NoError(s.T, os.Chmod(filepath.Dir(s.Root), 0o755)) //nolint:gosec // another user must get in
	for name := range s.Snapshot("") {
		require.NoError(s.T, os.Chown(s.Path(strings.TrimPrefix(name, s.Root)), nobody, nobody), "this test needs root")
	}
}

func TestRegistryRootLeavesEverythingToTheStoresOwner(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")
	giveAway(s)
	owned := func() {
		require.NoError(t, filepath.Walk(s.Root, func(path string, info fs.FileInfo, err error) error {
			require.NoError(t, err)
			require.EqualValues(t, nobody, info.Sys().(*syscall.Stat_t).Uid, path) //nolint:forcetypeassert // Linux
			return nil
		}))
	}

	st.Gate(t, s.Root, "http://127.0.0.1:1")
	require.FileExists(t, s.Path(claim.Dir+"/claims"))
	collect(s, withWindow(keepLast(1)))
	owned()
	undo(s)
	owned()
}

// asNobody runs do without root's file permissions. It changes all threads, because a scan uses several.
func asNobody(t *testing.T, do func()) {
	t.Helper()
	require.NoError(t, syscall.Seteuid(nobody))
	defer func() { require.NoError(t, syscall.Seteuid(0)) }()
	do()
}

func TestRegistryUnreadableDirectoryBreaksNothing(t *testing.T) {
	image := st.Index(st.Image("child"))
	child := image.Children[0]
	for _, dir := range []string{
		st.Repositories, st.Repositories + "/team", st.Repositories + "/team/app", st.TagDir("team/app", ""), st.TagDir("team/app", "v1"),
		st.RevisionDir("team/app", child.Digest), st.LayerDir("team/app", child.Blobs[0].Digest),
		st.Blobs, st.BlobDir(image.Digest), filepath.Dir(st.BlobDir(child.Digest)),
	} {
		s := st.New(t)
		s.Push("team/app", "v1", image)
		s.Age(old)
		giveAway(s)
		require.NoError(t, os.Chmod(s.Path(dir), 0))

		asNobody(t, func() {
			report, _, err := Collect(t.Context(), s.Root, withDefaults(Options{}), nil)
			if dir == st.Repositories || dir == st.Blobs {
				require.Equal(t, api.CauseRefused, api.CauseOf(err))
				require.ErrorContains(t, err, "permission denied")
			} else {
				require.NoError(t, err)
				warned(t, report.Warnings, filepath.Clean(dir))
			}
		})

		s.Pulls("team/app", "v1", image)
	}
}
