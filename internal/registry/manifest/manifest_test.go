package manifest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

var a, b = layout.DigestOf([]byte("a")), layout.DigestOf([]byte("b"))

func expand(text string) []byte {
	return []byte(strings.NewReplacer("$A", string(a), "$B", string(b)).Replace(text))
}

var kinds = map[string]struct {
	text            string
	blobs, children []Reference
	subject         layout.Digest
	err             error
}{
	"an image without a media type": {
		text:  `{"schemaVersion":2,"config":{"digest":"$A","size":1},"layers":[{"digest":"$B","urls":["u"]}]}`,
		blobs: []Reference{{Digest: b, External: true}, {Digest: a, Size: 1}},
	},
	"a Docker list": {
		text: `{"schemaVersion":2,"mediaType":"application/vnd.docker.distribution.manifest.list.v2+json",` +
			`"manifests":[{"digest":"$A"}]}`,
		children: []Reference{{Digest: a}},
	},
	"a referrer": {text: `{"schemaVersion":2,"manifests":[],"subject":{"digest":"$B"}}`, subject: b},
	"schema 1":   {text: `{"schemaVersion":1,"fsLayers":[{"blobSum":"$A"}]}`, blobs: []Reference{{Digest: a}}},
	"an image and an index at once": {
		text:  `{"schemaVersion":2,"LAYERS":[{"digest":"$A"}],"manifests":[{"digest":"$B"}]}`,
		blobs: []Reference{{Digest: a}}, children: []Reference{{Digest: b}},
	},
	"an artifact manifest": {
		text:  `{"mediaType":"application/vnd.oci.artifact.manifest.v1+json","blobs":[{"digest":"$A"}]}`,
		blobs: []Reference{{Digest: a}}, err: ErrUnknownKind,
	},
	"an unknown hash":      {text: `{"schemaVersion":2,"manifests":[{"digest":"blake3:00"}]}`, err: ErrUnknownKind},
	"brackets in a string": {text: `{"schemaVersion":2,"manifests":[],"x":"\"` + strings.Repeat("[", 99) + `"}`},
	"too deep":             {text: `{"x":` + strings.Repeat("[", MaxDepth), err: ErrTooDeep},
}

func TestParseFindsReferences(t *testing.T) {
	for name, test := range kinds {
		m, err := Parse(expand(test.text))
		require.ErrorIs(t, err, test.err, name)
		require.ElementsMatch(t, test.blobs, m.Blobs, name)
		require.ElementsMatch(t, test.children, m.Children, name)
		require.Equal(t, test.subject, m.Subject, name)
	}
}

func TestParseLimits(t *testing.T) {
	index := func(entries int) []byte {
		return expand(`{"schemaVersion":2,"manifests":[` + strings.Repeat(`{"digest":"$A"},`, entries-1) + `{"digest":"$A"}]}`)
	}
	_, err := Parse(index(MaxReferences))
	require.NoError(t, err)
	_, err = Parse(index(MaxReferences + 1))
	require.ErrorIs(t, err, ErrTooMany)
	_, err = Parse(make([]byte, MaxSize+1))
	require.ErrorIs(t, err, layout.ErrTooLarge)
}

func signed(payload string) []byte {
	encode := base64.RawURLEncoding.EncodeToString
	head := strings.TrimSuffix(payload, "\n}")
	protected := encode(fmt.Appendf(nil, `{"formatLength":%d,"formatTail":%q}`, len(head), encode([]byte("\n}"))))
	return fmt.Appendf(nil, "%s,\n\"signatures\":[{\"protected\":%q}]\n}", head, protected)
}

func TestSignedManifestIsKnownWithoutItsSignatures(t *testing.T) {
	payload := "{\"schemaVersion\":1,\"fsLayers\":[]\n}"
	require.Equal(t, payload, string(Payload(signed(payload))))

	other := signed("{\"schemaVersion\":2\n}")
	require.Equal(t, other, Payload(other))
}

// FuzzParse compares the parser with a plain reading of the JSON. The parser may refuse a manifest, but must never miss
// a reference.
func FuzzParse(f *testing.F) {
	for _, test := range kinds {
		f.Add(expand(test.text))
	}
	f.Add(signed("{\"schemaVersion\":1,\"fsLayers\":[]\n}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		require.LessOrEqual(t, len(Payload(content)), 2*len(content))
		m, err := Parse(content)
		found := map[string]bool{}
		for _, r := range append(m.Blobs, m.Children...) {
			_, ok := layout.ParseDigest(string(r.Digest))
			require.True(t, ok)
			found[string(r.Digest)] = true
		}
		if err != nil {
			return
		}
		var plain struct{ Layers, Manifests []struct{ Digest string } }
		require.NoError(t, json.Unmarshal(content, &plain))
		for _, entry := range append(plain.Layers, plain.Manifests...) {
			if _, ok := layout.ParseDigest(entry.Digest); ok {
				require.True(t, found[entry.Digest])
			}
		}
	})
}
