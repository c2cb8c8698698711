//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// rottenImages is how many images have a layer with wrong bytes, and how many others have an empty link.
const rottenImages = 10

// BenchmarkRepair times "repair --yes" beside a gate, with a real registry to fetch from. Most of a repair is its deep
// check, which the smaller stores also time by itself. Run the larger ones one at a time.
func BenchmarkRepair(b *testing.B) {
	drydock := st.Drydock(b)
	noLogins := st.New(b)
	noLogins.Write("config.json", "{}")
	b.Setenv("DOCKER_CONFIG", noLogins.Root)
	for _, tags := range []int{500, 50_000} {
		b.Run(fmt.Sprint("disk-", tags), func(b *testing.B) {
			s := st.New(b)
			from := fillAndDamage(b, s.Backend, s.Write, tags)
			st.Gate(b, s.Root, "http://127.0.0.1:1")
			timeRepair(b, drydock, s.Root, from, tags)
		})
		b.Run(fmt.Sprint("bucket-", tags), func(b *testing.B) {
			bucket := st.NewBucket(b)
			bucket.Memory.Identify("MinIO")
			from := fillAndDamage(b, bucket.Instant(), bucket.Write, tags)
			runGate(b, bucket)
			proxy := slowProxy(bucket)
			timeRepair(b, drydock, proxy.Root, from, tags)
		})
	}
}

// fillAndDamage returns the address of a registry that has the rotten images.
func fillAndDamage(b *testing.B, store st.Backend, write func(name, content string), tags int) (from string) {
	b.Helper()
	image := func(i int) st.Content { return st.Image(fmt.Sprint("build ", i)) }
	require.NoError(b, parallel.Try(b.Context(), tags, 4, func(i int) error { return st.Push(store, "app", fmt.Sprint("v", i), image(i)) }))
	copies := st.Client{URL: st.Distribution(b, st.Registry3, b.TempDir(), "")}
	for i := range rottenImages {
		require.NoError(b, st.Push(copies, "app", "", image(i)))
		layer := image(i).Blobs[1]
		write(st.BlobDir(layer.Digest)+"/data", strings.ToUpper(string(layer.Body)))
		write(st.RevisionDir("app", image(rottenImages+i).Digest)+"/link", "")
	}
	time.Sleep(2 * time.Second) // A link that has only just been emptied is taken for a push, and waited for.
	return copies.URL
}

func timeRepair(b *testing.B, drydock, root, from string, tags int) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), drydock, "registry", "repair", "--root", root, "--from", from, "--yes", "-o", "json")
	cost := timeProcess(b, cmd)
	var report api.RegistryRepairReport
	require.NoError(b, json.Unmarshal(cost.output, &report))
	require.EqualValues(b, tags, report.Tags)
	require.Equal(b, []int64{rottenImages, rottenImages, 0}, []int64{report.Fetched, report.Linked, report.StillBroken})
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cost.seconds, "s")
	b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "CPU-s")
	b.ReportMetric(cost.megabytes, "MB")
	b.ReportMetric(float64(report.Requests.Total()), "requests")
	if tags <= 500 {
		check := timeProcess(b, exec.CommandContext(b.Context(), drydock, "registry", "check", "--deep", "--root", root))
		b.ReportMetric(cost.seconds/check.seconds, "repair/deep-check")
	}
}
