package worker

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/growth"
)

var prefixBytes = prometheus.NewDesc("drydock_registry_prefix_bytes",
	"What the repositories under a prefix took, with each blob counted once, when usage last measured the whole registry.",
	[]string{"target", "prefix"}, nil)

// collectPrefixes reports the prefixes that fit in the operation's result. Those are the largest, and their number is
// bounded whatever names clients push.
func (m *metrics) collectPrefixes(ctx context.Context, out chan<- prometheus.Metric) {
	for name, t := range m.targets {
		if t.kind != "registry" {
			continue
		}
		var report api.RegistryUsageReport
		op, err := m.ledger.LastUsage(ctx, name)
		if op != nil {
			report, err = activities.ReportOf[api.RegistryUsageReport](&activities.Operation{Operation: op})
		}
		if err != nil {
			out <- prometheus.NewInvalidMetric(prefixBytes, err)
			return
		}
		for prefix, bytes := range growth.SizesOf(report.Prefixes, 0).Bytes {
			out <- prometheus.MustNewConstMetric(prefixBytes, prometheus.GaugeValue, float64(bytes), name, prefix)
		}
	}
}
