//go:build bench

package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// BenchmarkRegistryDelete compares the online deletion of one image with a dry run of a collection, and that of a repository
// with a collection that removes as much. The images are old, so --now has no margin to wait for.
func BenchmarkRegistryDelete(b *testing.B) {
	drydock := st.Drydock(b)
	inBucket := func(b *testing.B, bucket *st.Bucket, tags int) {
		b.Helper()
		fillForDeletion(b, bucket.At(time.Now().Add(-100*time.Hour)), tags)
		runGate(b, bucket)
		timeDeletions(b, drydock, slowProxy(bucket).Root, tags)
	}
	for _, tags := range []int{500, 50_000} {
		b.Run(fmt.Sprint("disk/", tags), func(b *testing.B) {
			s := st.New(b)
			fillForDeletion(b, s, tags)
			s.Age(100 * time.Hour)
			syscall.Sync()
			st.Gate(b, s.Root, "http://127.0.0.1:1")
			timeDeletions(b, drydock, s.Root, tags)
		})
		b.Run(fmt.Sprint("bucket/", tags), func(b *testing.B) {
			bucket := st.NewBucket(b)
			bucket.Memory.Identify("MinIO")
			inBucket(b, bucket, tags)
		})
	}
	b.Run("MinIO/500", func(b *testing.B) { inBucket(b, st.MinIO.WholeBucket(b), 500) })
}

// fillForDeletion gives a tenth of the tags to each of the repositories "deleted" and "collected", and the rest to "app".
func fillForDeletion(b *testing.B, backend st.Backend, tags int) {
	b.Helper()
	repos := []string{"deleted", "collected", "app"}
	require.NoError(b, parallel.Try(b.Context(), tags, 8, func(i int) error {
		return st.Push(backend, repos[min(i%10, 2)], fmt.Sprint("v", i), undatedImage(i))
	}))
}

func timeDeletions(b *testing.B, drydock, root string, tags int) {
	b.Helper()
	var routine, planned, collected api.RegistryGCReport
	var one, erased, whole api.RegistryDeleteReport
	timeOnRoot(b, drydock, root, &routine, "gc") // This fills a bucket's cache of manifests, which makes the dry run faster.
	dryRun := timeOnRoot(b, drydock, root, &planned, "gc", "--dry-run")
	b.ReportMetric(timeOnRoot(b, drydock, root, &one, "delete", "app:v7", "--yes")/dryRun, "one/dry-run")
	b.ReportMetric(timeOnRoot(b, drydock, root, &erased, "delete", "app:v8", "--now", "--yes")/dryRun, "now/dry-run")
	repository := timeOnRoot(b, drydock, root, &whole, "delete", "--repo", "deleted", "--yes")
	collection := timeOnRoot(b, drydock, root, &collected,
		"gc", "--repo", "collected", "--abandoned-after", "2d", "--judge-by-pushes", "--yes")

	require.Equal(b, api.Removed{Tags: 1, Manifests: 1, Blobs: 4}, one.Removed)
	require.Equal(b, st.Size(undatedImage(8)), erased.Removed.Bytes)
	require.EqualValues(b, tags/10, whole.Removed.Tags)
	require.Equal(b, whole.Removed, collected.Removed)
	b.Logf("requests: dry run %d, one image %d, --now %d, --repo %d", planned.Requests.Total(), one.Requests.Total(),
		erased.Requests.Total(), whole.Requests.Total())
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(repository/collection, "repo/gc")
	b.ReportMetric(dryRun, "dry-run-s")
}
