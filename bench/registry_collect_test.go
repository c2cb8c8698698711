//go:build bench

package bench

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const collectionRounds = 3

// BenchmarkRegistryCollection compares the collector with Distribution 3's own, and with the least possible work (see
// timeFloor).
func BenchmarkRegistryCollection(b *testing.B) {
	drydock := st.Drydock(b)
	for _, shape := range []storeShape{{100, 25}, {2, 500}} {
		b.Run(shape.String(), func(b *testing.B) {
			var ours, dry, floor []float64
			for range collectionRounds {
				shape.fresh(b, func(store *st.Store, _ []string) {
					dry = append(dry, timeCollection(b, drydock, store, shape, "--dry-run").seconds)
					ours = append(ours, timeCollection(b, drydock, store, shape, "--offline").seconds)
				})
				shape.fresh(b, func(store *st.Store, garbage []string) { floor = append(floor, timeFloor(b, store, garbage)) })
			}
			var theirs, theirDry float64
			shape.fresh(b, func(store *st.Store, garbage []string) {
				theirDry, theirs = timeDistribution(b, store, "--dry-run"), timeDistribution(b, store)
				require.NoDirExists(b, store.Path(garbage[len(garbage)-1]))
			})
			b.Logf("seconds: drydock %.2f, floor %.2f, 3.x %.2f; dry run: drydock %.2f, 3.x %.2f", ours, floor, theirs, dry, theirDry)
			logLoadAverage(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(ours)/medianOf(floor), "of-floor")
			b.ReportMetric(theirs/medianOf(ours), "x-faster")
			b.ReportMetric(theirDry/medianOf(dry), "x-faster-dry")
		})
	}
}

// BenchmarkRegistryTenfold compares a store of 200,000 blobs with one of 20,000.
func BenchmarkRegistryTenfold(b *testing.B) {
	drydock := st.Drydock(b)
	compareStores(b, drydock, storeShape{100, 25}, storeShape{1000, 25})
}

// BenchmarkRegistryManyTags compares one repository of 20,000 tags with one of 2,000.
func BenchmarkRegistryManyTags(b *testing.B) {
	drydock := st.Drydock(b)
	compareStores(b, drydock, storeShape{1, 2000}, storeShape{1, 20_000})
}

func compareStores(b *testing.B, drydock string, small, large storeShape) {
	b.Helper()
	var costs []processCost
	for _, shape := range []storeShape{small, large} {
		shape.fresh(b, func(store *st.Store, _ []string) {
			costs = append(costs, timeCollection(b, drydock, store, shape, "--offline"))
		})
	}
	b.Logf("%s: %.2f s, %.0f MB; %s: %.2f s", small, costs[0].seconds, costs[0].megabytes, large, costs[1].seconds)
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(costs[1].seconds/costs[0].seconds, "x-time")
	b.ReportMetric(costs[1].megabytes, "MB")
}

// timeFloor times the least that any collector must do: a find over the store, and rm -rf of a given list of garbage.
func timeFloor(b *testing.B, store *st.Store, garbage []string) float64 {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), "sh", "-c", "find . >/dev/null && xargs rm -rf")
	cmd.Dir, cmd.Stdin = store.Root, strings.NewReader(strings.Join(garbage, "\n"))
	return timeProcess(b, cmd).seconds
}

func timeDistribution(b *testing.B, store *st.Store, flags ...string) float64 {
	b.Helper()
	args := append([]string{"garbage-collect", "--delete-untagged", st.Config(b, store.Root, "127.0.0.1:0", "")}, flags...)
	return timeProcess(b, exec.CommandContext(b.Context(), st.Program(b, st.Registry3), args...)).seconds
}
