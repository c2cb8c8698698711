//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// BenchmarkGateDuringCollection pushes with four clients throughout an online collection. They push
// the very images that are being collected, so that claims and removals meet.
func BenchmarkGateDuringCollection(b *testing.B) {
	drydock, shape := st.Drydock(b), storeShape{100, 25}
	shape.fresh(b, func(store *st.Store, _ []string) {
		gate, server := st.Gate(b, store.Root, st.Distribution(b, st.Registry3, store.Root, ""))
		waits := timeUntilForwarded(server, gate)
		store.Backend = st.Client{URL: server.URL}

		var done atomic.Bool
		var clients errgroup.Group
		pushed := make([][]func(), 4)
		for client := range pushed {
			clients.Go(func() error {
				for i := client; !done.Load(); i += len(pushed) {
					repo, tag := fmt.Sprintf("team/app-%d", i%shape.repositories), fmt.Sprint("again-", i)
					name := fmt.Sprint(repo, "#", i/shape.repositories%shape.tags)
					image := st.Image(name, st.Layer(strings.Repeat(name, 64)))
					if err := st.Push(store, repo, tag, image); err != nil {
						return err
					}
					pushed[client] = append(pushed[client], func() { store.Pulls(repo, tag, image) })
				}
				return nil
			})
		}
		cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, "registry", "gc", "--root", store.Root, "--min-age", "1h", "--yes", "-o", "json"))
		done.Store(true)
		require.NoError(b, clients.Wait(), "a push failed")
		sorted := waits()
		for _, pull := range slices.Concat(pushed...) {
			pull()
		}
		var report api.RegistryGCReport
		require.NoError(b, json.Unmarshal(cost.output, &report))
		b.Logf("%d pushes and %d requests in %.1f s, while %d blobs went", len(slices.Concat(pushed...)), len(sorted), cost.seconds, report.Removed.Blobs)
		logLoadAverage(b)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1000*sorted[len(sorted)*99/100].Seconds(), "ms-p99-wait")
		b.ReportMetric(1000*sorted[len(sorted)-1].Seconds(), "ms-longest-wait")
	})
}

// timeUntilForwarded starts the server, and records for each request the time from its arrival
// until the gate asks for a connection to the registry.
func timeUntilForwarded(server *httptest.Server, gate http.Handler) (sorted func() []time.Duration) {
	var mu sync.Mutex
	var waits []time.Duration
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived := time.Now()
		gate.ServeHTTP(w, r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GetConn: func(string) {
			mu.Lock()
			defer mu.Unlock()
			waits = append(waits, time.Since(arrived))
		}})))
	})
	server.Start()
	return func() []time.Duration {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(waits))
	}
}
