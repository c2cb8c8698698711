//go:build e2e && faults

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryPullThroughCacheIsCollectedOnlyWhileStopped(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2", "3"} {
		t.Run("Distribution"+version, func(t *testing.T) {
			t.Parallel()
			b := bed.New(t)
			upstream := b.Registry(bed.RegistryOptions{Name: "upstream", Ungated: true, Version: version})
			cache := b.Registry(bed.RegistryOptions{Ungated: true, Version: version, Config: fmt.Sprintf("proxy: {remoteurl: 'http://%s'}", upstream.Address)})
			cache.PermitStop()
			b.StartWorker(cache.Config(), "registry")
			pull := func(tags ...string) {
				t.Helper()
				for _, tag := range tags {
					// A pull asks for each layer twice, and Distribution 2 can answer 500 while it still stores the first answer.
					b.Eventually(func() error { return cache.Pull(tag, upstream.Digest(tag)) })
				}
			}
			tags := []string{"app:used", "app:unused", "other:unused"}
			for _, tag := range tags {
				require.NoError(t, upstream.Push(tag))
			}
			pull(tags...)
			// The cache finishes storing a blob after it has served it, and removes the upload last.
			count := func(r *bed.Registry, dir, pattern string) int {
				found, err := filepath.Glob(filepath.Join(r.Dir, dir, pattern))
				require.NoError(t, err)
				return len(found)
			}
			b.Eventually(func() error {
				const blobs = "sha256/*/*/data"
				return holds(count(cache, storetest.Blobs, blobs) == count(upstream, storetest.Blobs, blobs) &&
					count(cache, storetest.Repositories, "*/_uploads/*") == 0, "the cache has stored every blob")
			})
			cache.Age()
			pull("app:used")

			b.Drydock("registry", "gc", "demo").Expect(3, "pull-through cache", "--stop")
			b.Drydock("registry", "attach", cache.String()).Expect(3, "pull-through cache", "--stop")
			b.Drydock("registry", "check", "demo").Expect(3, "check its upstream")
			b.Drydock("doctor").Expect(0)
			report := collect(b, "--stop", "--yes", "--older-than", "1d").Report
			require.EqualValues(t, 2, report.Removed.Tags)
			require.Empty(t, report.Warnings)
			for _, tag := range tags {
				require.Equal(t, tag == "app:used", cache.Stores(upstream.Digest(tag)), tag)
			}
			b.ReadyPods("app="+cache.Name, 1)
			cache.Await()
			pull(tags...)
			b.NothingLeft()
		})
	}
}
