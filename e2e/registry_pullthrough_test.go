//go:build e2e && faults

package e2e

import (
	"fmt"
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
					require.NoError(t, cache.Pull(tag, upstream.Digest(tag)))
				}
			}
			tags := []string{"app:used", "app:unused", "other:unused"}
			for _, tag := range tags {
				require.NoError(t, upstream.Push(tag))
			}
			pull(tags...)
			// The cache finishes storing a blob after it has served it.
			b.Eventually(func() error {
				return holds(len(storetest.At(t, cache.Dir).Snapshot(storetest.Blobs)) >= len(storetest.At(t, upstream.Dir).Snapshot(storetest.Blobs)), "the cache has every blob")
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
