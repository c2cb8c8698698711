package worker

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// metrics has counters for the operations that this worker finishes, and gauges that it reads from the ledger for all
// workers' operations.
type metrics struct {
	registry      *prometheus.Registry
	operations    *prometheus.CounterVec
	freed         *prometheus.CounterVec
	steps, closed *prometheus.HistogramVec

	ledger                                            *ledger.Ledger
	targets                                           map[string]target
	attention, closedFor, lastSuccess, free, drillAge *prometheus.Desc
}

func newMetrics(l *ledger.Ledger, targets map[string]target) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), ledger: l, targets: targets}
	auto, seconds := promauto.With(m.registry), prometheus.ExponentialBuckets(0.25, 4, 10)
	m.operations = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "drydock_operations_total", Help: "Operations that have ended.",
	}, []string{"operation", "target", "outcome"})
	m.freed = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "drydock_freed_bytes_total", Help: "Bytes that operations report as removed.",
	}, []string{"target"})
	m.steps = auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "drydock_step_duration_seconds", Help: "Time spent in each step.", Buckets: seconds,
	}, []string{"operation", "step"})
	m.closed = auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "drydock_admission_closed_seconds", Help: "Time from the start of drain to the end of restore.", Buckets: seconds,
	}, []string{"target"})
	m.attention = prometheus.NewDesc("drydock_operations_needing_attention", "Operations that wait for a person.", []string{"target"}, nil)
	m.closedFor = prometheus.NewDesc("drydock_admission_closed_for_seconds",
		"How long ago the operation that holds the target began its drain, or 0 while admission is open.", []string{"target"}, nil)
	m.lastSuccess = prometheus.NewDesc("drydock_schedule_last_success_timestamp_seconds",
		"When the latest successful run of a configured schedule started, or 0.", []string{"target", "schedule"}, nil)
	m.free = prometheus.NewDesc("drydock_volume_free_bytes",
		"The free space of a registry's volume when the latest operation that measured it ended.", []string{"target"}, nil)
	m.drillAge = prometheus.NewDesc("drydock_postgres_drill_age_seconds",
		"How long ago the latest successful drill ended, or +Inf if no drill of the target has succeeded.", []string{"target"}, nil)
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// label returns the metrics label for a target. Unknown targets share the empty label, so that mistyped requests cannot
// create series without limit.
func (m *metrics) label(target string) string {
	if _, ok := m.targets[target]; ok {
		return target
	}
	return ""
}

// outcomeLabel keeps the label "failed" for failures that deserve an alert of their own. A dry run changes nothing, and a
// part's failure is also its parent's.
func outcomeLabel(op *activities.Operation) string {
	switch {
	case op.Status.Skipped:
		return "skipped"
	case op.Status.Outcome != api.OutcomeFailed:
		return string(op.Status.Outcome)
	case op.DryRun(), op.Workflow == api.WorkflowAppPreview, op.Workflow == api.WorkflowCacheScan:
		return "failed-dry-run"
	case op.Workflow == api.WorkflowCacheNode, op.Workflow == api.WorkflowPostgresPart:
		return "failed-part"
	}
	return string(api.OutcomeFailed)
}

func (m *metrics) finished(op *activities.Operation) {
	status, target := op.Status, m.label(op.Target)
	m.operations.WithLabelValues(op.Workflow, target, outcomeLabel(op)).Inc()
	for i, step := range status.Steps {
		end := status.FinishedAt
		if i+1 < len(status.Steps) {
			end = status.Steps[i+1].StartedAt
		}
		m.steps.WithLabelValues(op.Workflow, string(step.Step)).Observe(end.Sub(step.StartedAt).Seconds())
		if step.Step == api.StepDrain && op.Source != nil && !op.Plan.ReadOnly {
			m.closed.WithLabelValues(target).Observe(status.FinishedAt.Sub(step.StartedAt).Seconds())
		}
	}
	var report struct {
		DryRun  bool        `json:"dryRun"`
		Removed api.Removed `json:"removed"`
	}
	if json.Unmarshal(op.Report, &report) == nil && !report.DryRun && !op.Plan.Quiet && report.Removed.Bytes > 0 {
		m.freed.WithLabelValues(target).Add(float64(report.Removed.Bytes))
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	out <- m.attention
	out <- m.closedFor
	out <- m.lastSuccess
	out <- m.free
	out <- m.drillAge
	out <- prefixBytes
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	waiting, err := m.ledger.NeedingAttention(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(m.attention, err)
		return
	}
	counts := map[string]float64{}
	for name, t := range m.targets {
		counts[name] = 0
		for _, s := range t.schedules {
			if started, err := m.ledger.LastSuccess(ctx, name, s.Requester()); err == nil {
				out <- prometheus.MustNewConstMetric(m.lastSuccess, prometheus.GaugeValue, float64(started/1000), name, s.Name)
			}
		}
	}
	for _, op := range waiting {
		counts[op.Target]++
	}
	for target, count := range counts {
		out <- prometheus.MustNewConstMetric(m.attention, prometheus.GaugeValue, count, target)
	}
	m.collectClosed(ctx, out)
	m.collectFree(ctx, out)
	m.collectPrefixes(ctx, out)
	m.collectDrills(ctx, out)
}

// collectDrills leaves out a target that was never drilled, because it may have no backups.
func (m *metrics) collectDrills(ctx context.Context, out chan<- prometheus.Metric) {
	for name, t := range m.targets {
		if t.kind != "postgres" {
			continue
		}
		switch drill, err := m.ledger.BestDrill(ctx, name); {
		case err != nil:
			out <- prometheus.NewInvalidMetric(m.drillAge, err)
			return
		case drill == nil:
		case drill.Outcome == api.OutcomeSucceeded:
			out <- prometheus.MustNewConstMetric(m.drillAge, prometheus.GaugeValue, time.Since(drill.FinishedAt).Seconds(), name)
		default:
			out <- prometheus.MustNewConstMetric(m.drillAge, prometheus.GaugeValue, math.Inf(1), name)
		}
	}
}

// collectFree covers only registries, because a target of another kind may have many volumes.
func (m *metrics) collectFree(ctx context.Context, out chan<- prometheus.Metric) {
	for name, t := range m.targets {
		if t.kind != "registry" {
			continue
		}
		op, err := m.ledger.LastMeasured(ctx, name)
		if err != nil {
			out <- prometheus.NewInvalidMetric(m.free, err)
			return
		}
		if op != nil {
			out <- prometheus.MustNewConstMetric(m.free, prometheus.GaugeValue, float64(*op.Status.FreeBytesAfter), name)
		}
	}
}

func (m *metrics) collectClosed(ctx context.Context, out chan<- prometheus.Metric) {
	closed, err := activities.ClosedSince(ctx, m.ledger)
	if err != nil {
		out <- prometheus.NewInvalidMetric(m.closedFor, err)
		return
	}
	for target, since := range closed {
		out <- prometheus.MustNewConstMetric(m.closedFor, prometheus.GaugeValue, time.Since(since).Seconds(), target)
	}
	for target := range m.targets {
		if _, ok := closed[target]; !ok {
			out <- prometheus.MustNewConstMetric(m.closedFor, prometheus.GaugeValue, 0, target)
		}
	}
}
