package gate_test

import (
	"bytes"
	"context"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/claim"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRequestsClaimWhatTheyRelyOn(t *testing.T) {
	current, subject, child := st.Image("current"), st.Image("subject"), st.Image("child")
	image, index, blob := st.Image("new").About(subject), st.Index(child), current.Blobs[1]
	long := fmt.Sprintf("sha512:%x", sha512.Sum512(blob.Body))
	layer := func(c st.Content) []string { return []string{st.LayerDir("a/b", c.Digest), st.BlobDir(c.Digest)} }
	revision := func(c st.Content) []string { return []string{st.RevisionDir("a/b", c.Digest), st.BlobDir(c.Digest)} }
	repo, tag := []string{st.Repositories + "/a/b", st.Repositories + "/a"}, []string{st.TagDir("a/b", "v1")}
	upload := []string{st.Repositories + "/a/b/_uploads/id"}
	for name, test := range map[string]struct {
		method, target string
		body           []byte
		claims         []string
	}{
		"blob HEAD":        {http.MethodHead, "/v2/a/b/blobs/" + blob.Digest, nil, layer(blob)},
		"HEAD by SHA-512":  {http.MethodHead, "/v2/a/b/blobs/" + long, nil, append(layer(blob), st.LayerDir("a/b", long))},
		"HEAD by an alias": {http.MethodHead, "/v2/alias/blobs/" + blob.Digest, nil, layer(blob)},
		"mount": {http.MethodPost, "/v2/c/blobs/uploads/?from=a/b&mount=" + blob.Digest, nil,
			append(layer(blob), st.LayerDir("c", blob.Digest))},
		"upload": {http.MethodPatch, "/v2/a/b/blobs/uploads/id", blob.Body, slices.Concat(repo, upload)},
		"commit": {http.MethodPut, "/v2/a/b/blobs/uploads/id?digest=" + blob.Digest, nil,
			slices.Concat(repo, upload, layer(blob))},
		"commit by SHA-512":  {http.MethodPut, "/v2/c/blobs/uploads/id?digest=" + long, blob.Body, []string{st.BlobDir(blob.Digest)}},
		"manifest by tag":    {http.MethodGet, "/v2/a/b/manifests/v1", nil, slices.Concat(tag, revision(current))},
		"manifest by digest": {http.MethodHead, "/v2/a/b/manifests/" + current.Digest, nil, revision(current)},
		"index PUT": {http.MethodPut, "/v2/a/b/manifests/" + index.Digest, index.Body,
			slices.Concat(revision(index), revision(child))},
		"manifest PUT": {http.MethodPut, "/v2/a/b/manifests/v1", image.Body, slices.Concat(
			repo, tag, revision(current), revision(image), revision(subject), layer(image.Blobs[0]), layer(image.Blobs[1]))},
	} {
		t.Run(name, func(t *testing.T) {
			registry, arrived, answer := stalling()
			b := newBed(t, registry)
			b.Push("a/b", "v1", current)
			b.Write(st.LayerDir("a/b", long)+"/link", blob.Digest)
			require.NoError(t, os.Symlink("a/b", b.Path(st.Repositories+"/alias")))

			answered := b.send(t.Context(), test.method, test.target, test.body)
			<-arrived
			for _, name := range test.claims {
				assert.True(t, b.claimed(name), name)
			}
			assert.False(t, b.claimed(st.BlobDir(current.Blobs[0].Digest)), "it claims what it does not rely on")
			b.Age(48 * time.Hour) // This simulates a registry that takes two days to answer.
			close(answer)

			require.Equal(t, http.StatusOK, (<-answered).Status)
			for _, name := range test.claims {
				require.False(t, b.claimed(name), name)
				if info, err := os.Stat(b.Path(name)); err == nil && name != repo[1] {
					require.WithinDuration(t, time.Now(), info.ModTime(), time.Hour, "the end of the use of %s", name)
				}
			}
		})
	}
}

func TestClientThatHangsUpEndsNoWrite(t *testing.T) {
	registry, arrived, answer := stalling()
	b := newBed(t, registry)
	image := st.Image("image")
	ctx, hangUp := context.WithCancel(t.Context())
	served := make(chan struct{})
	go func() {
		defer close(served)
		b.gate.ServeHTTP(httptest.NewRecorder(),
			httptest.NewRequestWithContext(ctx, http.MethodPut, "/v2/app/manifests/v1", bytes.NewReader(image.Body)))
	}()
	forwarded := <-arrived

	hangUp()

	assert.Never(t, func() bool {
		return forwarded.Context().Err() != nil || !b.claimed(st.BlobDir(image.Blobs[0].Digest))
	}, 100*time.Millisecond, 5*time.Millisecond)
	close(answer)
	<-served
	require.False(t, b.claimed(st.BlobDir(image.Blobs[0].Digest)))
}

func TestRequestWaitsForARemovalInProgress(t *testing.T) {
	b := newBed(t, accepting)
	blob := st.Layer("going")
	var answered <-chan st.Answer

	require.NoError(t, b.collector.Exclusively(st.BlobDir(blob.Digest), func() error {
		answered = b.send(t.Context(), http.MethodPut, "/v2/app/blobs/uploads/id?digest="+blob.Digest, blob.Body)
		require.Eventually(t, func() bool { return b.claimed(st.LayerDir("app", blob.Digest)) }, time.Minute, time.Millisecond)
		require.Empty(t, answered)
		return nil
	}))

	require.Equal(t, http.StatusOK, (<-answered).Status)
}

func TestGateThatCannotClaimRefusesWritesAndServesPulls(t *testing.T) {
	b := newBed(t, accepting)
	b.Remove(claim.Dir)
	b.Write(claim.Dir, "in the way")

	refused := <-b.send(t.Context(), http.MethodPost, "/v2/app/blobs/uploads/", nil)

	require.Equal(t, http.StatusServiceUnavailable, refused.Status)
	require.Contains(t, string(refused.Body), "the gate's log says why")
	require.NotContains(t, string(refused.Body), b.Root, "a client with no login learned the store's path")
	require.Equal(t, http.StatusOK, (<-b.send(t.Context(), http.MethodGet, "/v2/app/manifests/v1", nil)).Status)
}
