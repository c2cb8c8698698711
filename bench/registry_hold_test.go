//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// BenchmarkRegistryHoldAndWhy compares hold, holds, release and why, each for one image, with a dry run of the same store.
func BenchmarkRegistryHoldAndWhy(b *testing.B) {
	drydock := st.Drydock(b)
	for _, tags := range []int{500, 50_000} {
		b.Run(fmt.Sprint("disk/", tags), func(b *testing.B) {
			s := st.New(b)
			require.NoError(b, parallel.Try(b.Context(), tags, 4, func(i int) error {
				return st.Push(s, "app", fmt.Sprint("v", i), undatedImage(i))
			}))
			timeHoldAndWhy(b, drydock, s.Root)
		})
		b.Run(fmt.Sprint("bucket/", tags), func(b *testing.B) {
			repo := longRepository{tags: tags, newBucket: func(t testing.TB) *st.Bucket {
				bucket := st.NewBucket(t)
				bucket.Memory.Identify("MinIO")
				return bucket
			}}
			timeHoldAndWhy(b, drydock, slowProxy(repo.fill(b, undatedImage)).Root)
		})
	}
}

func timeHoldAndWhy(b *testing.B, drydock, root string) {
	b.Helper()
	var collected api.RegistryGCReport
	var placed, listed, released api.RegistryHoldReport
	var kept, missing api.RegistryWhyReport
	until := time.Now().AddDate(1, 0, 0).Format(time.DateOnly)
	dryRun := timeOnRoot(b, drydock, root, &collected, "gc", "--dry-run")
	for name, seconds := range map[string]float64{
		"hold":        timeOnRoot(b, drydock, root, &placed, "hold", "app:v7", "--until", until, "--reason", "audit"),
		"holds":       timeOnRoot(b, drydock, root, &listed, "holds"),
		"why":         timeOnRoot(b, drydock, root, &kept, "why", "app:v7"),
		"why-missing": timeOnRoot(b, drydock, root, &missing, "why", "app:none"),
		"release":     timeOnRoot(b, drydock, root, &released, "release", "app:v7", "--yes"),
	} {
		b.ReportMetric(seconds/dryRun, name+"/dry-run")
	}
	require.Len(b, placed.Holds, 1)
	require.Equal(b, placed.Holds, listed.Holds)
	require.Equal(b, placed.Holds, released.Holds)
	require.Equal(b, api.KeptHold, kept.Reason)
	require.Equal(b, api.VerdictNotFound, missing.Verdict)
	b.Logf("requests: dry run %d, hold %d, holds %d, why %d, release %d", collected.Requests.Total(),
		placed.Requests.Total(), listed.Requests.Total(), kept.Requests.Total(), released.Requests.Total())
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(dryRun, "dry-run-s")
}

// timeOnRoot runs a subcommand of "drydock registry", decodes its report, and returns the seconds that it took.
func timeOnRoot[Report any](b *testing.B, drydock, root string, report *Report, args ...string) float64 {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), drydock, append(append([]string{"registry"}, args...), "--root", root, "-o", "json")...)
	cost := timeProcess(b, cmd)
	require.NoError(b, json.Unmarshal(cost.output, report))
	b.Logf("%s: %.2f s, %.2f s of CPU, %.0f MB", args[0], cost.seconds,
		(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), cost.megabytes)
	return cost.seconds
}
