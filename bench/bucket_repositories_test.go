//go:build bench

package bench

import (
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// BenchmarkBucketManyRepositories counts the requests for 20,000 repositories of one tag, in a stand-in for S3 that says
// that it is MinIO. The first dry run and the first collection read each manifest, and the last dry run uses their cache.
func BenchmarkBucketManyRepositories(b *testing.B) {
	const mostRequests = 25_000
	drydock, shape := st.Drydock(b), storeShape{20_000, 1}
	bucket, pushed := st.NewBucket(b), time.Now().Add(-time.Hour)
	bucket.Memory.Identify("MinIO")
	shape.eachImage(b, func(repo, tag string, image st.Content, garbage bool) error {
		if garbage {
			return nil
		}
		return st.Push(bucket.At(pushed), repo, tag, image)
	})
	run := func(name, flag string) {
		proxy := slowProxy(bucket)
		args := []string{"registry", "gc", "--root", proxy.Root, "--min-age", "0s", "--offline", "-o", "json", flag}
		cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, args...))
		var report api.RegistryGCReport
		require.NoError(b, json.Unmarshal(cost.output, &report))
		require.Zero(b, report.Removed)
		require.Empty(b, report.Warnings)
		require.Len(b, report.Kept, 1)
		require.EqualValues(b, shape.repositories, report.Kept[0].Manifests)
		require.LessOrEqual(b, proxy.Requests.Load(), int64(mostRequests))
		b.Logf("%s: %v, %.0f MB", name, bucketRun{cost.seconds, proxy.Requests.Load()}, cost.megabytes)
		b.ReportMetric(float64(proxy.Requests.Load()), name+"-requests")
	}
	run("first-dry-run", "--dry-run")
	run("collection", "--yes")
	run("later-dry-run", "--dry-run")
	b.ReportMetric(0, "ns/op")
	logLoadAverage(b)
}
