//go:build e2e

package registry

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestGateTellsAPullFromTheLossOfATag(t *testing.T) {
	roots := map[string]func(*testing.T) string{
		"filesystem": func(t *testing.T) string { return t.TempDir() },
		"bucket":     func(t *testing.T) string { return st.SeaweedBucket(t).Root },
	}
	for name, newRoot := range roots {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			upstream := st.Distribution(t, st.Registry3, root, "")
			pinned, superseded := st.Image("pinned"), st.Image("superseded")
			// The gate ends with this subtest, and by then has written all that it saw.
			t.Run("clients", func(t *testing.T) {
				_, server := st.Gate(t, root, upstream)
				server.Start()
				client := st.Client{URL: server.URL}
				require.NoError(t, st.Push(client, "app", "latest", pinned))
				require.NoError(t, st.Push(client, "app", "latest", superseded))
				require.NoError(t, st.Pull(client, "app", "", superseded))
				require.NoError(t, st.Push(client, "app", "latest", st.Image("current")))
				require.NoError(t, st.Pull(client, "app", "", pinned))
			})

			report, listing, err := collectFrom(t.Context(), skewed{stores.At(root), 2 * day}, withDefaults(Options{
				Request: Request{DryRun: true},
			}), nil)

			require.NoError(t, err)
			listed := slices.Collect(listing)
			require.Len(t, listed, 1)
			require.Equal(t, superseded.Digest, listed[0].Digest)
			require.Equal(t, api.UntaggedImages{Images: 1}, report.Untagged)
			require.EqualValues(t, 1, keptFor(report, api.KeptPulled).Manifests)
		})
	}
}
