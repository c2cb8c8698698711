package sidecar

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestSpaceIsReadFromAGatesMetrics(t *testing.T) {
	const free, capacity = "drydock_gate_volume_free_bytes", "drydock_gate_volume_capacity_bytes"
	for metrics, want := range map[string]api.VolumeSpace{
		"# TYPE " + free + " gauge\n" + free + " 1.5e+09\n" + capacity + " 4e+09\n": {FreeBytes: 1.5e9, CapacityBytes: 4e9},
		capacity + " 4e+09\n":  {},
		"404 page not found\n": {},
	} {
		gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, metrics) }))
		t.Cleanup(gate.Close)
		require.Equal(t, want, scrapeSpace(t.Context(), gate.Listener.Addr().String()), metrics)
	}
}
