//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestCacheScanIsSavedAndOnlyItsUnchangedEntriesGo(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	outside := w.WriteFile("disk/outside/precious", "keep")
	w.entry("modules", 30, "a/1", "a/2", "a/b/3", "4")
	w.entry("changed", 20, "1", "2")
	require.NoError(t, os.Symlink("../../outside", w.path("modules", "link")))
	require.NoError(t, os.Symlink("../outside", w.path("link")))
	w.age("modules", 30)
	require.NoError(t, os.Chown(w.path("modules/a/b"), 4242, 4242))
	for dir, mode := range map[string]os.FileMode{"modules": 0o555, "modules/a": 0o777 | os.ModeSticky, "modules/a/b": 0} {
		require.NoError(t, os.Chmod(w.path(dir), mode))
	}
	builder := w.ReadyPods("app=builder", 1)[0]

	scan := w.run(0, "scan", "builds", "--id", "monday").Report
	require.Equal(t, []string{"modules", "changed", "link"}, scan.names())
	require.NoDirExists(t, w.path(".drydock"), "the scan wrote to the cache")
	modules := scan.Entries[0]
	require.Equal(t, api.CacheSource{
		Node: bed.Node, NodeUID: w.Kubectl("get", "node", bed.Node, "--output", "jsonpath={.metadata.uid}"),
		Pod: "builder", PodUID: string(builder.UID), HostPath: w.root,
	}, modules.Source)
	require.Equal(t, strings.Fields(w.Start("du", "-sB1", w.path("modules")).Wait().Stdout)[0], strconv.FormatInt(modules.Bytes, 10))
	require.WithinDuration(t, time.Now().Add(-30*cacheDay), modules.LastUsed, time.Hour)
	require.Regexp(t, `(?s)NODE +ENTRY +SIZE.*node-1 +modules .*changed.*--scan monday --entry NAME`,
		w.Drydock("cache", "scan", "builds", "--id", "monday").Expect(0).Stdout)

	clean := func(args ...string) bed.Output {
		return w.Drydock(append([]string{"cache", "clean", "builds", "--yes", "--scan", "monday"}, args...)...)
	}
	for _, name := range []string{"..", "modules/a", ""} {
		clean("--entry", name).Expect(2, "direct child")
	}
	clean("--entry", "absent").Expect(2, `lists no entry "absent"`)
	clean("--entry", "modules", "--node", "node-2").Expect(2, "did not visit node node-2")
	w.Drydock("cache", "scan", "builds", "--node", "node-2").Expect(3, "node node-2 has no live builder")

	// A tool such as tar or rsync gives its files old times, so only the fingerprint shows this change.
	require.NoError(t, os.WriteFile(w.path("changed", "2"), []byte("new"), 0o644))
	w.age("changed", 21)
	clean("--entry", "modules", "--entry", "changed").Expect(3, `"changed" was kept: it was used or changed after the scan`)
	require.Equal(t, []string{"changed", "link", "modules"}, w.left())

	clean("--entry", "modules", "--entry", "link", "--node", bed.Node).Expect(0, "Removed 2 entries")
	require.Equal(t, []string{"changed"}, w.left())
	require.FileExists(t, outside)

	w.run(0, "scan", "builds", "--id", "tuesday")
	w.replaceBuilder()
	w.Drydock("cache", "clean", "builds", "--yes", "--scan", "tuesday", "--entry", "changed").Expect(3, "/builder was replaced")
	require.Equal(t, []string{"changed"}, w.left())
	w.NothingLeft()
}

func TestCacheCleanGoesOnBesideBuildersThatClaim(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.entry("stale", 30, "1")
	w.entry("recent", 3, "1")
	w.Apply(w.pod("build", cacheBuilder, w.root, "",
		`exec drydock claim /cache/busy -- sh -c 'trap "exit 7" TERM; touch /cache/busy/begun; sleep 1d & wait'`))
	w.Eventually(func() error { _, err := os.Stat(w.path("busy", "begun")); return err })
	// With an old modification time, only the builder's lock protects the entry.
	w.age("busy", 40)

	w.Drydock("cache", "clean", "builds", "--unused-for", "14d", "--id", "ask").Expect(3, "stale", "Would remove 1 entry", "busy: the entry is kept: a builder has claimed it", "pass --yes")
	require.Equal(t, []string{"busy", "recent", "stale"}, w.left())

	w.entry("unplanned", 30, "1")
	planned := w.run(0, "clean", "builds", "--plan", "ask.plan", "--yes").Report
	require.Equal(t, []string{"stale"}, planned.names())
	require.Equal(t, []string{"busy", "recent", "unplanned"}, w.left())

	all := w.run(0, "clean", "builds", "--free", "100%", "--yes").Report
	require.Equal(t, api.CacheAmount{Entries: 2, Files: 4, Bytes: 2 * planned.Removed.Bytes}, all.Removed)
	require.EqualValues(t, 1, all.Reprieved)
	require.Contains(t, all.Warnings[len(all.Warnings)-1].Message, "short of 100% free")
	require.Equal(t, []string{"busy"}, w.left())

	build, err := w.Kube.CoreV1().Pods(w.Namespace).Get(w.Ctx, "build", metav1.GetOptions{})
	require.NoError(t, err)
	w.Signal(build.Status.ContainerStatuses[0], "SIGTERM")
	w.Kubectl("wait", "pod/build", "--timeout", "4m", "--for", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}=7")
	info, err := os.Stat(w.path("busy"))
	require.NoError(t, err)
	require.WithinDuration(t, time.Now(), info.ModTime(), cacheDay, "the end of a claim is a use")
	w.NothingLeft()
}

func TestCacheCleanWaitsForOtherWriters(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.entry("stale", 30, "1")
	w.entry("read", 30, "1")
	w.entry("written", 0, "1")
	other := w.Namespace + "-other"
	w.CreateNamespace(other)
	w.Kubectl("--namespace", other, "apply", "--validate=false", "--filename", w.WriteFile("parent.yaml", w.pod("parent", "", w.volume, "", cacheIdle)))
	w.Apply(w.pod("undeclared", "labels: {app: builder}", w.root, "", cacheIdle))
	w.Apply(w.pod("reader", "", w.path("read"), "readOnly: true", cacheIdle))
	w.addWriter("child", w.path("written"))

	w.Drydock("cache", "clean", "hasty", "--unused-for", "14d", "--yes").Expect(3, "did not drain within 1s",
		other+"/parent mounts "+w.volume+" read-write", "/child mounts "+w.path("written"), "/undeclared mounts "+w.root+" read-write without the annotation")

	w.Drydock("doctor").Expect(1, "a clean of node node-1 would wait")

	id := w.Begin(cacheClean)
	w.AwaitStatus(id, func(s api.Status) bool { return strings.Contains(s.Waiting, "node node-1: pod "+w.Namespace) })
	w.Drydock("cache", "clean", "hasty", "--unused-for", "14d", "--yes").Expect(3, "is held by operation "+id)
	w.Kubectl("delete", "pod/child", "pod/undeclared")
	w.AwaitStatus(id, func(s api.Status) bool { return strings.HasPrefix(s.Waiting, "node node-1: pod "+other+"/parent") })
	require.Equal(t, []string{"read", "stale", "written"}, w.left())

	w.Kubectl("--namespace", other, "delete", "pod/parent")
	result := w.AwaitEnd(id)
	require.NoError(t, result.Err())
	require.Contains(t, string(result.Report), "/reader has it mounted")
	require.Equal(t, []string{"read", "written"}, w.left())
	w.Drydock("doctor").Expect(0)
	w.NothingLeft()
}

func TestCacheCleanThatDiesHalfwayLeavesNoHalfEntry(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.entry("big", 30, "1", "2", "deep/3")
	trap := w.trap("big/deep")
	id := w.Begin(cacheClean)
	executor := trap.catch(cacheRemoving)
	w.AwaitStatus(id, func(s api.Status) bool { return s.Progress != nil && s.Progress.Phase == "removing" })

	// The builder need not wait for the removal, and gets an empty entry.
	require.Empty(t, w.Kubectl("exec", "builder", "--", "drydock", "claim", "/cache/big", "--", "ls", "-A", "/cache/big"))
	require.NoError(t, syscall.Kill(executor, syscall.SIGKILL))
	result := w.AwaitEnd(id)
	trap.remove()
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Contains(t, result.Message, "without a receipt")
	rest, err := filepath.Glob(w.path(".drydock-removing-*", "deep", "3"))
	require.NoError(t, err)
	require.Len(t, rest, 1)

	// The next clean finishes the removal, even though the builder pod is deleted once the executor may start.
	hold := w.Hold(bed.After("Grant"))
	id = w.Begin(cacheClean)
	hold.Reached()
	w.Kubectl("delete", "pod/builder")
	hold.Release()
	again, err := api.As[api.CacheReport](w.AwaitEnd(id))
	require.NoError(t, err)
	require.NoError(t, again.Err())
	require.Positive(t, again.Report.Removed.Bytes)
	require.Equal(t, []string{"big"}, w.left())
	w.NothingLeft()
}

func TestCacheIsStartedQueriedAndCanceledWithTheTemporalCLI(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.entry("stale", 30, "1")
	temporal := func(id string, args ...string) bed.Output {
		return w.Start("temporal", append([]string{"workflow"}, append(args, "--workflow-id", id)...)...).Wait()
	}
	start := func(verb, id, workflow, input string) bed.Output {
		return temporal(id, verb, "--type", workflow, "--task-queue", "drydock", "--input", input)
	}
	hold := w.Hold(bed.Before("Grant"))
	start("start", "by-hand", "CacheClean", `{"target": "builds", "unusedFor": "14d"}`).Expect(0)
	part := hold.Reached()
	temporal("by-hand", "query", "--type", "status").Expect(0, `"progress":{"done":0,"phase":"nodes","total":1}`)
	temporal("by-hand", "signal", "--name", "cancel").Expect(0)
	w.Eventually(func() error { return jobUnless(w.Returned(part, "Revoke") > 0, "the grant is not revoked") })
	hold.Release()
	require.Equal(t, api.OutcomeCanceled, w.AwaitEnd("by-hand").Outcome)
	require.Empty(t, w.AwaitEnd(part).Executor, "the ledger has a grant")
	require.NoDirExists(t, w.path(".drydock"), "the executor ran")

	start("execute", "path", "CacheClean", `{"target": "builds", "unusedFor": "14d", "hostPath": "/srv"}`).Expect(1, `unknown field "hostPath"`)
	start("execute", "alone", "CacheNode", `{"target": "builds", "parent": "by-hand", "node": "node-1"}`).Expect(1)
	require.Equal(t, []string{"stale"}, w.left())

	// A node that fails does not stop the others.
	w.Apply(w.pod("lost", cacheBuilder, w.root, "", cacheIdle, "nodeName: absent-"+w.Namespace))
	start("execute", "again", "CacheClean", `{"target": "builds", "unusedFor": "14d"}`).Expect(1, fmt.Sprintf("1 of 2 nodes did not succeed; node absent-%s", w.Namespace))
	require.Empty(t, w.left())
	w.NothingLeft()
}
