package objectstore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/gate"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// A simulation runs real gates and collectors on the in-memory driver, inside a bubble of testing/synctest. There
// time.Sleep moves everyone's clock at once, and returns when all that was due meanwhile has happened.

// lines has each line under the name of the bucket in its root.
var lines sync.Map

func init() {
	overNetwork := stores.NewDriver
	stores.NewDriver = func(root store.Root) driver.Driver {
		if !strings.HasPrefix(root.Bucket, "simulated-") {
			return overNetwork(root)
		}
		l, _ := lines.Load(root.Bucket)
		return &dt.Driver{Bucket: l.(*line).bucket, Fault: l.(*line).carry}
	}
}

// simulation is a registry that has a whole bucket, so names and keys are the same.
type simulation struct {
	*st.Store
	t      *testing.T
	direct *dt.Driver
}

func simulate(t *testing.T, test func(t *testing.T, b *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &simulation{t: t, direct: &dt.Driver{Bucket: new(dt.Memory)}}
		b.Store = &st.Store{T: t, Root: b.line().Root, Backend: st.Through(b.get, b.put)}
		test(t, b)
	})
}

// simulateGarbage is simulate for a bucket in which app:v1 is live, and its earlier image is garbage. Both are old.
func simulateGarbage(t *testing.T, test func(t *testing.T, b *simulation, garbage, live st.Content)) {
	t.Helper()
	simulate(t, func(t *testing.T, b *simulation) {
		garbage, live := b.Push("app", "v1", st.Image("garbage")), b.Push("app", "v1", st.Image("live"))
		time.Sleep(old)
		test(t, b, garbage, live)
	})
}

func (b *simulation) get(name string) ([]byte, error) {
	content, _, err := b.direct.Get(context.Background(), name, math.MaxInt64)
	return content, err
}

func (b *simulation) put(name string, content []byte) error {
	return b.direct.Put(context.Background(), name, content, driver.Conditions{})
}

func (b *simulation) Write(name, content string) { assert.NoError(b.t, b.put(name, []byte(content))) }

func (b *simulation) Remove(name string) {
	assert.NoError(b.t, b.direct.Delete(context.Background(), name))
}

// Names returns the objects below a directory.
func (b *simulation) Names(dir string) (names []string) {
	for query := (driver.Query{Prefix: dir + "/"}); ; {
		page, err := b.direct.List(context.Background(), query)
		assert.NoError(b.t, err)
		for _, o := range page.Objects {
			names = append(names, o.Key)
		}
		if page.Next == "" {
			return names
		}
		query.Token = page.Next
	}
}

func (b *simulation) Freed(images ...st.Content) {
	b.t.Helper()
	for _, image := range images {
		for _, c := range image.All() {
			require.Empty(b.t, b.Names(st.BlobDir(c.Digest)))
		}
	}
}

// tags returns the tags of the repository app.
func (b *simulation) tags() (tags []string) {
	dir := st.TagDir("app", "")
	for _, name := range b.Names(strings.TrimSuffix(dir, "/")) {
		tag, _, _ := strings.Cut(strings.TrimPrefix(name, dir), "/")
		tags = append(tags, tag)
	}
	return slices.Compact(tags)
}

// pushDaily pushes an image for each tag, a day apart.
func (b *simulation) pushDaily(tags ...string) {
	for _, tag := range tags {
		b.Push("app", tag, st.Image(tag))
		time.Sleep(day)
	}
}

// line is one process's way into the bucket. Each request takes a millisecond.
type line struct {
	Root   string
	bucket *dt.Memory
	fault  atomic.Pointer[dt.Fault]
}

func (b *simulation) line() *line {
	name := "simulated-" + rand.Text()
	l := &line{Root: "s3://" + name, bucket: b.direct.Bucket}
	lines.Store(name, l)
	b.t.Cleanup(func() { lines.Delete(name) })
	return l
}

func (l *line) carry(ctx context.Context, call dt.Call) error {
	time.Sleep(time.Millisecond)
	if f := l.fault.Load(); f != nil && *f != nil {
		return (*f)(ctx, call)
	}
	return call.Pass()
}

// inject sends all later requests through a fault. nil ends that.
func (l *line) inject(f dt.Fault) { l.fault.Store(&f) }

// before calls do before the first request of a kind that has a key with some text in it.
func (l *line) before(op dt.Op, text string, do func()) {
	var done atomic.Bool
	l.inject(func(_ context.Context, call dt.Call) error {
		if touches(call, op, text) && !done.Swap(true) {
			do()
		}
		return call.Pass()
	})
}

func touches(call dt.Call, op dt.Op, text string) bool {
	return call.Op == op && slices.ContainsFunc(call.Keys, func(key string) bool { return strings.Contains(key, text) })
}

var errAccessDenied = fmt.Errorf("%w: access is denied", driver.ErrRejected)

// simulatedGate is a real gate with a line of its own to the bucket.
type simulatedGate struct {
	testGate
	line *line
}

func (b *simulation) startGate(upstream http.Handler) simulatedGate {
	b.t.Helper()
	l, listener, server := b.line(), make(pipeListener), &http.Server{Handler: upstream, ReadHeaderTimeout: time.Hour}
	go func() { _ = server.Serve(listener) }()
	g, err := gate.New(gate.Config{
		Root: l.Root, Upstream: &url.URL{Scheme: "http", Host: "registry.invalid"}, Dial: listener.dial, Log: zerolog.Nop(),
	})
	require.NoError(b.t, err)
	stop := sync.OnceFunc(func() {
		l.inject(nil)
		assert.NoError(b.t, g.Close())
		assert.NoError(b.t, server.Shutdown(context.Background()))
	})
	b.t.Cleanup(stop)
	client := st.Client{URL: "http://gate.invalid", HTTP: &http.Client{Transport: handlerTransport{g}}}
	return simulatedGate{testGate{Client: client, stop: stop}, l}
}

// meanwhile sends a request, and gives it a second. That is enough unless it has to wait for a notice.
func (g simulatedGate) meanwhile(t *testing.T, method, path string, body []byte) (status <-chan int) {
	answered := make(chan int, 1)
	go func() { answered <- g.status(t, method, path, body) }()
	time.Sleep(time.Second)
	return answered
}

type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		r.Body = http.NoBody
	}
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, r)
	return answer.Result(), nil
}

// pipeListener accepts connections in memory. A bubble's clock stands still while a goroutine reads a real socket.
type pipeListener chan net.Conn

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "registry"} }
