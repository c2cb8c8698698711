//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
	"github.com/drydock-ops/drydock/internal/claim"
)

const (
	cacheFiles  = 200_000
	cacheRounds = 3
)

// BenchmarkCache sets the executor's work beside du and rm -rf, on one entry of small files that are on
// disk and in the page cache. A removal includes its comparison, and one by rule also its scan.
func BenchmarkCache(b *testing.B) {
	for _, dirs := range []int{2000, 1} {
		b.Run(fmt.Sprintf("%d directories", dirs), func(b *testing.B) {
			var scan, du, named, ruled, rm []float64
			for range cacheRounds {
				root := cacheBuild(b, dirs)
				du = append(du, timeProcess(b, exec.CommandContext(b.Context(), "du", "-s", root)).seconds)
				began := time.Now()
				found, err := cache.Scan(b.Context(), root, cache.Place{}, func(api.Progress) {})
				scan = append(scan, time.Since(began).Seconds())
				require.NoError(b, err)
				named = append(named, cacheTimeClean(b, root, cache.Options{Planned: &found.Entries, Named: true}))

				rm = append(rm, timeProcess(b, exec.CommandContext(b.Context(), "rm", "-rf", filepath.Join(cacheBuild(b, dirs), "entry"))).seconds)

				root = cacheBuild(b, dirs)
				time.Sleep(claim.Slack) // until the entry is old enough for any rule
				ruled = append(ruled, cacheTimeClean(b, root, cache.Options{Rule: api.CacheRule{UnusedFor: new(api.Duration)}}))
			}
			b.Logf("seconds: scan %.2f, du %.2f; removal %.2f, by rule %.2f, rm -rf %.2f", scan, du, named, ruled, rm)
			logLoadAverage(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(scan)/medianOf(du), "scan-of-du")
			b.ReportMetric(medianOf(named)/medianOf(rm), "removal-of-rm")
			b.ReportMetric(medianOf(ruled)/medianOf(rm), "by-rule-of-rm")
		})
	}
}

func cacheBuild(b *testing.B, dirs int) (root string) {
	root, content := b.TempDir(), make([]byte, 1024)
	for d := range dirs {
		dir := filepath.Join(root, "entry", fmt.Sprint(d%50), fmt.Sprint(d))
		require.NoError(b, os.MkdirAll(dir, 0o755))
		for f := range cacheFiles / dirs {
			require.NoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("file-%d.o", f)), content, 0o644))
		}
	}
	unix.Sync()
	return root
}

func cacheTimeClean(b *testing.B, root string, options cache.Options) float64 {
	began := time.Now()
	result, err := cache.Clean(b.Context(), root, options, func(api.Progress) {})
	seconds := time.Since(began).Seconds()
	require.NoError(b, err)
	require.Greater(b, result.Removed.Files, int64(cacheFiles))
	return seconds
}
