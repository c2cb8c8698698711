//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// cacheWorlds maps each test bed to its cacheWorld, so that a row of the fault matrix can find it.
var cacheWorlds sync.Map

func cacheOf(t *trial) *cacheWorld {
	w, _ := cacheWorlds.Load(t.Bed)
	return w.(*cacheWorld)
}

func TestCacheFaultMatrix(t *testing.T) {
	runMatrix(t, func(b *bed.Bed) subject {
		w := newCacheWorld(b)
		cacheWorlds.Store(b, w)
		w.entry("stale", 30, "1", "deep/2")
		w.entry("recent", 1, "1")
		return subject{request: cacheClean, judge: w.judge}
	}, slices.Concat(
		killRows("CacheListNodes"), killRows("Submit"), killRows("Grant"), killRows("Await"), killRows("Restore"), killRows("CacheGather"),
		cacheControlRows(), cacheRows,
	))
}

// judge checks that each entry is whole or gone, and that the result says which.
func (w *cacheWorld) judge(raw api.RawResult) {
	result, err := api.As[api.CacheReport](raw)
	require.NoError(w.T, err)
	require.FileExists(w.T, w.path("recent", "1"))
	if slices.Contains(w.left(), "stale") {
		require.FileExists(w.T, w.path("stale", "1"))
		require.FileExists(w.T, w.path("stale", "deep", "2"))
		require.Zero(w.T, result.Report.Removed)
		require.True(w.T, result.Outcome != api.OutcomeSucceeded || result.Report.Reprieved == 1, result.String())
		return
	}
	require.NotEqual(w.T, api.OutcomeRefused, result.Outcome)
	require.EqualValues(w.T, 1-result.Report.Nodes.FiguresUnknown, result.Report.Removed.Entries)
}

func cachePart(t *trial) string { return api.CacheNodeID(t.id, bed.Node) }

func cacheAwaitRevoke(t *trial) {
	t.Eventually(func() error {
		return jobUnless(t.Returned(cachePart(t), "Revoke") > 0, "the node's grant is not revoked")
	})
}

// cacheControlRows cancel or terminate the parent workflow or the node's child workflow, both before the executor may
// start and after it has finished.
func cacheControlRows() (rows []row) {
	for _, moment := range []bed.Moment{bed.Before("Grant"), bed.Before("Restore")} {
		done := moment.Activity == "Restore"
		for _, control := range []struct {
			name   string
			strike func(*trial)
			// whole is set if strike acts on the parent workflow.
			whole bool
		}{
			{"cancel", func(t *trial) {
				require.NoError(t.T, t.Client.Cancel(t.Ctx, t.id))
				cacheAwaitRevoke(t)
			}, true},
			{"terminate", func(t *trial) {
				require.NoError(t.T, t.Temporal.TerminateWorkflow(t.Ctx, t.id, "", "by the test"))
				cacheAwaitRevoke(t)
				t.goOn()
				t.Drydock("recover")
			}, true},
			{"cancel the node's workflow", func(t *trial) {
				require.NoError(t.T, t.Client.Cancel(t.Ctx, cachePart(t)))
				cacheAwaitRevoke(t)
			}, false},
			{"terminate the node's workflow", func(t *trial) {
				require.NoError(t.T, t.Temporal.TerminateWorkflow(t.Ctx, cachePart(t), "", "by the test"))
				t.Drydock("recover")
			}, false},
		} {
			outcomes := canceled
			if done && !control.whole {
				outcomes = succeeded
			}
			rows = append(rows, row{name: control.name + " " + moment.String(), outcomes: outcomes, inject: func(t *trial) {
				t.beginAndHold(moment)
				control.strike(t)
				t.goOn()
				t.AwaitEnd(t.id)
				require.Equal(t.T, !done, slices.Contains(cacheOf(t).left(), "stale"))
			}})
		}
	}
	return rows
}

// cacheBefore does some damage before an activity, and expects the message in the result.
func cacheBefore(activity, name string, outcomes []api.Outcome, message string, damage func(*cacheWorld)) row {
	return row{name: name + " before " + activity, outcomes: outcomes, inject: func(t *trial) {
		t.beginAndHold(bed.Before(activity))
		damage(cacheOf(t))
		t.goOn()
		require.Contains(t.T, t.AwaitEnd(t.id).Message, message)
	}}
}

// cacheWhile does some damage while the executor is held in a phase.
func cacheWhile(phase int, name string, outcomes []api.Outcome, damage func(*trial, *cacheTrap)) row {
	return row{name: name, outcomes: outcomes, inject: func(t *trial) {
		trap := cacheOf(t).trap("stale/deep")
		defer trap.remove()
		t.begin()
		trap.catch(phase)
		damage(t, trap)
	}}
}

var cacheRows = []row{
	cacheBefore("Submit", "the builder is replaced", refused, "was replaced", (*cacheWorld).replaceBuilder),
	cacheBefore("Grant", "the builder is replaced", refused, "was replaced", (*cacheWorld).replaceBuilder),
	cacheBefore("Grant", "the builder is deleted", refused, "does not exist", func(w *cacheWorld) { w.Kubectl("delete", "pod/builder") }),
	cacheBefore("Grant", "the Job is deleted", refused, "Job", func(w *cacheWorld) { w.Kubectl("delete", "jobs", "--all", "--wait=false") }),
	{name: "a writer appears before Grant", outcomes: refused, inject: func(t *trial) {
		hasty := cacheClean
		hasty.Target = "hasty"
		t.request = hasty
		t.beginAndHold(bed.Before("Grant"))
		cacheOf(t).addWriter("late", cacheOf(t).root)
	}},
	{name: "the workflow is reset before Grant", outcomes: slices.Concat(succeeded, canceled), inject: func(t *trial) {
		t.beginAndHold(bed.Before("Grant"))
		temporalCLI(t, "reset", "--type", "FirstWorkflowTask", "--reason", "by the test")
	}},
	cacheWhile(cacheScanning, "the builder is deleted while the executor runs", succeeded, func(t *trial, _ *cacheTrap) {
		t.Kubectl("delete", "pod/builder")
	}),
	cacheWhile(cacheScanning, "the entry is used between the scan and the lock", succeeded, func(t *trial, trap *cacheTrap) {
		t.Kubectl("exec", "builder", "--", "drydock", "claim", "/cache/stale", "--", "true")
		trap.remove()
		t.AwaitEnd(t.id)
		require.Contains(t.T, cacheOf(t).left(), "stale")
	}),
	cacheWhile(cacheComparing, "a builder claims the entry while it is locked", succeeded, func(t *trial, trap *cacheTrap) {
		build := t.Start("drydock", "claim", cacheOf(t).path("stale"), "--", "sh", "-c", `ls -A "$0" && rmdir "$0"`, cacheOf(t).path("stale"))
		t.Eventually(func() error { return jobUnless(cacheHasLockFileOpen(build.Pid()), "the claim has not begun") })
		trap.remove()
		require.Empty(t.T, build.Wait().Expect(0).Stdout)
	}),
	cacheWhile(cacheComparing, "a writer appears while the executor runs", failed, func(t *trial, _ *cacheTrap) {
		cacheOf(t).addWriter("late", cacheOf(t).root)
		t.Eventually(func() error {
			return jobUnless(cacheOf(t).executorOf(t.id).DeletionTimestamp != nil, "the executor is not being stopped")
		})
	}),
	cacheWhile(cacheRemoving, "the executor vanishes without proof", failed, func(t *trial, _ *cacheTrap) {
		pod := cacheOf(t).executorOf(t.id)
		t.API.Cut()
		t.Kubectl("patch", "pod", pod.Name, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
		t.Kubectl("delete", "pod", pod.Name, "--force", "--grace-period=0")
		t.API.Mend()
		t.Drydock("status", t.id, "--wait").Expect(4, "drydock resolve "+cachePart(t))
		t.Drydock("cache", "clean", "builds", "--unused-for", "14d", "--yes").Expect(3, "held by operation "+cachePart(t))
		t.Drydock("resolve", cachePart(t), "--reason", "checked by the test").Expect(0)
	}),
	cacheWhile(cacheScanning, "everything is down and a person recovers directly", slices.Concat(canceled, succeeded), func(t *trial, trap *cacheTrap) {
		t.KillWorkers()
		recovery := t.Start("drydock", "recover", "--direct", "builds", "--namespace", t.Namespace)
		t.Eventually(func() error {
			return jobUnless(cacheOf(t).executorOf(t.id).DeletionTimestamp != nil, "the executor is not being stopped")
		})
		trap.remove()
		recovery.Wait().Expect(0, cachePart(t))
		// The kubelet removes the ended pod a moment after it has been released.
		t.Eventually(func() error {
			return jobUnless(len(t.Pods(kube.LabelOperation)) == 0, "the executor's pod is still there")
		})
		t.AddWorker()
	}),
}

func cacheHasLockFileOpen(pid int) bool {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // Glob fails only for a malformed pattern.
	return slices.ContainsFunc(paths, func(path string) bool {
		file, _ := os.Readlink(path) // The file may have been closed meanwhile.
		return strings.HasSuffix(file, ".drydock/claims")
	})
}
