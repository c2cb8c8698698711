package worker

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var (
	scheduleRefused = prometheus.NewDesc("drydock_schedule_refused",
		"Whether the latest run of a schedule was refused. Skipped runs and dry runs do not count.", []string{"target", "schedule"}, nil)
	scheduleWithheld = prometheus.NewDesc("drydock_schedule_withheld_bytes",
		"What the latest successful collection of a schedule withheld. It is missing if that was nothing.",
		[]string{"target", "schedule", "reason"}, nil)
)

// scheduleMetrics reports what the schedules have left undone.
type scheduleMetrics struct{ env activities.Env }

// Describe lists both metrics, although a scrape may have neither.
func (scheduleMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- scheduleRefused
	out <- scheduleWithheld
}

// Collect reports nothing while Temporal is down, because an error would fail the whole scrape.
func (m scheduleMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	all, _ := activities.ScheduleHealths(ctx, m.env)
	for _, h := range all {
		var refused float64
		if h.Setback != nil && h.Setback.Outcome == api.OutcomeRefused {
			refused = 1
		}
		out <- prometheus.MustNewConstMetric(scheduleRefused, prometheus.GaugeValue, refused, h.Target, h.Name)
		bytes := map[api.KeepReason]float64{}
		for _, w := range h.Withheld {
			bytes[w.Reason] += float64(w.Bytes)
		}
		for reason, sum := range bytes {
			out <- prometheus.MustNewConstMetric(scheduleWithheld, prometheus.GaugeValue, sum, h.Target, h.Name, string(reason))
		}
	}
}
