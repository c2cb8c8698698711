//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// plannedStore is a store that the sub-benchmarks of BenchmarkRegistryPlanning share, and so must only read.
type plannedStore struct {
	*st.Store
	shape storeShape
}

// BenchmarkRegistryPlanning compares commands that only read with a plain dry run, on 200,000 blobs and on 20,000.
func BenchmarkRegistryPlanning(b *testing.B) {
	drydock := st.Drydock(b)
	small, large := newPlannedStore(b, storeShape{100, 25}), newPlannedStore(b, storeShape{1000, 25})
	for _, command := range []struct {
		name string
		// time runs the command once. dryRun is the report of a plain dry run on the same store.
		time func(b *testing.B, drydock string, store plannedStore, dryRun api.RegistryGCReport) processCost
	}{
		{"free", timeFree},
		{"usage", timeUsage()},
		{"usage-by-tag", timeUsage("--repo", "team/.*")},
	} {
		b.Run(command.name, func(b *testing.B) {
			var seconds, dry [2][]float64
			var megabytes, dryMegabytes float64
			for range collectionRounds {
				for i, store := range []plannedStore{small, large} {
					plain := timeCollection(b, drydock, store.Store, store.shape, "--dry-run")
					var report api.RegistryGCReport
					require.NoError(b, json.Unmarshal(plain.output, &report))
					cost := command.time(b, drydock, store, report)
					seconds[i], dry[i] = append(seconds[i], cost.seconds), append(dry[i], plain.seconds)
					megabytes, dryMegabytes = max(megabytes, cost.megabytes), max(dryMegabytes, plain.megabytes)
				}
			}
			b.Logf("seconds, small and large: %.2f; dry run: %.2f, in %.0f MB", seconds, dry, dryMegabytes)
			logLoadAverage(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(seconds[1])/medianOf(dry[1]), "of-dry-run")
			b.ReportMetric(medianOf(seconds[1])/medianOf(seconds[0]), "x-time")
			b.ReportMetric(megabytes, "MB")
		})
	}
}

// newPlannedStore builds a store on a tmpfs, whose free space no other process changes. Each tag has its own age.
func newPlannedStore(b *testing.B, shape storeShape) plannedStore {
	b.Helper()
	root := b.TempDir()
	require.NoError(b, unix.Mount("tmpfs", root, "tmpfs", 0, "size=3g,nr_inodes=2m"), "this benchmark needs root")
	b.Cleanup(func() { require.NoError(b, unix.Unmount(root, unix.MNT_DETACH)) })
	store, _ := shape.build(b, root)
	for r := range shape.repositories {
		for i := range shape.tags {
			store.AgeTree(st.TagDir(fmt.Sprintf("team/app-%d", r), fmt.Sprint("v", i)), 48*time.Hour-time.Duration(i)*time.Hour)
		}
	}
	return plannedStore{store, shape}
}

// timeFree plans for a goal that takes all the garbage and about half of the tags.
func timeFree(b *testing.B, drydock string, store plannedStore, dryRun api.RegistryGCReport) processCost {
	b.Helper()
	var volume unix.Statfs_t
	require.NoError(b, unix.Statfs(store.Root, &volume))
	wanted := dryRun.Removed.Bytes * 3 / 2
	goal := fmt.Sprint(int64(volume.Bavail)*volume.Bsize+wanted, "B")
	cost := timeProcess(b, exec.CommandContext(b.Context(), drydock,
		"registry", "gc", "--root", store.Root, "--min-age", "1h", "--dry-run", "--free", goal, "-o", "json"))
	var report api.RegistryGCReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.GreaterOrEqual(b, report.Removed.Bytes, wanted)
	require.InEpsilon(b, store.shape.garbageImages()/2, report.Removed.Tags, 0.1)
	return cost
}

// timeUsage returns a function that measures a store with these flags, and checks the result against the dry run.
func timeUsage(flags ...string) func(*testing.B, string, plannedStore, api.RegistryGCReport) processCost {
	return func(b *testing.B, drydock string, store plannedStore, dryRun api.RegistryGCReport) processCost {
		b.Helper()
		args := append([]string{"registry", "usage", "--root", store.Root, "-o", "json"}, flags...)
		cost := timeProcess(b, exec.CommandContext(b.Context(), drydock, args...))
		var report api.RegistryUsageReport
		require.NoError(b, json.Unmarshal(cost.output, &report))
		require.Len(b, report.Repositories, store.shape.repositories)
		require.Equal(b, dryRun.Removed.Bytes, report.Totals.GarbageBytes)
		return cost
	}
}
