//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

func TestJobRefusesWhenAWriterVanishesUnproved(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.stranger("stubborn")
	w.Kubectl("wait", "pod/stubborn", "--for", "condition=Ready", "--timeout", "4m")
	w.proceed()
	id := w.Begin(jobRun)
	w.Eventually(func() error { return jobUnless(len(w.Pods("app=app")) == 0, "the Deployment's pod is still there") })
	w.KillWorkers()
	w.Kubectl("patch", "pod/stubborn", "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
	w.Kubectl("delete", "pod/stubborn", "--force", "--grace-period", "0")
	w.AddWorker()
	w.requireOutcome(id, api.OutcomeRefused, "stubborn vanished with no report")
	require.Zero(t, w.runs())
	w.touch("leave")
	w.requireBack()
}

// Listing never shows either pod with a terminated container. One is already being deleted, so no finalizer can be
// added to it, and the other never starts.
func TestJobProvesTheEndOfPodsThatWereLeavingOrStuck(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.stranger("leaving")
	w.workload("Deployment", "stuck", 1, w.pod(jobWriter, "initContainers: [{name: init, image: localhost/absent, imagePullPolicy: Never}]"))
	w.start("{kind: Deployment, name: stuck}")
	w.writing()
	w.Kubectl("wait", "pods", "--selector", "app=stuck", "--timeout", "4m", "--for", "jsonpath={.status.initContainerStatuses[0].state.waiting.reason}=ErrImageNeverPull")
	w.Kubectl("delete", "pod/leaving", "--wait=false")
	w.proceed()
	id := w.Begin(jobRun)
	w.awaitWaiting(id, "leaving mounts PVC data")
	w.touch("leave")
	w.requireOutcome(id, api.OutcomeSucceeded, "")
	w.requireAlone()
	w.requireClear()
}

func TestJobCanceledDuringTheDrainLetsGoOfTheWriters(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.stranger("stubborn")
	id := w.Begin(jobRun)
	w.awaitWaiting(id, "has not terminated")
	require.NoError(t, w.Client.Cancel(w.Ctx, id))
	w.requireOutcome(id, api.OutcomeCanceled, "")
	require.Zero(t, w.runs())
	require.Empty(t, w.Kubectl("get", "pod/stubborn", "--output", "jsonpath={.metadata.deletionTimestamp}"))
	w.requireBack()
}

func TestJobIsStoppedWhenAnotherWriterGetsIn(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	id := w.Begin(jobRun)
	w.awaitRuns(1)
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: look, labels: {%s: %s}}, spec: %s}",
		kube.LabelOperation, kube.Name(id), w.pod("trap exit TERM; while sleep 1; do :; done")))
	stuck := w.AwaitEnd(id)
	require.NotNil(t, stuck.Attention, stuck.String())
	require.Contains(t, stuck.Attention.Reason, "look mounts PVC data read-write")
	w.requireDown(id)
	w.Kubectl("delete", "pod/look")
	w.Drydock("resolve", id, "--reason", "it only looked").Expect(0)
	w.requireOutcome(id, api.OutcomeFailed, "another writer")
	w.requireBack()
}

func TestJobThatTheClusterWouldRejectStopsNothing(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	before := w.ReadyPods("app=app", 1)[0].UID
	w.Kubectl("label", "namespace", w.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w.Eventually(func() error { return jobUnless(w.admit(w.Namespace) != nil, "the standard is not enforced") })
	w.Drydock("job", "run", "careful", "--yes").Expect(3, "would not admit the Job", "violates PodSecurity")
	require.Equal(t, before, w.ReadyPods("app=app", 1)[0].UID)
}

func TestJobRunsUnderAFullQuotaAndAnotherPolicy(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	t.Cleanup(func() {
		w.Kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "a-"+w.Namespace)
	})
	w.Apply(strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: a-NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: 'has(object.metadata.labels)'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: a-NAMESPACE}
spec: {policyName: a-NAMESPACE, validationActions: [Deny]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: one}
spec: {hard: {pods: "1"}}`, "NAMESPACE", w.Namespace))
	w.Kubectl("wait", "resourcequota/one", "--for", "jsonpath={.status.used.pods}=1", "--timeout", "4m")
	w.Eventually(func() error {
		return jobUnless(strings.Contains(fmt.Sprint(w.admit(w.Namespace)), "a-"+w.Namespace), "the other policy is not in force")
	})
	w.proceed()
	w.Drydock("job", "run", "careful", "--yes").Expect(0)
	w.requireBack()
}
