//go:build e2e && nodes

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestCacheIsCleanedOnThreeNodesOfWhichOneIsDeadAndOneCordoned(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	machines, root := b.Machines(), filepath.Join(bed.LocalDisk(), b.Namespace)
	var caches []*cacheWorld
	for _, m := range machines {
		c := &cacheWorld{Bed: b, root: m.Path(root)}
		t.Cleanup(func() { _ = os.RemoveAll(c.root) })
		c.entry("stale-"+m.Name, 30, "1", "deep/2")
		c.entry("recent", 3, "1")
		caches = append(caches, c)
	}
	b.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: builder}
spec:
  selector: {matchLabels: {app: builder}}
  template:
    metadata: {%s}
    spec:
      volumes: [{name: cache, hostPath: {path: %q}}]
      containers: [{name: main, image: %q, command: [sh, -c, %q], volumeMounts: [{name: cache, mountPath: /cache}]}]`,
		cacheBuilder, root, bed.DrydockImage(t), cacheIdle))
	b.StartWorker(fmt.Sprintf("targets: {builds: {cache: {namespace: %s, selector: app=builder, mount: /cache, timeouts: {proof: 5s}}}}", b.Namespace), "cache")
	b.ReadyPods("app=builder", 3)
	cordoned, dead := machines[1], machines[2]
	untouched := []string{"recent", "stale-" + dead.Name}

	cordoned.Cordon()
	dead.Kill()
	dead.AwaitSilent()
	result := caches[0].run(1, "clean", "builds", "--unused-for", "14d", "--yes")
	require.Contains(t, result.Message, "1 of 3 nodes did not succeed; node node-3: node node-3 has stopped reporting")
	require.EqualValues(t, 2, result.Report.Removed.Entries)
	require.Equal(t, []string{"recent"}, caches[0].left())
	require.Equal(t, []string{"recent"}, caches[1].left())
	require.Equal(t, untouched, caches[2].left())
	b.NothingLeft()
	dead.Mend()
	b.ReadyPods("app=builder", 3)

	// This time the node dies too late for Kubernetes to notice, so its executor is scheduled there.
	hold := b.Hold(bed.Before("Grant"))
	id := b.Begin(api.CacheCleanRequest{Target: "builds", Nodes: []string{dead.Name}, CacheRule: cacheClean.CacheRule})
	part := hold.Reached()
	dead.Kill()
	hold.Release()
	b.Drydock("status", id, "--wait").Expect(4, "may still write")
	dead.Mend()
	require.Nil(t, b.AwaitStatus(part, func(s api.Status) bool { return s.Outcome != "" }).Resolution)
	require.Equal(t, untouched, caches[2].left(), "the executor ran after its operation had given it up")

	b.ReadyPods("app=builder", 3)
	require.EqualValues(t, 1, caches[0].run(0, "clean", "builds", "--unused-for", "14d", "--yes").Report.Removed.Entries)
	require.Equal(t, []string{"recent"}, caches[2].left())
	b.NothingLeft()
}
