package registry

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// Each case repairs its damage after the collection. The image must then pull, which proves that none of it was
// removed.
func TestRegistryDamageKeepsAllItCouldReferTo(t *testing.T) {
	child := st.Image("child")
	image := st.Index(child)
	indexData, childData := st.BlobDir(image.Digest)+"/data", st.BlobDir(child.Digest)+"/data"
	for name, test := range map[string]struct{ path, damaged, whole string }{
		"an empty revision link": {st.RevisionDir("app", image.Digest) + "/link", "", image.Digest},
		"an empty child link":    {st.RevisionDir("app", child.Digest) + "/link", "", child.Digest},
		"an empty tag link":      {st.TagDir("app", "v1") + "/current/link", "", image.Digest},
		"a garbled tag link":     {st.TagDir("app", "v1") + "/current/link", "sha256:../..", image.Digest},
		"an empty layer link":    {st.LayerDir("app", child.Blobs[1].Digest) + "/link", "", child.Blobs[1].Digest},
		"a truncated index":      {indexData, string(image.Body[:20]), string(image.Body)},
		"a truncated image":      {childData, string(child.Body[:20]), string(child.Body)},
		"another's content":      {childData, string(st.Image("other").Body), string(child.Body)},
		"a missing index":        {indexData, "remove", string(image.Body)},
		"a missing tag link":     {st.TagDir("app", "v1") + "/current/link", "remove", image.Digest},
		"a missing revision":     {st.RevisionDir("app", image.Digest) + "/link", "remove", image.Digest},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				s.Push("app", "v1", image)
				garbage := s.Push("other", "", st.Image("garbage"))
				if test.damaged == "remove" {
					s.Remove(test.path)
				} else {
					s.Write(test.path, test.damaged)
				}

				report := collectOld(s, Options{})

				warned(t, report.Warnings, test.path)
				s.Freed(garbage)
				s.Write(test.path, test.whole)
				s.Pulls("app", "v1", image)
			})
		})
	}
}

func TestRegistryEmptyRevisionLinkSparesOnlyItsOwnImage(t *testing.T) {
	eachBackend(t, func(_ *testing.T, s *st.Store) {
		doubted, garbage := s.Push("app", "", st.Image("doubted")), s.Push("app", "", st.Image("garbage"))
		s.Write(st.RevisionDir("app", doubted.Digest)+"/link", "")

		collectOld(s, Options{})

		s.Freed(garbage)
		s.Write(st.RevisionDir("app", doubted.Digest)+"/link", doubted.Digest)
		s.Pulls("app", "", doubted)
	})
}

func TestManifestThatIsNotUnderstoodStays(t *testing.T) {
	layer := st.Layer("named in a way of its own")
	deep := st.Image("bottom")
	for range manifest.MaxDepth + 1 {
		deep = st.Index(deep)
	}
	for name, strange := range map[string]st.Content{
		"an unknown kind":  st.Raw("", []byte(`{"schemaVersion":3,"parts":["in no known notation"]}`)),
		"not JSON":         st.Raw("", []byte("\x00\x01")),
		"over 4 MiB":       st.Image("large").With("annotations", map[string]string{"x": strings.Repeat("x", manifest.MaxSize)}),
		"JSON too deep":    st.Raw("", []byte(strings.Repeat("[", 1000))),
		"indexes too deep": deep,
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			if strange.Children == nil {
				strange.Blobs = append(strange.Blobs, layer)
			}
			s.Push("app", "", strange)
			garbage := s.Push("other", "", st.Image("garbage"))

			report := collectOld(s, Options{})

			warned(t, report.Warnings, st.BlobDir(strange.Digest)+"/data")
			require.Equal(t, st.Size(strange), keptFor(report, api.KeptDoubt).Bytes)
			s.Pulls("app", "", strange)
			s.Freed(garbage)
		})
	}
}

func TestUnknownManifestKeepsTheBlobsItMentions(t *testing.T) {
	s := st.New(t)
	layer := st.Layer("linked only elsewhere")
	require.NoError(t, s.PutBlob("other", layer))
	s.Push("app", "v1", st.Raw("", fmt.Appendf(nil, `{"schemaVersion":3,"parts":[%q]}`, layer.Digest)))

	collectOld(s, Options{})

	require.FileExists(t, s.Path(st.BlobDir(layer.Digest)+"/data"))
}

func TestSchema1ManifestKeepsItsLayers(t *testing.T) {
	s := st.New(t)
	schema1 := func(name string) st.Content {
		layer := st.Layer(name)
		c := st.Raw("", fmt.Appendf(nil, `{"schemaVersion":1,"name":"app","fsLayers":[{"blobSum":%q}],"history":[{}]}`, layer.Digest))
		c.Blobs = []st.Content{layer}
		return c
	}
	tagged, untagged := s.Push("app", "v1", schema1("tagged")), s.Push("app", "", schema1("untagged"))

	require.Empty(t, collectOld(s, Options{}).Warnings)

	s.Pulls("app", "v1", tagged)
	s.Freed(untagged)
}

func TestIndexOfBlobsKeepsThem(t *testing.T) {
	s := st.New(t)
	blobs := []st.Content{st.Layer("cached step"), st.Layer(`{"layers":[{"blob":"x"}]}`)}
	cache := st.Index(blobs...)
	cache.Blobs, cache.Children = blobs, nil
	s.Push("app", "buildcache", cache)
	garbage := s.Push("app", "", st.Image("garbage"))

	require.Empty(t, collectOld(s, Options{}).Warnings)

	s.Pulls("app", "buildcache", cache)
	s.Freed(garbage)
	_, err := Check(t.Context(), s.Root, true, nil)
	require.NoError(t, err)
}

func TestDanglingRevisionWithoutATagGoes(t *testing.T) {
	s := st.New(t)
	kept, dangling := s.Push("app", "v1", st.Image("kept")), s.Push("app", "", st.Image("dangling"))
	s.Remove(st.BlobDir(dangling.Digest))

	collectOld(s, Options{})

	require.NoDirExists(t, s.Path(st.RevisionDir("app", dangling.Digest)))
	s.Freed(dangling)
	s.Pulls("app", "v1", kept)
}

func TestLinksThatLeadToEachOtherStay(t *testing.T) {
	s := st.New(t)
	one, two := s.Push("app", "", st.Image("one")), s.Push("app", "", st.Image("two"))
	s.Write(st.RevisionDir("app", one.Digest)+"/link", two.Digest)
	s.Write(st.RevisionDir("app", two.Digest)+"/link", one.Digest)

	report := collectOld(s, Options{})

	require.Zero(t, report.Removed)
	require.Contains(t, report.Warnings[0].Message, "loop")
}

func TestRegistryLinkThatIsBeingWrittenIsNotDamage(t *testing.T) {
	image := st.Image("app")
	for _, link := range []string{st.TagDir("app", "v1") + "/current/link", st.RevisionDir("app", image.Digest) + "/link"} {
		s := st.New(t)
		s.Push("app", "v1", image)
		s.Age(old)
		// The writer is slow, so that the reader sees the half-written link. If the writer wins anyway, the test still
		// passes.
		halfWritten := func(read func()) {
			s.Write(link, "")
			var writer sync.WaitGroup
			writer.Go(func() {
				time.Sleep(100 * time.Millisecond)
				s.Write(link, image.Digest)
			})
			defer writer.Wait()
			read()
		}

		halfWritten(func() {
			report, _, err := Collect(t.Context(), s.Root, withDefaults(Options{}), nil)
			require.NoError(t, err)
			require.Empty(t, report.Warnings)
		})
		halfWritten(func() {
			_, err := Check(t.Context(), s.Root, false, nil)
			require.NoError(t, err)
		})
	}
}
