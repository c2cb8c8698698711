package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const temporary = ".0f8fad5b-d9cb-469f-a165-70867728950e.tmp"

func TestRegistryWhatACrashedWriteLeftGoesOnceOld(t *testing.T) {
	kept, garbage := st.Image("kept"), st.Image("garbage")
	entry, current := st.HistoryDir("app", "new", garbage.Digest)+"/link", st.TagDir("app", "new")+"/current/link"
	for name, files := range map[string][]string{
		"a new manifest's data":       {st.BlobDir(st.Image("new").Digest) + "/data" + temporary},
		"beside garbage":              {st.BlobDir(garbage.Digest) + "/data" + temporary},
		"beside data that stays":      {st.BlobDir(kept.Digest) + "/data" + temporary},
		"beside a link that stays":    {st.LayerDir("app", kept.Blobs[0].Digest) + "/link" + temporary},
		"beside the link of a tag":    {st.TagDir("app", "v1") + "/current/link" + temporary},
		"a new tag's history":         {entry + temporary},
		"a new tag's link":            {entry, current + temporary},
		"a new tag that failed twice": {entry, current + temporary, st.HistoryDir("app", "new", kept.Digest) + "/link" + temporary},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				s.Push("app", "v1", garbage)
				s.Push("app", "v1", kept)
				for _, file := range files {
					s.Write(file, garbage.Digest)
				}
				s.Age(old)
				for _, file := range files {
					s.AgeTree(file, 0)
				}
				collect(s, Options{})
				for _, file := range files {
					if file != entry { // A history entry is removed together with its manifest.
						require.FileExists(t, s.Path(file), "it may still be being written")
					}
				}

				require.Empty(t, collectOld(s, Options{}).Warnings)

				for _, file := range files {
					require.NoFileExists(t, s.Path(file))
				}
				require.Equal(t, []string{"v1"}, tagsOf(s, "app"))
				s.Freed(garbage, st.Image("new"))
				s.Pulls("app", "v1", kept)
			})
		})
	}
}

func TestTagThatLostItsLinkIsNotTakenForAnUnfinishedOne(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("image"))
	crashed := s.Push("app", "v1", st.Image("crashed"))
	link := st.TagDir("app", "v1") + "/current/link"
	s.Remove(link)
	s.Write(link+temporary, crashed.Digest)

	warned(t, collectOld(s, Options{}).Warnings, link)

	s.Pulls("app", "", image)
}

func TestTemporaryFileOfASlowWriteStays(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("image"))
	file := st.TagDir("app", "v1") + "/current/link" + temporary
	s.Write(file, "")
	use := liveGate(s).Begin()
	require.NoError(t, use.Hold(t.Context(), st.TagDir("app", "v1")))

	collectOld(s, Options{})

	require.FileExists(t, s.Path(file))
	require.NoError(t, use.Release())
}
