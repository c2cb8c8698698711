//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestCacheRefusesMountsAndDaemons(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	precious := w.WriteFile("disk/outside/precious", "keep")
	w.entry("bound", 30, "mount/hidden", "1")
	w.entry("daemon", 30, "buildkitd.lock", "cache.db")
	w.entry("stale", 30, "1")
	// A privileged pod bind-mounts another directory of the same disk into an entry, on the node itself.
	w.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: mount}, spec: {restartPolicy: Never, volumes: [{name: disk, hostPath: {path: %q}}], `+
		`containers: [{name: main, image: %q, command: [mount, --bind, /disk/outside, /disk/cache/bound/mount], securityContext: {privileged: true}, `+
		`volumeMounts: [{name: disk, mountPath: /disk, mountPropagation: Bidirectional}]}]}}`, w.volume, bed.DrydockImage(t)))
	w.Kubectl("wait", "pod/mount", "--timeout", "4m", "--for", "jsonpath={.status.phase}=Succeeded")
	long := time.Now().Add(-30 * cacheDay)
	require.NoError(t, os.Chtimes(filepath.Dir(precious), long, long))
	require.NoError(t, os.Chtimes(precious, long, long))

	w.Drydock("cache", "scan", "builds", "--id", "scan").Expect(0, "CANNOT BE REMOVED", "bound/mount: something is mounted there", "buildctl prune")
	w.Drydock("cache", "clean", "builds", "--yes", "--scan", "scan", "--entry", "bound").Expect(3, "something is mounted there")
	w.Drydock("cache", "clean", "builds", "--yes", "--unused-for", "14d").Expect(0, "Removed 1 entry")
	require.Equal(t, []string{"bound", "daemon"}, w.left())
	require.FileExists(t, precious)
	require.FileExists(t, w.path("bound", "1"))

	w.Drydock("schedule", "create", "nightly", "--cron", "0 3 1 1 *", "--workflow", "CacheClean", "--target", "builds", "--request", `{"unusedFor": "14d"}`).Expect(0)
	w.entry("stale", 30, "1")
	w.Start("temporal", "schedule", "trigger", "--schedule-id", "drydock/nightly").Wait().Expect(0)
	w.Eventually(func() error { return jobUnless(len(w.left()) == 2, "the schedule has not cleaned") })
	w.NothingLeft()

	require.NoError(t, os.Mkdir(w.path("io.containerd.metadata.v1.bolt"), 0o755))
	w.Drydock("cache", "clean", "builds", "--yes", "--unused-for", "0s").Expect(3, "containerd keeps an index", "crictl rmi --prune")
	w.NothingLeft()
}
