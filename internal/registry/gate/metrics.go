package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/drydock-ops/drydock/internal/registry/store"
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
			Name: "drydock_gate_wait_seconds",
			Help: "How long requests waited: while writes were paused (admission), to lock what they use (claims), " +
				"and the part of that spent waiting for a removal (collector).",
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

var (
	volumeFree = prometheus.NewDesc("drydock_gate_volume_free_bytes",
		"Bytes that the registry can still write to its volume.", nil, nil)
	volumeCapacity = prometheus.NewDesc("drydock_gate_volume_capacity_bytes", "The size of the registry's volume.", nil, nil)
)

// volumeMetrics measures a store's volume at each scrape.
type volumeMetrics struct{ store store.Store }

// registerVolume registers the metrics of an opened store's volume, unless registerer is nil.
func registerVolume(registerer prometheus.Registerer, s store.Store) {
	if registerer != nil {
		registerer.MustRegister(volumeMetrics{s})
	}
}

func (volumeMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- volumeFree
	out <- volumeCapacity
}

// Collect reports nothing if the store has no fixed size or cannot be measured, because a zero would look like a full
// volume, and an error would fail the whole scrape.
func (v volumeMetrics) Collect(out chan<- prometheus.Metric) {
	space, err := v.store.Space()
	if err != nil || space.Capacity == 0 {
		return
	}
	out <- prometheus.MustNewConstMetric(volumeFree, prometheus.GaugeValue, float64(space.Free))
	out <- prometheus.MustNewConstMetric(volumeCapacity, prometheus.GaugeValue, float64(space.Capacity))
}
