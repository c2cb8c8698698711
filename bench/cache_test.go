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
	cacheRounds = 1
)

// BenchmarkCache compares a scan with du, and a removal with rm -rf. It uses one entry of small files that are both on
// disk and in the page cache. The time of a removal includes checking the fingerprint, and that of a removal by rule
// also includes the scan.
func BenchmarkCache(b *testing.B) {
	for _, dirs := range []int{2000, 1} {
		b.Run(fmt.Sprintf("%d directories", dirs), func(b *testing.B) {
			var scan, du, named, ruled, rm cacheCosts
			for range cacheRounds {
				root := cacheBuild(b, dirs)
				du.measure(b, exec.CommandContext(b.Context(), "du", "-s", root).Run)
				var found cache.Result
				scan.measure(b, func() (err error) {
					found, err = cache.Scan(b.Context(), root, cache.Place{}, func(api.Progress) {})
					return err
				})
				named.measure(b, cacheRemoval(b, root, cache.Options{Planned: &found.Entries, Named: true}))

				rm.measure(b, exec.CommandContext(b.Context(), "rm", "-rf", filepath.Join(cacheBuild(b, dirs), "entry")).Run)

				root = cacheBuild(b, dirs)
				time.Sleep(claim.Slack) // No rule removes an entry that is younger than this.
				ruled.measure(b, cacheRemoval(b, root, cache.Options{Rule: api.CacheRule{UnusedFor: new(api.Duration)}}))
			}
			b.Logf("seconds, elapsed and of CPU: scan %.2f, du %.2f; removal %.2f, by rule %.2f, rm -rf %.2f", scan, du, named, ruled, rm)
			logLoadAverage(b)
			b.ReportMetric(0, "ns/op")
			scan.report(b, du, "scan-of-du")
			named.report(b, rm, "removal-of-rm")
			ruled.report(b, rm, "by-rule-of-rm")
		})
	}
}

// cacheCosts holds times in seconds. On a busy machine, only CPU time compares our threads fairly with a
// single-threaded program.
type cacheCosts struct{ elapsed, cpu []float64 }

func (c *cacheCosts) measure(b *testing.B, work func() error) {
	cpu := func() (seconds float64) {
		for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
			var usage unix.Rusage
			require.NoError(b, unix.Getrusage(who, &usage))
			seconds += time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
		}
		return seconds
	}
	began, before := time.Now(), cpu()
	require.NoError(b, work())
	c.elapsed, c.cpu = append(c.elapsed, time.Since(began).Seconds()), append(c.cpu, cpu()-before)
}

func (c *cacheCosts) report(b *testing.B, peer cacheCosts, unit string) {
	b.ReportMetric(medianOf(c.elapsed)/medianOf(peer.elapsed), unit)
	b.ReportMetric(medianOf(c.cpu)/medianOf(peer.cpu), unit+"-cpu")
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

func cacheRemoval(b *testing.B, root string, options cache.Options) func() error {
	return func() error {
		result, err := cache.Clean(b.Context(), root, options, func(api.Progress) {})
		require.Greater(b, result.Removed.Files, int64(cacheFiles), err)
		return err
	}
}
