//go:build bench

package bench

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
)

// BenchmarkCacheTrim compares a trim with find -delete, on a tree like Go's build cache in which half of the files are old.
// The trim's time includes its scan. Its memory is the most that the garbage collector found to be in use.
func BenchmarkCacheTrim(b *testing.B) {
	options := cache.Options{Rule: api.CacheRule{UnusedFor: new(api.Duration(14 * 24 * time.Hour))}, Trim: []string{"go-build"}}
	for _, files := range []int{2000, 20_000, cacheFiles} {
		b.Run(fmt.Sprintf("%d files", files), func(b *testing.B) {
			var trim, find cacheCosts
			peer := exec.CommandContext(b.Context(), "find", cacheBuildLikeGo(b, files), "-name", "*-[ad]", "-mtime", "+14", "-delete")
			find.measure(b, peer.Run)

			root := cacheBuildLikeGo(b, files)
			runtime.GC()
			before, peak := liveHeap(), uint64(0)
			trim.measure(b, func() error {
				result, err := cache.Clean(b.Context(), root, options, func(api.Progress) { peak = max(peak, liveHeap()) })
				require.EqualValues(b, files/2, result.Trimmed.Files, err)
				return err
			})
			b.Logf("seconds, elapsed and of CPU: trim %.3f, find %.3f", trim, find)
			logLoadAverage(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(max(peak, before)-before)/1e6, "live-heap-MB")
			trim.report(b, find, "trim-of-find")
		})
	}
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func cacheBuildLikeGo(b *testing.B, files int) (root string) {
	root, content := b.TempDir(), make([]byte, 1024)
	for shard := range 256 {
		require.NoError(b, os.MkdirAll(filepath.Join(root, "go-build", fmt.Sprintf("%02x", shard)), 0o755))
	}
	for i := range files {
		sum := sha256.Sum256(fmt.Append(nil, i))
		path := filepath.Join(root, "go-build", fmt.Sprintf("%02x/%x-%c", sum[0], sum, "ad"[i%2]))
		require.NoError(b, os.WriteFile(path, content, 0o644))
		if i < files/2 {
			then := time.Now().AddDate(0, 0, -30).Add(time.Duration(i) * time.Second)
			require.NoError(b, os.Chtimes(path, then, then))
		}
	}
	unix.Sync()
	return root
}
