package gate

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	waits    *prometheus.HistogramVec
	refusals *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) (metrics, error) {
	m := metrics{
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "drydock_gate_wait_seconds",
			Help:    "Time for which a request was held: for admission, for all its claims, and of that, by a collector.",
			Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10, 25},
		}, []string{"for"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "drydock_gate_refusals_total",
			Help: "Requests that the gate answered with an error of its own.",
		}, []string{"reason"}),
	}
	for _, r := range []refusal{refusalPaused, refusalClaim, refusalManifest, refusalSize, refusalCrowded, refusalUpstream} {
		m.refusals.WithLabelValues(r.reason)
	}
	if registerer == nil {
		return m, nil
	}
	return m, errors.Join(registerer.Register(m.waits), registerer.Register(m.refusals))
}
