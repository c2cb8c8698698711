package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryOverwrittenImageGoesWithItsLinksAndHistory(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		base := st.Layer("base")
		first := s.Push("team/app", "v1", st.Image("first", base))
		second := s.Push("team/app", "v1", st.Image("second", base))

		report := collectOld(s, Options{})

		require.Equal(t, api.Removed{Manifests: 1, Blobs: 3, Bytes: st.Size(first) - st.Size(base)}, report.Removed)
		require.Empty(t, report.Warnings)
		s.Pulls("team/app", "v1", second)
		s.Lacks("team/app", first.Digest)
		require.NoDirExists(t, s.Path(st.LayerDir("team/app", first.Blobs[0].Digest)))
		require.NoDirExists(t, s.Path(st.HistoryDir("team/app", "v1", first.Digest)))
		require.DirExists(t, s.Path(st.HistoryDir("team/app", "v1", second.Digest)))
		require.Zero(t, collectOld(s, Options{}).Removed)
	})
}

func TestRegistryIndexKeepsItsChildren(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		tagged := s.Push("app", "multi", st.Index(st.Image("amd64"), st.Index(st.Image("arm64"))))
		orphan, named := st.Image("orphan"), st.Image("named")
		untagged := s.Push("app", "", st.Index(orphan, named))
		s.Push("app", "named", named)

		report := collectOld(s, Options{})

		require.EqualValues(t, 2, report.Removed.Manifests)
		s.Pulls("app", "multi", tagged)
		s.Pulls("app", "named", named)
		s.Lacks("app", untagged.Digest)
		s.Freed(orphan)
	})
}

func TestRegistryMissingChildIsAWarning(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		present, missing := st.Image("present"), st.Image("missing")
		s.Push("app", "multi", st.Index(present, missing))
		garbage := s.Push("app", "", st.Image("garbage"))
		s.Remove(st.RevisionDir("app", missing.Digest))
		s.Remove(st.BlobDir(missing.Digest))

		report := collectOld(s, Options{})

		warned(t, report.Warnings, st.RevisionDir("app", missing.Digest))
		s.Pulls("app", "", present)
		s.Freed(garbage)
	})
}

func TestRegistryCollectedImageCanBePushedAgain(t *testing.T) {
	eachBackend(t, func(_ *testing.T, s *st.Store) {
		first := s.Push("app", "v1", st.Image("first"))
		s.Pulls("app", "v1", first)
		s.Push("app", "v1", st.Image("second"))
		collectOld(s, Options{})
		s.Freed(first)

		s.Push("app", "v1", first)

		s.Pulls("app", "v1", first)
	})
}

func TestRegistrySharedBlobLosesOnlyTheUnusedLink(t *testing.T) {
	eachBackend(t, func(_ *testing.T, s *st.Store) {
		image := s.Push("one", "v1", st.Image("shared"))
		s.Push("two", "", image)

		collectOld(s, Options{})

		s.Pulls("one", "v1", image)
		s.Lacks("two", image.Digest)
	})
}

func TestRegistryMinimumAgeSparesWhatIsRecent(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		child := s.Push("app", "", st.Image("old, but listed by something new"))
		s.Age(old)
		index, layer := st.Index(child), st.Layer("uploaded, and not yet named")
		require.NoError(t, s.PutManifest("app", index.Digest, index))
		require.NoError(t, s.PutBlob("app", layer))

		report := collect(s, Options{})

		require.Zero(t, report.Removed)
		require.Equal(t, st.Size(index, layer), keptFor(report, api.KeptRecent).Bytes)
		require.Contains(t, report.Note, "--min-age")
		s.Pulls("app", "", index)
	})
}

func TestRegistryKeepUntaggedRemovesOnlyLooseBlobs(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		untagged, loose := s.Push("app", "", st.Image("untagged")), st.Layer("loose")
		require.NoError(t, s.PutBlob("app", loose))

		collectOld(s, Options{Request: Request{KeepUntagged: true}})

		s.Pulls("app", "", untagged)
		s.Freed(loose)
	})
}

func TestRegistryEmptyRepositoryLeavesTheCatalog(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		s.Push("team", "", st.Image("parent"))
		s.Push("other/gone", "", st.Image("nested"))
		kept := s.Push("team/app", "v1", st.Image("kept"))

		report := collectOld(s, Options{})

		require.EqualValues(t, 2, report.Removed.Repositories)
		catalog, err := s.Catalog()
		require.NoError(t, err)
		require.Equal(t, []string{"team/app"}, catalog)
		require.NoDirExists(t, s.Path(st.Repositories+"/other/gone"))
		require.DirExists(t, s.Path(st.Repositories+"/other"), "a push may be about to use a parent")
		s.Pulls("team/app", "v1", kept)
	})
}

func TestRegistryRepositoryMayLackAnyDirectory(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		noTags, noManifests := s.Push("no-tags", "", st.Image("untagged")), st.Layer("only a blob")
		require.NoError(t, s.PutBlob("no-manifests", noManifests))
		noLayers := s.Push("no-layers", "empty", st.Index())

		report := collectOld(s, Options{})

		require.Empty(t, report.Warnings)
		s.Freed(noTags, noManifests)
		s.Pulls("no-layers", "empty", noLayers)
	})
}
