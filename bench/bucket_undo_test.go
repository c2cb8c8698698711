//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// keptTags is how many tags of a longRepository the collection keeps.
const keptTags = 10

// BenchmarkBucketUndo times undo, undo --list, undo --ref, check, and a dry run that ranks images by their dates, beside the
// collection of the same repository. The larger size takes several minutes.
//
// If $DRYDOCK_BEFORE names another build, the smaller size times that too. $DRYDOCK replaces the build under test.
func BenchmarkBucketUndo(b *testing.B) {
	drydock := st.Drydock(b)
	b.Run("500", func(b *testing.B) {
		repo := longRepository{tags: 500, newBucket: st.MinIO.WholeBucket}
		costs := repo.timeCommands(b, drydock)
		reportCommands(b, costs)
		if other := os.Getenv("DRYDOCK_BEFORE"); other != "" {
			for i, before := range repo.timeCommands(b, other) {
				b.ReportMetric(before.seconds/costs[i].seconds, before.name+"-speedup")
			}
		}
	})
	b.Run("50000", func(b *testing.B) {
		repo := longRepository{tags: 50_000, newBucket: func(t testing.TB) *st.Bucket {
			bucket := st.NewBucket(t)
			bucket.Memory.Identify("MinIO")
			return bucket
		}}
		reportCommands(b, repo.timeCommands(b, drydock))
	})
}

// longRepository is one repository whose tags were pushed five seconds apart.
type longRepository struct {
	tags      int
	newBucket func(testing.TB) *st.Bucket
}

type commandCost struct {
	name string
	processCost
	requests int64
}

func undatedImage(i int) st.Content {
	name := fmt.Sprint("build ", i)
	return st.Image(name, st.Layer("base of "+name))
}

func datedImage(i int) st.Content {
	return st.Built(fmt.Sprint("build ", i), time.Date(2024, time.January, 1, 0, i, 0, 0, time.UTC))
}

func (r longRepository) fill(b *testing.B, image func(int) st.Content) *st.Bucket {
	b.Helper()
	bucket, first := r.newBucket(b), time.Now().Add(-100*time.Hour).Truncate(time.Second)
	require.NoError(b, parallel.Try(b.Context(), r.tags, 8, func(i int) error {
		return st.Push(bucket.At(first.Add(time.Duration(5*i)*time.Second)), "app", fmt.Sprint("v", i), image(i))
	}))
	return bucket
}

// timeCommands runs each command once, and checks its result. The first two costs are those of the collection and of its dry
// run. Their images have no dates, so that the yardstick does not include reading those.
func (r longRepository) timeCommands(b *testing.B, drydock string) []commandCost {
	b.Helper()
	expired := int64(r.tags - keptTags)
	collect := func(name string, bucket *st.Bucket, flag string) commandCost {
		var report api.RegistryGCReport
		cost := timeCommand(b, name, drydock, bucket, &report, "gc", "--keep-last", fmt.Sprint(keptTags), "--judge-by-pushes", flag)
		require.Equal(b, expired, report.Removed.Tags)
		return cost
	}
	dated := collect("dated", r.fill(b, datedImage), "--dry-run")

	bucket := r.fill(b, undatedImage)
	runGate(b, bucket)
	dryRun := collect("dry-run", bucket, "--dry-run")
	var checked api.RegistryCheckReport
	check := timeCommand(b, "check", drydock, bucket, &checked, "check")
	require.EqualValues(b, r.tags, checked.Tags)
	collection := collect("collection", bucket, "--yes")

	var listed, one, rest api.RegistryUndoReport
	list := timeCommand(b, "list", drydock, bucket, &listed, "undo", "--list")
	require.Equal(b, expired, listed.Collections[0].Tags)
	ref := timeCommand(b, "ref", drydock, bucket, &one, "undo", "--ref", "app:v7")
	require.EqualValues(b, 1, one.Restored.Tags)
	undo := timeCommand(b, "undo", drydock, bucket, &rest, "undo")
	require.Equal(b, expired-1, rest.Restored.Tags)

	const pulled = 500
	require.NoError(b, parallel.Try(b.Context(), pulled, 8, func(i int) error {
		return st.Pull(bucket, "app", fmt.Sprint("v", i*r.tags/pulled), undatedImage(i*r.tags/pulled))
	}))
	return []commandCost{collection, dryRun, dated, check, list, ref, undo}
}

// timeCommand runs a subcommand of "drydock registry" through a slow proxy, and decodes its report.
func timeCommand[Report any](b *testing.B, name, drydock string, bucket *st.Bucket, report *Report, args ...string) commandCost {
	b.Helper()
	proxy := slowProxy(bucket)
	cmd := exec.CommandContext(b.Context(), drydock, append(append([]string{"registry"}, args...), "--root", proxy.Root, "-o", "json")...)
	cost := commandCost{name, timeProcess(b, cmd), proxy.Requests.Load()}
	require.NoError(b, json.Unmarshal(cost.output, report))
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	fmt.Printf("%s %-10s %7.2f s, %6.2f s of CPU, %4.0f MB, %6d requests (%s)\n",
		b.Name(), name, cost.seconds, cpu.Seconds(), cost.megabytes, cost.requests, drydock) // A benchmark's log keeps only ten lines.
	return cost
}

// reportCommands also compares each time with the dry run's, which is the stricter yardstick. A collection that expires tags
// scans twice, because it first makes the plan that --yes confirms.
func reportCommands(b *testing.B, costs []commandCost) {
	b.Helper()
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	collection, dryRun := costs[0], costs[1]
	for _, cost := range costs[2:] {
		b.ReportMetric(cost.seconds/collection.seconds, cost.name+"/collection")
		b.ReportMetric(cost.seconds/dryRun.seconds, cost.name+"/dry-run")
		b.ReportMetric(cost.megabytes/dryRun.megabytes, cost.name+"-MB/dry-run-MB")
	}
}
