package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryCheckFindsTagsThatDoNotPull(t *testing.T) {
	child := st.Image("child")
	image, layer := st.Index(child), child.Blobs[1]
	for name, test := range map[string]struct {
		path, content string
		deep          bool
	}{
		"an empty tag link":    {path: st.TagDir("app", "v1") + "/current/link"},
		"no revision":          {path: st.RevisionDir("app", image.Digest) + "/link", content: "remove"},
		"no child":             {path: st.RevisionDir("app", child.Digest) + "/link", content: "remove"},
		"a truncated manifest": {path: st.BlobDir(child.Digest) + "/data", content: "{"},
		"no layer link":        {path: st.LayerDir("app", layer.Digest) + "/link", content: "remove"},
		"no configuration":     {path: st.BlobDir(child.Blobs[0].Digest) + "/data", content: "remove"},
		"a short layer":        {path: st.BlobDir(layer.Digest) + "/data", content: "l"},
		"a rotten layer":       {path: st.BlobDir(layer.Digest) + "/data", content: strings.ToUpper(string(layer.Body)), deep: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				s.Push("app", "v1", image)
				s.Push("app", "sound", st.Image("sound"))
				report, err := Check(t.Context(), s.Root, true, nil)
				require.NoError(t, err)
				require.Equal(t, api.RegistryCheckReport{Deep: true, Tags: 2, Warnings: []api.Warning{}}, report)
				if test.content == "remove" {
					s.Remove(test.path)
				} else {
					s.Write(test.path, test.content)
				}
				require.Error(t, st.Pull(s, "app", "v1", image))
				s.Age(old)
				before := s.Snapshot("")

				_, shallow := Check(t.Context(), s.Root, false, nil)
				report, err = checkBoth(s, true)

				require.Equal(t, test.deep, shallow == nil)
				require.Equal(t, api.CauseFailed, api.CauseOf(err))
				require.Len(t, report.BrokenTags, 1)
				require.Equal(t, []string{"v1", test.path}, []string{report.BrokenTags[0].Tag, report.BrokenTags[0].Path})
				require.Equal(t, before, s.Snapshot(""))
			})
		})
	}
}

func TestCheckDoesNotMissForeignLayers(t *testing.T) {
	s := st.New(t)
	foreign := st.Layer("a Windows base").Descriptor()
	foreign["urls"] = []string{"https://example.com/base"}
	s.Push("app", "v1", st.Image("windows").With("layers", []any{foreign}))

	_, err := checkBoth(s, true)

	require.NoError(t, err)
}

func TestCheckFailsIfItCannotSeeEveryTag(t *testing.T) {
	s := st.New(t)
	s.Write(st.Repositories+"/app/_manifests", "not a directory")

	_, err := Check(t.Context(), s.Root, false, nil)

	require.ErrorContains(t, err, "were not checked")
}

func TestRegistryCheckNamesEachDamagedFileOnceWithARemedyThatWorks(t *testing.T) {
	base := st.Layer("the base of every image")
	first := st.Image("0", base)
	for name, test := range map[string]struct {
		path string
		tags int64
	}{
		"a truncated layer":    {st.BlobDir(base.Digest) + "/data", 8},
		"a truncated manifest": {st.BlobDir(first.Digest) + "/data", 1},
		"a layer's link":       {st.LayerDir("app-0", base.Digest) + "/link", 4},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				for i := range 8 {
					s.Push(fmt.Sprint("app-", i%2), fmt.Sprint("v", i), st.Image(fmt.Sprint(i), base))
				}
				s.Write(test.path, "cut")
				s.Age(old)

				report, err := checkBoth(s, false)

				require.ErrorContains(t, err, "because of 1 file")
				require.Len(t, report.Damage, 1)
				require.Equal(t, test.tags, report.Damage[0].Tags)
				require.Regexp(t, "^delete "+test.path+" .* Then push app-0:v0 again", report.Damage[0].Remedy)
				s.Remove(test.path)
				s.Push("app-0", "v0", first)
				_, err = Check(t.Context(), s.Root, true, nil)
				require.NoError(t, err)
			})
		})
	}
}

func TestCheckDoesNotAdviseDeletingASoundBlob(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "sound", st.Image("sound"))
	layer := image.Blobs[1].Descriptor()
	layer["size"] = 1
	s.Push("app", "wrong", image.With("layers", []any{layer}))

	report, _ := checkBoth(s, false)

	require.Len(t, report.Damage, 1)
	require.Contains(t, report.Damage[0].Remedy, "the blob is sound, so keep it")
}
