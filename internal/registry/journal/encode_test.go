package journal

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

func TestEncodeWritesWhatTheLibraryWould(t *testing.T) {
	a, b, now := layout.DigestOf([]byte("a")), layout.DigestOf([]byte("b")), time.Now().UTC()
	repo := Repository{
		Name: "team/app", Layers: []Link{{Digest: a}, {Digest: b, Target: a}}, Manifests: []Link{{Digest: b}},
		Tags: []Tag{{Name: "v1", Digest: b, Pushed: now, Used: now, Rule: "keepLast 1"}},
	}
	full := &Journal{
		Path: "x.json", Format: Format, Until: now, Operation: "gc \"<1>\"", Default: true, Erasing: []layout.Digest{a},
		Hold:  &Hold{Repository: "team/app", Digest: b, Reason: "audit", PlacedAt: now},
		Blobs: []layout.Digest{a, b}, Needs: []layout.Digest{b}, Repositories: []Repository{repo, {Name: "empty"}},
	}
	for _, value := range []reflect.Value{reflect.ValueOf(*full), reflect.ValueOf(repo)} {
		for field, content := range value.Fields() {
			require.False(t, content.IsZero(), "the example must set %s", field.Name)
		}
	}
	for _, j := range []*Journal{full, New(now, time.Hour)} {
		want, err := json.Marshal(j)
		require.NoError(t, err)

		got, err := j.Encode()

		require.NoError(t, err)
		require.Equal(t, string(want)+"\n", string(got))
		require.LessOrEqual(t, len(got), j.likelySize())
	}
}
