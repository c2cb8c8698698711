package gate_test

import (
	"net/url"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/gate"
)

func TestGateReportsItsVolumesSpace(t *testing.T) {
	metrics := prometheus.NewRegistry()
	g, err := gate.New(gate.Config{
		Root: t.TempDir(), Upstream: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}, Log: zerolog.Nop(), Metrics: metrics,
	})
	require.NoError(t, err)
	defer g.Close()

	families, err := metrics.Gather()

	require.NoError(t, err)
	gauges := map[string]float64{}
	for _, family := range families {
		gauges[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
	}
	require.Positive(t, gauges["drydock_gate_volume_free_bytes"])
	require.GreaterOrEqual(t, gauges["drydock_gate_volume_capacity_bytes"], gauges["drydock_gate_volume_free_bytes"])
}
