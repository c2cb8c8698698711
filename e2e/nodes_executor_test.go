//go:build e2e && nodes

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// endlessJob writes until it is killed, and ignores a request to stop.
const endlessJob = `trap '' TERM; echo begin >>/data/log; while :; do echo work >>/data/log; sleep 0.3; done`

// stranded is two operations whose executors run on one node, which the test then takes away. One is an exclusive
// collection, whose admission is closed by gates. The other is a user's Job, whose workload is scaled to zero.
type stranded struct {
	*bed.Bed
	node          bed.Machine
	collection    collection
	judge         func(api.RawResult)
	job           *jobWorld
	collectID     string
	jobID         string
	remainingGate string
}

func strand(t *testing.T, failureIsSafe bool) *stranded {
	b := bed.New(t, bed.Options{Alone: true})
	s := &stranded{Bed: b, node: b.Machine("node-1"), collection: witnessed(b, spreadRegistry(3)), job: newJobWorld(b)}
	b.Kubectl("label", "node", s.node.Name, "--overwrite", "maintenance=here")
	s.job.workload("Deployment", "app", 1, s.job.pod(jobWriter, "nodeSelector: {kubernetes.io/hostname: node-3}"))
	pod := strings.Replace(s.job.pod(endlessJob, "nodeSelector: {maintenance: here}"), "Seconds: 20", "Seconds: 5", 1)
	b.StartWorker(fmt.Sprintf(`
targets:
  demo: %s
  app: {job: {namespace: %s, workloads: [{kind: Deployment, name: app}], claims: [data], failureIsSafe: %t, timeouts: {proof: 5s}, template: {spec: %s}}}`,
		s.collection.registry.Target("timeouts: {proof: 5s}"), b.Namespace, failureIsSafe, pod), "registry", "job")
	s.job.writing()
	s.remainingGate = gateOn(b, "node-2")

	collect := s.collection.subject()
	s.collection.touch("stubborn")
	s.judge, s.collectID, s.jobID = collect.judge, b.Begin(collect.request), b.Begin(api.JobRunRequest{Target: "app"})
	for _, id := range s.ids() {
		b.AwaitStatus(id, func(status api.Status) bool { return status.Executor == api.ExecutorRunning })
		require.Equal(t, s.node.Name, b.Executor(id).Spec.NodeName)
	}
	return s
}

func (s *stranded) ids() []string { return []string{s.collectID, s.jobID} }

// requireAsked checks that both operations ask a person, and keep their writers out meanwhile.
func (s *stranded) requireAsked() {
	s.T.Helper()
	for _, id := range s.ids() {
		s.Drydock("status", id, "--wait").Expect(4, "may still write", "drydock resolve "+id)
	}
	requireWriteWaits(s.Bed, s.remainingGate)
	s.job.requireDown(s.jobID)
}

// requireStillWriting checks that the Job's executor is alive, whatever Kubernetes says about it.
func (s *stranded) requireStillWriting() {
	s.T.Helper()
	before := len(s.job.log())
	s.Eventually(func() error { return holds(strings.Contains(s.job.log()[before:], "work\n"), "the executor writes") })
}

// awaitMarkedFailed waits until the control plane has given up on both executors.
func (s *stranded) awaitMarkedFailed() {
	s.T.Helper()
	for _, id := range s.ids() {
		s.Eventually(func() error {
			return holds(s.Executor(id).Status.Phase == corev1.PodFailed, "the pod is marked Failed")
		})
	}
}

// awaitAnotherLook waits until each operation has looked at its executor again, or has ended.
func (s *stranded) awaitAnotherLook(ids ...string) {
	s.T.Helper()
	looks := map[string]int{}
	for _, id := range ids {
		looks[id] = s.Returned(id, "Restore")
	}
	for _, id := range ids {
		s.AwaitStatus(id, func(status api.Status) bool { return status.Outcome != "" || s.Returned(id, "Restore") > looks[id] })
	}
}

func (s *stranded) requireEndsByItself(ids ...string) {
	s.T.Helper()
	for _, id := range ids {
		require.Nil(s.T, s.AwaitStatus(id, func(status api.Status) bool { return status.Outcome != "" }).Resolution)
	}
}

func (s *stranded) resolve(ids ...string) {
	s.T.Helper()
	for _, id := range ids {
		s.Drydock("resolve", id, "--reason", "node-1 is powered off").Expect(0)
		require.Equal(s.T, api.OutcomeFailed, s.AwaitEnd(id).Outcome)
	}
}

// requireUnharmed checks on the volumes that each executor ran once and alone, and that the writers are back.
func (s *stranded) requireUnharmed() {
	s.T.Helper()
	s.job.requireBack()
	log := s.job.log()
	require.Equal(s.T, 1, s.job.runs())
	require.NotContains(s.T, log[strings.Index(log, "begin\n"):strings.LastIndex(log, "work\n")], "write", "the workload wrote while the Job ran")
	s.ReadyPods("app=registry", 3)
	s.collection.registry.Await()
	s.judge(s.AwaitEnd(s.collectID))
}

func TestExecutorsNodeIsCutOffAndHeals(t *testing.T) {
	s := strand(t, true)
	s.node.Cut()
	// The collector does all of its work while nobody can see it.
	s.collection.touch("proceed")
	s.requireAsked()
	s.requireStillWriting()
	s.node.Mend()
	s.requireEndsByItself(s.ids()...)
	collected, err := api.As[api.RegistryGCReport](s.AwaitEnd(s.collectID))
	require.NoError(t, err)
	require.EqualValues(t, 1, collected.Report.Removed.Manifests, "the report that the executor left was lost")
	s.requireUnharmed()
}

// The taint is wrong here, because the node still runs. Kubernetes believes it, and Drydock must not.
func TestExecutorsNodeIsTaintedOutOfServiceWhileItRuns(t *testing.T) {
	s := strand(t, true)
	s.node.Cut()
	s.node.AwaitSilent()
	s.node.TaintOutOfService()
	s.awaitMarkedFailed()
	s.awaitAnotherLook(s.ids()...)
	s.requireAsked()
	s.requireStillWriting()
	s.node.Mend()
	s.requireEndsByItself(s.ids()...)
	s.requireUnharmed()
}

func TestExecutorsNodeIsDeletedWhileItRunsAndNeverReturns(t *testing.T) {
	s := strand(t, true)
	s.node.Cut()
	s.Kubectl("delete", "node", s.node.Name)
	s.awaitMarkedFailed()
	s.awaitAnotherLook(s.ids()...)
	s.requireAsked()
	s.requireStillWriting()
	s.node.Kill()
	s.resolve(s.ids()...)
	s.requireUnharmed()
}

func TestExecutorsNodeIsKilledAndStartsAgain(t *testing.T) {
	s := strand(t, false)
	s.node.Kill()
	s.requireAsked()
	s.node.Mend()
	s.requireEndsByItself(s.collectID)
	// The kubelet has now reported both executors, but the Job's work is still half done.
	s.awaitAnotherLook(s.jobID)
	s.job.requireDown(s.jobID)
	s.resolve(s.jobID)
	s.requireUnharmed()
}

// A kubelet that starts admits its pods anew. It reports one that it rejects as if that pod had never run.
func TestExecutorsNodeRestartsAndRejectsIt(t *testing.T) {
	s := strand(t, false)
	s.node.Kill()
	s.Kubectl("label", "node", s.node.Name, "maintenance-")
	s.node.Mend()
	asked := s.AwaitEnd(s.jobID)
	require.NotNil(t, asked.Attention, asked.String())
	require.Contains(t, asked.Attention.Reason, "half done")
	s.job.requireDown(s.jobID)
	s.requireEndsByItself(s.collectID)
	s.resolve(s.jobID)
	s.requireUnharmed()
}

// The executor has an init container, so the kubelet never reports its main container as terminated.
func TestExecutorsNodeDiesBeforeItStarts(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	w, node := newJobWorld(b), b.Machine("node-2")
	w.workload("Deployment", "app", 1, w.pod(jobWriter, "nodeSelector: {kubernetes.io/hostname: node-3}"))
	w.workload("Deployment", "helper", 1, w.pod(jobWriter, "nodeSelector: {kubernetes.io/hostname: node-2}"))
	w.startWith("{kind: Deployment, name: app}, {kind: Deployment, name: helper}", "{proof: 5s}",
		w.pod(jobScript, "nodeSelector: {kubernetes.io/hostname: node-2}", fmt.Sprintf("initContainers: [{name: prepare, image: %q, command: ['true']}]", w.image)))
	b.ReadyPods("app=helper", 1)
	w.writing()

	hold := b.Hold(bed.Before("Grant"))
	id := b.Begin(api.JobRunRequest{Target: "safe"})
	hold.Reached()
	node.Kill()
	hold.Release()
	b.Drydock("status", id, "--wait").Expect(4, "may still write")
	w.requireDown(id)
	node.Mend()
	require.Nil(t, b.AwaitStatus(id, func(s api.Status) bool { return s.Outcome != "" }).Resolution)
	require.Zero(t, w.runs())
	w.requireBack()

	// A writer on a silent node can never be proved stopped, so the other writers are not stopped in vain.
	b.ReadyPods("app=helper", 1)
	running := b.Pods("app=app")[0].UID
	node.Cut()
	node.AwaitSilent()
	w.requireOutcome(b.Begin(api.JobRunRequest{Target: "safe"}), api.OutcomeRefused, "its node node-2 has stopped reporting")
	require.Equal(t, running, b.ReadyPods("app=app", 1)[0].UID)
}
