//go:build e2e && bench

package bench

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/starter"
)

const longPlanRepositories, longPlanTags = 100, 5000

// BenchmarkWorkflowLongPlan lists, confirms and carries out a plan of 500,000 tags through Temporal. The tags share a few
// images. The disk's store is in /dev/shm, where it takes 1.5 million inodes, and the bucket is a stand-in.
func BenchmarkWorkflowLongPlan(b *testing.B) {
	b.Run("disk", func(b *testing.B) {
		world := bed.New(b)
		dir, err := os.MkdirTemp("/dev/shm", "registry")
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, os.RemoveAll(dir)) })
		require.NoError(b, os.Chmod(dir, 0o777))
		reg := world.Registry(bed.RegistryOptions{HostPath: true, Edit: func(r *bed.Registry, d *appsv1.Deployment) {
			r.Dir, d.Spec.Template.Spec.Volumes[0].HostPath.Path = dir, dir
		}})
		store := st.At(b, reg.Dir)
		kept := writeManyTags(b, store, longPlanRepositories, longPlanTags)
		timeLongPlan(b, world, reg)
		for repository, image := range kept {
			tags, err := os.ReadDir(store.Path(st.TagDir(repository, "")))
			require.NoError(b, err)
			require.Len(b, tags, 1)
			store.Pulls(repository, "latest", image)
		}
	})
	b.Run("bucket", func(b *testing.B) {
		world := bed.New(b)
		reg := world.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, StandIn: true})
		bucket, kept := reg.Bucket, map[string]st.Content{}
		for r := range longPlanRepositories {
			repository := fmt.Sprint("team/app-", r)
			old := st.Image("old " + repository)
			kept[repository] = st.Image("new " + repository)
			bucket.Old(72*time.Hour, repository, "pr-0", old)
			bucket.Old(48*time.Hour, repository, "latest", kept[repository])
			for i := 1; i < longPlanTags; i++ {
				tag := longTag(repository, i)
				for _, dir := range []string{st.HistoryDir(repository, tag, old.Digest), st.TagDir(repository, tag) + "/current"} {
					require.NoError(b, bucket.WriteAt(dir+"/link", []byte(old.Digest), time.Now().Add(-72*time.Hour)))
				}
			}
		}
		timeLongPlan(b, world, reg)
		for repository, image := range kept {
			require.False(b, bucket.Has(st.TagDir(repository, longTag(repository, longPlanTags-1))+"/current/link"))
			bucket.Pulls(repository, "latest", image)
		}
	})
}

// longTag is long and random, so that a list of tags compresses no better than one whose tags each have a digest of their own.
func longTag(repository string, i int) string {
	sum := sha512.Sum512(fmt.Append(nil, repository, i))
	return fmt.Sprintf("pr-%x", sum[:52])
}

func timeLongPlan(b *testing.B, world *bed.Bed, reg *bed.Registry) {
	b.Helper()
	const tags = longPlanRepositories * longPlanTags
	world.Permit(world.Namespace, "registry")
	world.WriteFile("worker.yaml", "targets: {demo: "+reg.PlainTarget()+"}\n")
	worker := world.AddWorker()

	began := time.Now()
	output := world.Drydock("registry", "gc", "demo", "--id", "gc", "--tag", "pr-.*", "--older-than", "1d", "--yes", "-o", "json")
	collected := time.Now()
	output.Expect(0, "To list the 500,000 tags")
	require.EqualValues(b, tags, bed.Result[api.RegistryGCReport](output).Report.Removed.Tags)
	listed := map[string]bool{}
	for tag, err := range starter.Items[api.ExpiredTag](world.Ctx, world.Client, "gc.plan") {
		require.NoError(b, err)
		listed[tag.Key()] = true
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(collected.Sub(began).Seconds(), "gc-s")
	b.ReportMetric(time.Since(collected).Seconds(), "list-s")
	b.ReportMetric(peakMegabytesOf(b, worker.Pid()), "worker-MB")
	ledger, err := os.Stat(filepath.Join(world.Dir, "drydock.db"))
	require.NoError(b, err)
	b.ReportMetric(float64(ledger.Size())/1e6, "ledger-MB")
	require.Len(b, listed, tags)
	world.NothingLeft()
}

// writeManyTags gives each repository an old image with many tags, and a newer one as "latest", which it returns. The
// tags have no history, and share the file of their link.
func writeManyTags(b *testing.B, store *st.Store, repositories, each int) map[string]st.Content {
	b.Helper()
	const user = 1000
	kept, then := map[string]st.Content{}, time.Now().Add(-72*time.Hour)
	for i := range repositories {
		repository := fmt.Sprint("team/app-", i)
		store.Push(repository, "pr-0", st.Image("old "+repository))
		store.AgeTree(st.TagDir(repository, "pr-0"), 72*time.Hour)
		kept[repository] = store.Push(repository, "latest", st.Image("new "+repository))
	}
	store.Age(48 * time.Hour)
	require.NoError(b, filepath.WalkDir(store.Path("docker"), func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, user, user))
	}))
	var writing errgroup.Group
	for repository := range kept {
		writing.Go(func() error {
			link := store.Path(st.TagDir(repository, "pr-0") + "/current/link")
			err := os.Chtimes(link, then, then)
			for i := 1; i < each && err == nil; i++ {
				tag := store.Path(st.TagDir(repository, longTag(repository, i)))
				current := tag + "/current"
				err = errors.Join(os.Mkdir(tag, 0o755), os.Mkdir(current, 0o755), os.Link(link, current+"/link"),
					os.Chown(tag, user, user), os.Chown(current, user, user), os.Chtimes(current, then, then), os.Chtimes(tag, then, then))
			}
			return err
		})
	}
	require.NoError(b, writing.Wait())
	return kept
}

func peakMegabytesOf(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(b, match)
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return kibibytes * 1024 / 1e6
}
