//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// processFaults take away something that the worker depends on.
var processFaults = []fault{
	{name: "Temporal restarts", options: bed.Options{Durable: true}, before: succeeded, after: succeeded, strike: func(t *trial) {
		t.KillTemporal()
		t.goOn()
		t.StartTemporal()
	}},
	{name: "Temporal loses its database", before: canceled, after: canceled, strike: func(t *trial) {
		t.KillWorkers()
		t.KillTemporal()
		t.StartTemporal()
		t.AddWorker()
		// The test does not run "drydock recover", so the recovery schedule must find the operation.
		t.AwaitStatus(t.id, func(s api.Status) bool { return s.Outcome != "" })
	}},
	{name: "the API server is unreachable", before: succeeded, after: succeeded, strike: func(t *trial) {
		t.API.Cut()
		if t.hold == nil {
			t.AwaitStatus(t.id, func(s api.Status) bool { return s.Executor == api.ExecutorUnknown })
		}
		outage(t, t.API)
	}},
	{name: "the ledger is unreachable", before: succeeded, after: succeeded,
		prepare: func(t *trial) { t.ledger = t.PostgresLedger() },
		strike: func(t *trial) {
			t.ledger.Cut()
			outage(t, t.ledger)
		}},
	{name: "everything is down and a person recovers directly", options: bed.Options{Durable: true}, before: canceled, after: canceled, strike: func(t *trial) {
		t.KillWorkers()
		t.KillTemporal()
		t.Drydock("recover", "--direct", "demo", "--namespace", t.Namespace).Expect(0, t.id, "writers may write again")
		require.NoError(t.T, collectionOf(t).registry.Push("at:night"))
		t.StartTemporal()
		t.AddWorker()
	}},
	{name: "the node stops reporting", options: bed.Options{Alone: true}, before: succeeded, after: failed, strike: silenceNode},
}

// outage cuts a proxy, waits until the operation has run into it, and connects it again.
func outage(t *trial, proxy *bed.Proxy) {
	t.goOn()
	t.Eventually(func() error { return holds(proxy.Refused.Load() > 3, "the worker has tried again") })
	require.False(t.T, collectionOf(t).registry.AdmissionOpen())
	proxy.Mend()
}

func silenceNode(t *trial) {
	kubelet := processWith(t, "--root-dir\x00"+filepath.Join(os.Getenv("STATE"), bed.Node, "kubelet"), "cmdline")[0]
	require.NoError(t.T, syscall.Kill(kubelet, syscall.SIGSTOP))
	defer func() {
		require.NoError(t.T, syscall.Kill(kubelet, syscall.SIGCONT))
		t.Kubectl("wait", "node/"+bed.Node, "--for", "condition=Ready", "--timeout", "2m")
		collectionOf(t).registry.Await()
	}()
	t.Kubectl("wait", "node/"+bed.Node, "--for", "condition=Ready=Unknown", "--timeout", "3m")
	if t.hold != nil {
		t.goOn()
		t.AwaitStatus(t.id, func(s api.Status) bool { return strings.Contains(s.Waiting, "Unschedulable") })
		return
	}
	waiting := t.AwaitStatus(t.id, func(s api.Status) bool { return s.Attention != nil })
	require.Contains(t.T, waiting.Attention.Reason, "has not reported that pod")
	require.False(t.T, collectionOf(t).registry.AdmissionOpen())
	// Once the kubelet reports again, the operation ends without a person.
	require.NoError(t.T, syscall.Kill(kubelet, syscall.SIGCONT))
	require.Nil(t.T, t.AwaitStatus(t.id, func(s api.Status) bool { return s.Outcome != "" }).Resolution)
}

// processWith returns the test bed's processes whose command line or environment has the text.
func processWith(t *trial, text, file string) (pids []int) {
	paths, err := filepath.Glob("/proc/[0-9]*/" + file)
	require.NoError(t.T, err)
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil && strings.Contains(string(content), text) {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			require.NoError(t.T, err)
			pids = append(pids, pid)
		}
	}
	require.NotEmpty(t.T, pids, text)
	return pids
}

func temporalCLI(t *trial, verb string, args ...string) {
	t.Start("temporal", append([]string{"workflow", verb, "--workflow-id", t.id}, args...)...).Wait().Expect(0)
}

// stopsBy cancels the operation and waits until that has taken effect, because otherwise the executor might finish
// first.
func stopsBy(verb string, args ...string) func(*trial) {
	return func(t *trial) {
		temporalCLI(t, verb, args...)
		t.Eventually(func() error { return holds(t.Returned(t.id, "Revoke") > 0, "the grant is revoked") })
		if t.hold == nil {
			t.AwaitEnd(t.id)
		}
	}
}

// controlFaults are the ways in which people cancel, terminate or reset a workflow.
var controlFaults = []fault{
	{name: "the cancel signal", before: canceled, after: canceled, strike: stopsBy("signal", "--name", "cancel")},
	{name: "the cancel signal with a payload", before: canceled, after: canceled, strike: stopsBy("signal", "--name", "cancel", "--input", `{"why": [1.5]}`)},
	{name: "Temporal's cancel", before: canceled, after: canceled, strike: stopsBy("cancel")},
	{name: "terminate", before: canceled, after: canceled, strike: terminate},
	{name: "reset", before: succeeded, after: succeeded, strike: func(t *trial) {
		temporalCLI(t, "reset", "--type", "FirstWorkflowTask", "--reason", "by the test")
	}},
	{name: "cancel while the executor will not stop", after: canceled, strike: func(t *trial) {
		collectionOf(t).touch("stubborn")
		require.NoError(t.T, t.Client.Cancel(t.Ctx, t.id))
		// The kubelet kills the executor after the grace period. The witness script checks that no push got in until
		// then.
		t.AwaitStatus(t.id, func(s api.Status) bool { return s.Outcome != "" })
	}},
}

// deletes deletes an object with kubectl, and keeps a running executor from finishing its work first.
func deletes(args func(*trial) []string) func(*trial) {
	return func(t *trial) {
		t.Kubectl(append(args(t), "--wait=false")...)
		if t.hold == nil {
			t.AwaitEnd(t.id)
		}
	}
}

// executorFaults are faults of the executor's Job and its pod.
var executorFaults = []fault{
	{name: "the Job is deleted", before: refused, after: failed, strike: deletes(func(t *trial) []string {
		return []string{"delete", "job", kube.Name(t.id)}
	})},
	{name: "the pod is deleted", before: refused, after: failed, strike: deletes(func(t *trial) []string {
		return []string{"delete", "pod", t.Executor(t.id).Name}
	})},
	{name: "the pod is force-deleted", before: refused, after: failed, strike: deletes(func(t *trial) []string {
		return []string{"delete", "pod", t.Executor(t.id).Name, "--force", "--grace-period=0"}
	})},
	// If the Job's controller never saw the pod go, it makes another, and that one is verified and granted.
	{name: "the pod loses its finalizer and is force-deleted", before: slices.Concat(refused, succeeded), after: failed, attention: true, strike: func(t *trial) {
		pod := t.Executor(t.id)
		t.API.Cut()
		t.Kubectl("patch", "pod", pod.Name, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
		t.Kubectl("delete", "pod", pod.Name, "--force", "--grace-period=0")
		t.API.Mend()
		if t.hold == nil {
			require.Contains(t.T, t.AwaitEnd(t.id).Attention.Reason, "may still write")
			require.False(t.T, collectionOf(t).registry.AdmissionOpen())
			t.Drydock("status", t.id, "--wait").Expect(4, "drydock resolve")
			t.Drydock("doctor").Expect(1, "need attention: "+t.id)
		}
	}},
	{name: "the executor is killed", after: failed, strike: func(t *trial) {
		for _, pid := range processWith(t, "HOSTNAME="+collectionOf(t).starts()[0]+"\x00", "environ") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the others go with the first
		}
		require.True(t.T, t.AwaitEnd(t.id).FiguresUnknown)
	}},
	{name: "the Job claims to have succeeded", before: slices.Concat(refused, failed), after: failed, strike: func(t *trial) {
		t.Kubectl("patch", "job", kube.Name(t.id), "--subresource", "status", "--type", "merge", "--patch",
			`{"status":{"conditions":[{"type":"SuccessCriteriaMet","status":"True","reason":"CompletionsReached"}]}}`)
		if t.hold == nil {
			t.AwaitEnd(t.id)
		} else {
			t.Eventually(func() error {
				return holds(t.Executor(t.id).DeletionTimestamp != nil, "the Job controller has deleted the pod")
			})
		}
	}},
	{name: "the pod is marked Failed while it runs", after: slices.Concat(succeeded, failed), strike: func(t *trial) {
		pod := t.Executor(t.id).Name
		// The kubelet may correct the phase before the worker has seen it.
		t.Eventually(func() error {
			t.Start("kubectl", "patch", "pod", pod, "--namespace", t.Namespace, "--subresource", "status", "--type", "merge", "--patch", `{"status":{"phase":"Failed"}}`).Wait()
			status, err := t.Client.Status(t.Ctx, t.id)
			return errors.Join(err, holds(status.Executor != api.ExecutorRunning, "the executor no longer counts as running"))
		})
	}},
	{name: "the storage is changed", after: succeeded, attention: true, strike: func(t *trial) {
		t.Claim("other")
		hold := t.Hold(bed.Before("Restore"))
		t.goOn()
		hold.Reached()
		t.Kubectl("patch", "deployment", "registry", "--patch",
			`{"spec":{"paused":true,"template":{"spec":{"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"other"}}]}}}}`)
		hold.Release()
		require.Contains(t.T, t.AwaitEnd(t.id).Attention.Reason, "the storage changed after the grant")
	}},
}

// staleRows pause an attempt of an activity until its operation has ended, and resume it during the next operation.
func staleRows() (rows []row) {
	for _, activity := range []string{"Drain", "Submit", "Grant", "Restore"} {
		rows = append(rows, row{name: "an old attempt of " + activity + " wakes up", outcomes: succeeded, inject: func(t *trial) {
			c := collectionOf(t)
			stale := t.Stall(bed.Before(activity))
			t.begin()
			c.touch("proceed")
			old := stale.Reached()
			require.NoError(t.T, t.AwaitEnd(old).Err())
			require.Len(t.T, c.starts(), 1)
			for _, name := range []string{"proceed", "starts"} {
				require.NoError(t.T, os.Remove(filepath.Join(c.registry.Dir, name)))
			}

			t.begin()
			awaitWitness(t)
			closed, returned := c.registry.Admission(), t.Returned(old, activity)
			stale.Release()
			t.Eventually(func() error { return holds(t.Returned(old, activity) > returned, "the old attempt has returned") })
			require.Equal(t.T, closed, c.registry.Admission())
		}})
	}
	return rows
}

// neverStartRows keep the executor from starting, and expect Kubernetes' own reason in the result.
func neverStartRows() (rows []row) {
	for _, r := range []struct {
		name, reason, image string
		obstruct            func(*trial)
	}{
		{name: "no such image", reason: "ImagePull", image: "localhost/absent:1"},
		{name: "unschedulable", reason: "Insufficient cpu"},
		{name: "over quota", reason: "exceeded quota", obstruct: func(t *trial) {
			t.Kubectl("create", "quota", "pods", "--hard", "pods=1")
			t.Kubectl("wait", "quota/pods", "--for", "jsonpath={.status.used.pods}=1", "--timeout", "2m")
		}},
		{name: "rejected by Pod Security", reason: "violates PodSecurity", obstruct: func(t *trial) {
			t.Kubectl("patch", "deployment", "registry", "--patch", `{"spec":{"paused":true,"template":{"spec":{"securityContext":{"seccompProfile":null}}}}}`)
			t.Kubectl("label", "namespace", t.Namespace, "pod-security.kubernetes.io/enforce=restricted")
		}},
	} {
		rows = append(rows, row{name: "the executor cannot start: " + r.name, outcomes: failed, inject: func(t *trial) {
			settings := []string{"timeouts: {start: 20s}"}
			if r.name == "unschedulable" {
				settings = append(settings, "resources: {requests: {cpu: 1000}}")
			}
			t.KillWorkers()
			t.StartWorker(fmt.Sprintf("image: %q\n%s", r.image, collectionOf(t).registry.Config(settings...)), "registry")
			if r.obstruct != nil {
				r.obstruct(t)
			}
			t.begin()
			require.Contains(t.T, t.AwaitEnd(t.id).Message, r.reason)
			require.Empty(t.T, collectionOf(t).starts())
		}})
	}
	return rows
}
