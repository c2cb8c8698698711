package gate_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/manifest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// In both directions, the second half is sent only once the first has arrived.
func TestBodiesAreStreamed(t *testing.T) {
	half := make([]byte, 1<<20)
	arrived := make(chan struct{})
	b := newBed(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", "2097152")
			_, _ = w.Write(half)
			<-arrived
			_, _ = w.Write(half)
			return
		}
		_, _ = io.CopyN(io.Discard, r.Body, 1<<19)
		arrived <- struct{}{}
		_, _ = io.Copy(io.Discard, r.Body)
	})

	body, writer := io.Pipe()
	go func() {
		_, _ = writer.Write(half)
		<-arrived
		_, _ = writer.Write(half)
		_ = writer.Close()
	}()
	answer, err := b.client.Do(t.Context(), http.MethodPatch, "/v2/app/blobs/uploads/id", body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, answer.Status)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.client.URL+"/v2/app/blobs/"+st.Layer("").Digest, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	_, err = io.CopyN(io.Discard, response.Body, 1<<19)
	require.NoError(t, err)
	arrived <- struct{}{}
	rest, err := io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	require.EqualValues(t, 3<<19, rest)
	require.NoError(t, response.Body.Close())
}

func TestManifestLimits(t *testing.T) {
	var forwarded atomic.Int64
	b := newBed(t, func(http.ResponseWriter, *http.Request) { forwarded.Add(1) })
	deepest := st.Image("bottom")
	for range manifest.MaxDepth {
		deepest = st.Index(deepest)
	}
	b.Push("app", "", deepest)
	largest := append(st.Image("large").Body, bytes.Repeat([]byte(" "), manifest.MaxSize)...)[:manifest.MaxSize]
	for name, test := range map[string]struct {
		body   io.Reader
		status int
	}{
		"4 MiB":             {bytes.NewReader(largest), http.StatusOK},
		"the deepest index": {bytes.NewReader(deepest.Body), http.StatusOK},
		"an unknown kind":   {strings.NewReader(`{"schemaVersion":3}`), http.StatusOK},
		"one byte more":     {io.MultiReader(bytes.NewReader(largest), strings.NewReader(" ")), http.StatusRequestEntityTooLarge},
		"one index more":    {bytes.NewReader(st.Index(deepest).Body), http.StatusBadRequest},
		"deep JSON":         {strings.NewReader(strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40)), http.StatusBadRequest},
		"not JSON":          {strings.NewReader("{"), http.StatusBadRequest},
	} {
		answer, err := b.client.Do(t.Context(), http.MethodPut, "/v2/app/manifests/v1", test.body)
		require.NoError(t, err, name)
		require.Equal(t, test.status, answer.Status, name)
		require.Equal(t, test.status == http.StatusOK, forwarded.Swap(0) == 1, name)
		require.Equal(t, test.status != http.StatusOK, bytes.Contains(answer.Body, []byte("MANIFEST_INVALID")), name)
	}
}

func TestRegistryThatHangsUpIsABadGateway(t *testing.T) {
	b := newBed(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

	answer := <-b.send(t.Context(), http.MethodPost, "/v2/app/blobs/uploads/", nil)

	require.Equal(t, http.StatusBadGateway, answer.Status)
	require.NoError(t, b.gate.Pause(t.Context()), "the failed write is no longer in flight")
}

func TestLargeBlobIsRelayedExactly(t *testing.T) {
	blob := st.Layer(strings.Repeat("0123456789", 500_000))
	target := "/v2/app/blobs/" + blob.Digest
	b := newBed(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Authorization") {
		case "":
			http.Error(w, "who are you", http.StatusUnauthorized)
		case "dies":
			w.Header().Set("Content-Length", "5000000")
			_, _ = w.Write(blob.Body[:100_000])
		case "chunked":
			_, _ = w.Write(blob.Body)
		default:
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(blob.Body))
		}
	})
	require.NoError(t, b.PutBlob("app", blob))
	get := func(status int, headers ...string) string {
		answer, err := b.client.Expect(status, http.MethodGet, target, nil, headers...)
		require.NoError(t, err)
		return st.Raw("", answer.Body).Digest
	}

	require.Equal(t, blob.Digest, get(http.StatusOK, "Authorization", "good"))
	require.Equal(t, blob.Digest, get(http.StatusOK, "Authorization", "chunked"))
	require.Equal(t, st.Layer("345").Digest, get(http.StatusPartialContent, "Authorization", "good", "Range", "bytes=3-5"))
	require.Equal(t, st.Layer("who are you\n").Digest, get(http.StatusUnauthorized))
	_, err := b.client.Expect(http.StatusOK, http.MethodGet, target, nil, "Authorization", "dies")
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
