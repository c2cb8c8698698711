package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	waits    *prometheus.HistogramVec
	refusals *prometheus.CounterVec
}

// newMetrics registers the metrics, unless registerer is nil.
func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	m := metrics{
		waits: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "drydock_gate_wait_seconds",
			Help:    "How long requests waited: while writes were paused (admission), to lock what they use (claims), and the part of that spent waiting for a removal (collector).",
			Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10, 25},
		}, []string{"for"}),
		refusals: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "drydock_gate_refusals_total",
			Help: "Requests that the gate answered with an error of its own.",
		}, []string{"reason"}),
	}
	for _, r := range []refusal{refusalPaused, refusalClaim, refusalManifest, refusalSize, refusalCrowded, refusalUpstream} {
		m.refusals.WithLabelValues(r.reason)
	}
	return m
}
