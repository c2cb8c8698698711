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
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// tagsOfATeamsRepository is how many tags each repository has. They were pushed two days apart.
const tagsOfATeamsRepository = 50

// BenchmarkRegistryGrowth compares usage --since, usage -o html and gc --max-size with a plain dry run.
func BenchmarkRegistryGrowth(b *testing.B) {
	drydock := st.Drydock(b)
	for _, tags := range []int{500, 50_000} {
		b.Run(fmt.Sprint("disk/", tags), func(b *testing.B) {
			root := b.TempDir()
			require.NoError(b, unix.Mount("tmpfs", root, "tmpfs", 0, "size=3g,nr_inodes=2m"), "this benchmark needs root")
			b.Cleanup(func() { require.NoError(b, unix.Unmount(root, unix.MNT_DETACH)) })
			store := st.At(b, root)
			pushForTeams(b, tags, func(repo, tag string, image st.Content, age time.Duration) error {
				if err := st.Push(store, repo, tag, image); err != nil {
					return err
				}
				store.AgeTree(st.TagDir(repo, tag), age)
				store.AgeTree(st.RevisionDir(repo, image.Digest), age)
				for _, blob := range image.Blobs {
					store.AgeTree(st.LayerDir(repo, blob.Digest), age)
				}
				return nil
			})
			store.AgeTree(st.Blobs, 48*time.Hour)
			timeGrowth(b, drydock, root, store, tags)
		})
		b.Run(fmt.Sprint("bucket/", tags), func(b *testing.B) {
			bucket := st.NewBucket(b)
			bucket.Memory.Identify("MinIO")
			pushForTeams(b, tags, func(repo, tag string, image st.Content, age time.Duration) error {
				return st.Push(bucket.At(time.Now().Add(-age)), repo, tag, image)
			})
			timeGrowth(b, drydock, slowProxy(bucket).Root, bucket, tags)
		})
	}
}

// teamImage has the same size for every number.
func teamImage(i int) st.Content { return st.Image(fmt.Sprintf("build %06d", i)) }

func pushForTeams(b *testing.B, tags int, push func(repo, tag string, image st.Content, age time.Duration) error) {
	b.Helper()
	require.NoError(b, parallel.Try(b.Context(), tags, 4, func(i int) error {
		repo, place := i/tagsOfATeamsRepository, i%tagsOfATeamsRepository
		age := time.Duration(tagsOfATeamsRepository-place) * 48 * time.Hour
		return push(fmt.Sprintf("team-%d/app-%d", repo%5, repo), fmt.Sprint("v", place), teamImage(i), age)
	}))
}

// timeGrowth runs each command once, and checks its result.
func timeGrowth(b *testing.B, drydock, root string, registry st.Backend, tags int) {
	b.Helper()
	b.Setenv("XDG_STATE_HOME", b.TempDir())
	var dryRun float64
	run := func(name string, args ...string) []byte {
		cmd := exec.CommandContext(b.Context(), drydock, append(append([]string{"registry"}, args...), "--root", root)...)
		cost := timeProcess(b, cmd)
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		fmt.Printf("%s %-12s %6.2f s, %6.2f s of CPU, %4.0f MB\n", b.Name(), name, cost.seconds, cpu.Seconds(), cost.megabytes)
		if dryRun == 0 {
			dryRun = cost.seconds
		} else {
			b.ReportMetric(cost.seconds/dryRun, name+"/dry-run")
		}
		return cost.output
	}
	expired := func(name string, flags ...string) int64 {
		var report api.RegistryGCReport
		require.NoError(b, json.Unmarshal(run(name, append([]string{"gc", "-o", "json"}, flags...)...), &report))
		return report.Removed.Tags
	}
	one := st.Size(teamImage(0))
	roomFor := func(images int) string { return fmt.Sprint("--max-size=", int64(images)*one, "B") }

	require.Zero(b, expired("dry-run", "--dry-run"))
	require.EqualValues(b, tags/2, expired("plan-half", "--dry-run", roomFor(tags/2)))
	require.Contains(b, string(run("html", "usage", "-o", "html")), "team-4/app-9")

	require.NoError(b, st.Push(registry, "team-0/app-0", "new", teamImage(tags)))
	var usage api.RegistryUsageReport
	require.NoError(b, json.Unmarshal(run("since", "usage", "--since", "30d", "-o", "json"), &usage))
	require.Equal(b, one, usage.Growth.Bytes)
	require.Equal(b, one, *usage.Repositories[0].GrowthBytes)

	require.EqualValues(b, 1, expired("expire-one", "--offline", "--yes", roomFor(tags)))
	logLoadAverage(b)
	b.ReportMetric(0, "ns/op")
}
