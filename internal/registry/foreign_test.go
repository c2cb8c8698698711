package registry

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryForeignFileInEveryDirectoryStays(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		garbage := s.Push("team/app", "v1", st.Image("garbage"))
		kept := s.Push("team/app", "v1", st.Image("kept"))
		s.Write(st.Repositories+"/team/app/_uploads/0b0e/hashstates/sha256/0", "state")
		var foreign []string
		for dir := range s.Snapshot("docker") {
			if info, _ := os.Stat(s.Path(dir)); info.IsDir() {
				foreign = append(foreign, dir+"/notes.txt", dir+"/@eaDir/thumbnail")
			}
		}
		for _, path := range foreign {
			s.Write(path, "not the registry's")
		}

		report := collectOld(s, Options{})

		require.Equal(t, st.Size(garbage), report.Removed.Bytes)
		for _, path := range foreign {
			require.FileExists(t, s.Path(path))
			warned(t, report.Warnings, strings.TrimSuffix(path, "/thumbnail"))
		}
		s.Pulls("team/app", "v1", kept)
		require.Zero(t, collectOld(s, Options{}).Removed)
	})
}

func TestExpiredTagWithAForeignFileStaysWhole(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	s.Write(st.TagDir("app", "v1")+"/current/link.bak", "copy")
	s.AgeTree(st.TagDir("app", "v1"), old)

	collect(s, keepLast(1))

	require.FileExists(t, s.Path(st.TagDir("app", "v1")+"/current/link.bak"))
	s.Pulls("app", "v1", images["v1"])
}

func TestRegistrysTemporaryFilesGoWithTheirLink(t *testing.T) {
	s := st.New(t)
	garbage := s.Push("app", "", st.Image("garbage"))
	s.Write(st.RevisionDir("app", garbage.Digest)+"/link.0f8fad5b-d9cb-469f-a165-70867728950e.tmp", "")

	report := collectOld(s, Options{})

	require.Empty(t, report.Warnings)
	require.NoDirExists(t, s.Path(st.Repositories+"/app"))
}

func TestRepositoryMovedOutOfTheWayKeepsItsImages(t *testing.T) {
	s := st.New(t)
	s.Push("other", "v1", st.Image("other"))
	image := s.Push("app", "v1", st.Image("moved"))
	here, there := s.Path(st.Repositories+"/app"), s.Path(st.Repositories+"/.app.bak")
	require.NoError(t, os.Rename(here, there))

	warned(t, collectOld(s, Options{}).Warnings, st.Repositories+"/.app.bak")

	require.NoError(t, os.Rename(there, here))
	s.Pulls("app", "v1", image)
}

// relocate moves part of a store elsewhere, and leaves a symbolic link.
func relocate(s *st.Store, name string) *st.Store {
	s.T.Helper()
	elsewhere := st.New(s.T)
	require.NoError(s.T, os.Rename(s.Path(name), elsewhere.Path("moved")))
	require.NoError(s.T, os.Symlink(elsewhere.Path("moved"), s.Path(name)))
	s.Age(old)
	elsewhere.Age(old)
	return elsewhere
}

func TestRegistryReadsThroughSymbolicLinks(t *testing.T) {
	for _, name := range []string{"docker", st.Blobs, st.Repositories, st.Repositories + "/team", st.Repositories + "/team/app"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				garbage := s.Push("team/app", "v1", st.Image("garbage"))
				kept := s.Push("team/app", "v1", st.Image("kept"))
				relocate(s, name)

				report, _, err := Collect(t.Context(), s.Root, withDefaults(Options{}), nil)

				require.NoError(t, err)
				require.Empty(t, report.Warnings)
				s.Pulls("team/app", "v1", kept)
				s.Freed(garbage)
			})
		})
	}
}

func TestEmptiedRepositoryLeavesNoDanglingLink(t *testing.T) {
	s := st.New(t)
	s.Push("app", "", st.Image("garbage"))
	elsewhere := relocate(s, st.Repositories+"/app")

	require.EqualValues(t, 1, collect(s, Options{}).Removed.Repositories)

	require.DirExists(t, elsewhere.Path("moved"))
}

func TestDanglingRepositoryLinkKeepsEveryBlob(t *testing.T) {
	s := st.New(t)
	s.Push("other", "v1", st.Image("other"))
	image := s.Push("app", "v1", st.Image("on a volume that is not mounted"))
	elsewhere := relocate(s, st.Repositories+"/app")
	require.NoError(t, os.Rename(elsewhere.Path("moved"), elsewhere.Path("unmounted")))

	report := collect(s, Options{})

	warned(t, report.Warnings, st.Repositories+"/app")
	require.Equal(t, st.Size(image), keptFor(report, api.KeptDoubt).Bytes)
	require.NoError(t, os.Rename(elsewhere.Path("unmounted"), elsewhere.Path("moved")))
	s.Pulls("app", "v1", image)
}

func TestRepositoryWithTwoNamesIsKeptUnderEither(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3")
	require.NoError(t, os.Symlink("app", s.Path(st.Repositories+"/alias")))
	require.NoError(t, os.Symlink(".", s.Path(st.Repositories+"/loop")))
	opts := Options{
		Request: Request{Retention: []api.Retention{{KeepLast: 1, Repos: []string{"app"}}}, KeepRefs: []string{"alias:v1"}},
	}
	require.Zero(t, collect(s, opts).Removed, "no rule covers the alias")

	opts.Retention[0].Repos = nil
	report := collect(s, opts)

	require.Equal(t, []string{"v1", "v3"}, tagsOf(s, "app"))
	require.Len(t, report.Repositories, 1)
	warned(t, report.Warnings, st.Repositories+"/loop")
}

func TestSymbolicLinksKeepWhatTheyPointAt(t *testing.T) {
	image := st.Image("image")
	layer := image.Blobs[1].Digest
	for name, paths := range map[string][2]string{
		"layers": {st.Repositories + "/app/_layers", st.Repositories + "/twin/_layers"},
		"a link": {st.LayerDir("app", layer) + "/link", st.LayerDir("twin", layer) + "/link"},
		"data":   {st.BlobDir(layer) + "/data", st.BlobDir(st.Layer("copy").Digest) + "/data"},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "v1", image)
			s.Push("twin", "", image)
			s.Write(st.BlobDir(st.Layer("copy").Digest)+"/data", string(image.Blobs[1].Body))
			s.Remove(paths[0])
			require.NoError(t, os.Symlink(s.Path(paths[1]), s.Path(paths[0])))

			require.NotEmpty(t, collectOld(s, Options{}).Warnings)

			s.Pulls("app", "v1", image)
		})
	}
}
