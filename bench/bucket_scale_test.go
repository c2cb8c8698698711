//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// shapeOfKeys returns the smallest store of 25 tags a repository that has this many keys.
func shapeOfKeys(keys int) storeShape {
	perRepository := int(storeShape{1, 25}.keys())
	return storeShape{(keys + perRepository - 1) / perRepository, 25}
}

// BenchmarkBucketScale plans the first collection of ever larger stores, and carries out that of a million keys. There
// is no cliff if the CPU time for each key stays level. The stores of 100,000 and 140,000 keys have just under and just
// over 50,000 blobs.
func BenchmarkBucketScale(b *testing.B) {
	drydock := st.Drydock(b)
	for _, keys := range []int{50_000, 100_000, 140_000, 250_000, 500_000, 1_000_000} {
		b.Run(fmt.Sprint("plan-", keys), func(b *testing.B) { planComputed(b, drydock, shapeOfKeys(keys)) })
	}
	b.Run("collect-1000000", func(b *testing.B) {
		shape := shapeOfKeys(1_000_000)
		server := serveComputed(b, shape)
		timeComputed(b, drydock, server, "--offline")
		require.Equal(b, shape.keys()-keysPerImage*shape.garbageImages(), server.remaining())
	})
}

// BenchmarkBucketTenMillionKeys plans the first collection of ten million keys, which takes several minutes.
func BenchmarkBucketTenMillionKeys(b *testing.B) {
	planComputed(b, st.Drydock(b), shapeOfKeys(10_000_000))
}

func planComputed(b *testing.B, drydock string, shape storeShape) {
	b.Helper()
	server := serveComputed(b, shape)
	timeComputed(b, drydock, server, "--dry-run")
	require.Equal(b, shape.keys(), server.remaining())
}

// timeComputed runs one collection, checks what it removes and keeps, and reports its cost.
func timeComputed(b *testing.B, drydock string, server *computedServer, flag string) {
	b.Helper()
	args := []string{"registry", "gc", "--root", server.root, "--yes", "--undo-window", "0s", "-o", "json", flag}
	cmd := exec.CommandContext(b.Context(), drydock, args...)
	cmd.Env = append(cmd.Environ(), "GOGC=", "GOMEMLIMIT=") // These would override how the collector limits its memory.
	cost := timeProcess(b, cmd)
	var report api.RegistryGCReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	images := server.store.garbageImages()
	blobs, bytes := blobsPerImage*images, images*server.store.imageBytes()
	require.Empty(b, report.Warnings)
	require.Equal(b, api.Removed{Manifests: images, Blobs: blobs, Bytes: bytes}, report.Removed)
	require.Equal(b, []api.Kept{{Reason: api.KeptTagged, Tags: images, Manifests: images, Blobs: blobs, Bytes: bytes}}, report.Kept)
	require.Equal(b, server.requests.Load(), report.Requests.Total())

	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cost.seconds, "s")
	b.ReportMetric(cost.megabytes, "MB")
	b.ReportMetric(float64(cpu.Microseconds())/float64(server.store.keys()), "CPU-µs/key")
	b.ReportMetric(float64(server.requests.Load()), "requests")
}
