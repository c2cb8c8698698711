//go:build e2e

package gate_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// caching starts a registry with the descriptor cache of the official images. Its caller must not be a parallel test.
func caching(t *testing.T, version, root string) string {
	t.Helper()
	environment := st.RegistryEnvironment
	st.RegistryEnvironment = append([]string{"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=inmemory"}, environment...)
	defer func() { st.RegistryEnvironment = environment }()
	return st.Distribution(t, version, root, "")
}

// collected is a store behind a gate and a registry with its descriptor cache on, which remembers an image that was collected.
func collected(t *testing.T, version string, window time.Duration) (*st.Store, st.Client, st.Content) {
	t.Helper()
	s := st.New(t)
	_, server := st.Gate(t, s.Root, caching(t, version, s.Root))
	server.Start()
	client := st.Client{URL: server.URL}
	s.Backend = client
	old := s.Push("app", "v1", st.Image("old"))
	s.Pulls("app", "v1", old)
	s.Push("app", "v2", st.Image("new"))
	s.Age(48 * time.Hour)
	s.AgeTree(st.TagDir("app", "v1"), 96*time.Hour)
	options := registry.Options{
		Request: registry.Request{
			MinAge: new(api.Duration(time.Hour)), UndoWindow: new(api.Duration(window)), Retention: []api.Retention{{KeepLast: 1}},
		},
	}
	_, _, err := registry.Collect(t.Context(), s.Root, options, nil)
	require.NoError(t, err)
	_, err = os.Stat(s.Path(st.LayerDir("app", old.Blobs[0].Digest) + "/link"))
	require.ErrorIs(t, err, os.ErrNotExist)
	return s, client, old
}

func TestRegistryWithADescriptorCacheTakesCollectedContentAgain(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		for _, window := range []time.Duration{0, time.Hour} {
			s, client, old := collected(t, version, window)

			for _, blob := range old.Blobs {
				_, err := client.Expect(http.StatusAccepted, http.MethodPost, "/v2/other/blobs/uploads/?from=app&mount="+blob.Digest, nil)
				require.NoError(t, err, "a layer that is gone was mounted")
			}
			require.ErrorContains(t, client.PutManifest("app", "bare", old), "MANIFEST_BLOB_UNKNOWN")
			s.Push("app", "again", old)
			s.Push("other", "again", old)

			s.Pulls("app", "again", old)
			s.Backend = st.Client{URL: st.Distribution(t, version, s.Root, "")} // This one remembers nothing.
			s.Pulls("app", "again", old)
			s.Pulls("other", "again", old)
		}
	})
}

func TestRegistryOnABucketWithADescriptorCacheTakesRemovedContentAgain(t *testing.T) {
	b := st.SeaweedBucket(t)
	_, server := st.Gate(t, b.Root, caching(t, st.Registry2, b.Root))
	server.Start()
	b.Backend = st.Client{URL: server.URL}
	image := b.Push("app", "v1", st.Image("image"))
	b.Pulls("app", "v1", image)
	for _, name := range b.Names("docker") {
		b.Remove(name)
	}

	b.Push("app", "again", image)

	b.Backend = st.Client{URL: st.Distribution(t, st.Registry2, b.Root, "")}
	b.Pulls("app", "again", image)
}
