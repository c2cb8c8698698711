//go:build e2e

package objectstore_test

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// The store is built without a gate, so that it can be made old. Then clients revive parts of its garbage through a gate,
// in each way that they can, after a collection has made its plan.
func TestRegistryInSeaweedFSIsCollectedWhileClientsPush(t *testing.T) {
	st.EachRegistry(t, func(t *testing.T, version string) {
		b := st.SeaweedBucket(t)
		upstream := st.Distribution(t, version, b.Root, "")
		ungated := st.Client{URL: upstream}
		b.Backend = ungated
		images := map[string]st.Content{}
		for _, name := range []string{"garbage", "found", "uploaded", "mounted", "live"} {
			images[name] = b.Push("team/app", "v1", st.Image(name))
		}
		b.Push("team/app", "v1.0", images["live"])
		require.NoError(t, ungated.PutBlob("team/app", st.Layer("by SHA-512")))
		abandoned, err := ungated.BeginUpload("team/app")
		require.NoError(t, err)
		_, err = ungated.Expect(http.StatusAccepted, http.MethodPatch, abandoned, []byte(strings.Repeat("x", 1000)))
		require.NoError(t, err)
		b.Age(old)
		_, server := st.Gate(t, b.Root, upstream)
		server.Start()
		client, collector := st.Client{URL: server.URL}, b.Proxy()
		b.Backend = client
		named := st.Layer("by SHA-512")
		named.Digest = fmt.Sprintf("sha512:%x", sha512.Sum512(named.Body))
		images["sha512"] = st.Image("sha512", named)
		before(collector, call("put", notices), func() {
			assert.NoError(t, st.Push(client, "team/app", "found", images["found"]))
			assert.NoError(t, st.Push(client, "new", "uploaded", images["uploaded"]))
			assert.NoError(t, st.Push(client, "new", "sha512", images["sha512"]))
			for _, blob := range images["mounted"].Blobs {
				_, err := client.Expect(http.StatusCreated, http.MethodPost, "/v2/new/blobs/uploads/?from=team/app&mount="+blob.Digest, nil)
				assert.NoError(t, err)
			}
		})
		opts := registry.Options{
			Request:   registry.Request{MinAge: new(api.Duration(time.Hour)), UndoWindow: new(api.Duration(day))},
			Confirmed: true,
		}

		report, _, err := registry.Collect(t.Context(), collector.Root, opts, nil)

		require.NoError(t, err)
		require.Empty(t, report.Warnings)
		require.Equal(t, []int64{3, 1, 1000}, []int64{report.Removed.Manifests, report.Removed.Uploads, report.Removed.Bytes})
		require.Empty(t, b.Multiparts())
		b.Lacks("team/app", images["garbage"].Digest)
		undone, err := registry.Undo(t.Context(), b.Root, registry.UndoOptions{}, nil)
		require.NoError(t, err)
		require.EqualValues(t, 3, undone.Restored.Manifests)
		b.Pulls("team/app", "", images["garbage"])

		require.NoError(t, client.PutManifest("new", "mounted", images["mounted"]))
		for _, tag := range []string{"uploaded", "sha512", "mounted"} {
			b.Pulls("new", tag, images[tag])
		}
		b.Pulls("team/app", "found", images["found"])
		checked, err := registry.Check(t.Context(), b.Root, true, nil)
		require.NoError(t, err)
		require.EqualValues(t, 6, checked.Tags)
	})
}

func TestRegistryInSeaweedFSNamesWhatIsWrong(t *testing.T) {
	b := st.SeaweedBucket(t)
	b.Push("app", "v1", st.Image("image"))
	refusal := func(root string) string {
		_, err := tryCollect(t, root, registry.Options{})
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		return err.Error()
	}

	require.Contains(t, refusal(strings.Replace(b.Root, b.Name, "missing", 1)), "the bucket missing does not exist")
	require.Contains(t, refusal(strings.Replace(b.Root, b.Prefix, b.Prefix+"/docker", 1)), "there is one at s3://"+b.Name+"/"+b.Prefix)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	require.Contains(t, refusal(b.Root), "rejects the secret key")
	t.Setenv("AWS_ACCESS_KEY_ID", "wrong")
	require.Contains(t, refusal(b.Root), "does not know the access key")
}
