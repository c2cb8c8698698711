//go:build bench

package bench

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// BenchmarkRegistryUsage compares "usage" on a store of 200,000 blobs with a dry run, and with a store of 20,000.
func BenchmarkRegistryUsage(b *testing.B) {
	drydock := st.Drydock(b)
	var usage, dry []float64
	var peak, peakByTag float64
	for _, shape := range []storeShape{{100, 25}, {1000, 25}} {
		shape.fresh(b, func(store *st.Store, _ []string) {
			var usages, dries []float64
			for range collectionRounds {
				cost := timeUsage(b, drydock, store, shape)
				usages, peak = append(usages, cost.seconds), max(peak, cost.megabytes)
				dries = append(dries, timeCollection(b, drydock, store, shape, "--dry-run").seconds)
			}
			byTag := timeUsage(b, drydock, store, shape, "--repo", "team/.*")
			usage, dry, peakByTag = append(usage, medianOf(usages)), append(dry, medianOf(dries)), byTag.megabytes
			b.Logf("%s, seconds: usage %.2f, dry run %.2f, usage of every tag %.2f", shape, usages, dries, byTag.seconds)
		})
	}
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(usage[1]/dry[1], "of-dry-run")
	b.ReportMetric(usage[1]/usage[0], "x-time")
	b.ReportMetric(peak, "MB")
	b.ReportMetric(peakByTag, "MB-by-tag")
}

// timeUsage times one measurement, and checks that it saw the whole store.
func timeUsage(b *testing.B, drydock string, store *st.Store, shape storeShape, flags ...string) processCost {
	b.Helper()
	args := append([]string{"registry", "usage", "--root", store.Root, "-o", "json"}, flags...)
	cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, args...))
	var report api.RegistryUsageReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.Len(b, report.Repositories, shape.repositories)
	require.EqualValues(b, shape.repositories*shape.tags, report.Totals.Tags)
	require.Positive(b, report.Totals.GarbageBytes)
	return cost
}
