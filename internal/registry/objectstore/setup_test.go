package objectstore_test

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/gate"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// The stores that the filesystem's tests build are compared with buckets in package registry. The tests here are about
// what only a bucket has. Those of the protocol run in a simulation, and the others over HTTP on a stand-in for S3.

const (
	day = 24 * time.Hour
	old = 10 * day

	claims  = ".drydock/claims"
	notices = ".drydock/removing"
)

func tryCollect(t *testing.T, root string, opts registry.Options) (api.RegistryGCReport, error) {
	opts.Offline, opts.Confirmed = true, true
	report, _, err := registry.Collect(t.Context(), root, opts, nil)
	return report, err
}

func collect(t *testing.T, root string, opts registry.Options) api.RegistryGCReport {
	t.Helper()
	report, err := tryCollect(t, root, opts)
	require.NoError(t, err)
	return report
}

func keepLast(n int) registry.Options {
	return registry.Options{Request: registry.Request{Retention: []api.Retention{{KeepLast: n}}}}
}

// withGarbage returns a bucket in which app:v1 is live, and its earlier image is garbage. Both are old.
func withGarbage(t *testing.T) (b *st.Bucket, garbage, live st.Content) {
	t.Helper()
	b = st.NewBucket(t)
	garbage, live = b.Push("app", "v1", st.Image("garbage")), b.Push("app", "v1", st.Image("live"))
	b.Age(old)
	return b, garbage, live
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

// pushDaily pushes an image for each tag, a day apart.
func pushDaily(t *testing.T, b *st.Bucket, tags ...string) {
	t.Helper()
	for i, tag := range tags {
		require.NoError(t, st.Push(b.At(ago(old-time.Duration(i)*day)), "app", tag, st.Image(tag)))
	}
}

func setAside(t *testing.T, b *st.Bucket, opts registry.Options) {
	t.Helper()
	opts.UndoWindow = new(api.Duration(day))
	collect(t, b.Root, opts)
}

// bySHA512 stores a layer as the registry does when a client names it by its SHA-512, and returns an image that has it.
func bySHA512(b interface{ Write(name, content string) }, repo, text string) st.Content {
	stored := st.Layer(text)
	named := stored
	named.Digest = fmt.Sprintf("sha512:%x", sha512.Sum512(stored.Body))
	image := st.Image(text, named)
	for _, blob := range []st.Content{stored, image.Blobs[0], image.Blobs[2]} {
		b.Write(st.BlobDir(blob.Digest)+"/data", string(blob.Body))
		b.Write(st.LayerDir(repo, blob.Digest)+"/link", blob.Digest)
	}
	b.Write(st.LayerDir(repo, named.Digest)+"/link", stored.Digest)
	return image
}

// before calls do before the first request that matches is passed on.
func before(p *st.Proxy, matches func(*st.Request) bool, do func()) {
	once := sync.OnceFunc(do)
	p.Inject(func(w http.ResponseWriter, r *st.Request) {
		if matches(r) {
			once()
		}
		r.Pass(w)
	})
}

func call(name, prefix string) func(*st.Request) bool {
	return func(r *st.Request) bool { return r.Is(name, prefix) }
}

// deletes matches a request that deletes a key with this text in it.
func deletes(text string) func(*st.Request) bool {
	return func(r *st.Request) bool { return r.Call == "delete-many" && bytes.Contains(r.Content, []byte(text)) }
}

// plainRegistry answers the HEAD of a blob, and the GET and PUT of a manifest, from a bucket. Like Distribution, it checks
// that a manifest's blobs exist before it writes anything.
func plainRegistry(b st.Backend) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		repo, kind, reference := parts[2], parts[3], parts[4]
		body, err := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Authorization") == "wrong":
			w.WriteHeader(http.StatusUnauthorized)
			return
		case kind == "blobs":
			body, err = b.GetBlob(repo, reference)
		case r.Method != http.MethodPut:
			body, err = b.GetManifest(repo, reference)
			w.Header().Set("Docker-Content-Digest", st.Raw("", body).Digest)
		case err == nil:
			if err = putManifest(b, repo, reference, body); err == nil {
				w.WriteHeader(http.StatusCreated)
			}
		}
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}
}

func putManifest(b st.Backend, repo, reference string, body []byte) error {
	var m struct{ Layers []struct{ Digest string } }
	if err := json.Unmarshal(body, &m); err != nil {
		return err
	}
	for _, layer := range m.Layers {
		if _, err := b.GetBlob(repo, layer.Digest); err != nil {
			return err
		}
	}
	return b.PutManifest(repo, reference, st.Raw(st.ImageType, body))
}

// testGate is a real gate with a proxy of its own to the bucket.
type testGate struct {
	st.Client
	proxy *st.Proxy
	// stop makes the gate record the uses that are still waiting.
	stop func()
}

func startGate(t *testing.T, b *st.Bucket, upstream http.Handler) testGate {
	t.Helper()
	registryServer, proxy := httptest.NewServer(upstream), b.Proxy()
	t.Cleanup(registryServer.Close)
	address, err := url.Parse(registryServer.URL)
	require.NoError(t, err)
	g, err := gate.New(gate.Config{Root: proxy.Root, Upstream: address, Log: zerolog.Nop()})
	require.NoError(t, err)
	server := httptest.NewServer(g)
	stop := sync.OnceFunc(func() {
		server.Close()
		proxy.Inject(nil)
		require.NoError(t, g.Close())
	})
	t.Cleanup(stop)
	return testGate{st.Client{URL: server.URL}, proxy, stop}
}

// status returns 0 if there is no answer.
func (g testGate) status(t *testing.T, method, path string, body []byte, headers ...string) int {
	answer, _ := g.Do(t.Context(), method, path, bytes.NewReader(body), headers...)
	return answer.Status
}

// meanwhile sends a request, and returns once it has been answered or the gate is polling a notice.
func (g testGate) meanwhile(t *testing.T, method, path string, body []byte) (status <-chan int) {
	answered, listings := make(chan int, 1), make(chan struct{}, 1000)
	g.proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Pass(w); r.Is("list", notices) {
			listings <- struct{}{}
		}
	})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		answered <- g.status(t, method, path, body)
	}()
	for range 4 {
		select {
		case <-listings:
		case <-ended:
		}
	}
	return answered
}
