//go:build e2e && bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// BenchmarkWorkflowRegistryGC times "drydock registry gc" from command to result, on a store with ten
// images to remove. The target is 8 s.
func BenchmarkWorkflowRegistryGC(b *testing.B) {
	const runs, images = 5, 10
	world := bed.New(b)
	reg := world.Registry(bed.RegistryOptions{})
	world.StartWorker(reg.Config(), "registry")
	var times []float64
	for range runs * b.N {
		for i := range images {
			reg.Garbage(fmt.Sprintf("app:v%d", i))
		}
		began := time.Now()
		output := world.Drydock("registry", "gc", "demo", "-o", "json")
		times = append(times, time.Since(began).Seconds())
		require.GreaterOrEqual(b, bed.Result[api.RegistryGCReport](output.Expect(0)).Report.Removed.Manifests, int64(images))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2], "median-s")
	b.ReportMetric(times[len(times)-1], "slowest-s")
}
