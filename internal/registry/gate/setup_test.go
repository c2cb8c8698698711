package gate_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/gate"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// bed is a gate in front of a fake registry, together with a collector's lock on the same store.
type bed struct {
	*st.Store
	gate      *gate.Gate
	client    st.Client
	collector *claim.Collector
}

func newBed(t *testing.T, registry http.HandlerFunc) *bed {
	t.Helper()
	upstream := httptest.NewServer(registry)
	t.Cleanup(upstream.Close)
	b := &bed{Store: st.New(t)}
	var server *httptest.Server
	b.gate, server = st.Gate(t, b.Root, upstream.URL)
	b.gate.TrustRegistry()
	server.Start()
	b.client = st.Client{URL: server.URL}
	table, err := claim.Open(b.Root)
	require.NoError(t, err)
	b.collector, err = table.Collect()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(b.collector.Close(), table.Close())) })
	return b
}

func (b *bed) claimed(name string) bool {
	return errors.Is(b.collector.Exclusively(name, func() error { return nil }), claim.ErrClaimed)
}

// send starts a request and returns a channel for its answer. A request that fails has status 0.
func (b *bed) send(ctx context.Context, method, target string, body []byte) <-chan st.Answer {
	answered := make(chan st.Answer, 1)
	go func() {
		answer, _ := b.client.Do(ctx, method, target, bytes.NewReader(body))
		answered <- answer
	}()
	return answered
}

// stalling returns a fake registry that reports each request on arrived, and answers only after a send on answer.
func stalling() (registry http.HandlerFunc, arrived <-chan *http.Request, answer chan<- struct{}) {
	requests, release := make(chan *http.Request), make(chan struct{})
	return func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		requests <- r
		<-release
	}, requests, release
}

func accepting(http.ResponseWriter, *http.Request) {}
