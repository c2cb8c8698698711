//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestJobResolveDoesNotAnswerAClaimThatWasDeletedAfterTheQuestion(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.proceed()
	w.Drydock("job", "run", "careful", "--yes", "--id", "broken", "--param", "STATUS=7").Expect(4, "half done", "--objections half-done")
	w.Kubectl("delete", "pvc/data", "--wait=false")
	w.AwaitStatus("broken", func(s api.Status) bool { return strings.Contains(s.Waiting, "the storage") })
	w.Drydock("status", "broken").Expect(0, "Found since:")

	w.Drydock("resolve", "broken", "--reason", "the data is whole").Expect(4, "the storage")

	w.requireDown("broken")
	w.Drydock("resolve", "broken", "--reason", "from an old message", "--objections", "half-done").Expect(3, "another question")
	w.Drydock("resolve", "broken", "--reason", "it may wait for a new claim").Expect(0)
	require.Equal(t, "1", w.replicas("deployment/app"))
}

func TestJobWithALongInitContainerOutlastsTheStartTimeout(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	initContainers := fmt.Sprintf(`initContainers: [{name: long, image: %q, command: [sleep, "45"]}, {name: short, image: %[1]q, command: [sleep, "1"]}]`, w.image)
	w.startWith("{kind: Deployment, name: app}", "{start: 40s}", w.pod(jobScript, initContainers))
	w.proceed()

	w.Drydock("job", "run", "careful", "--yes").Expect(0)

	w.requireBack()
}

func TestJobThatAWebhookKeepsFromBeingCreatedRestoresAtItsDeadline(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.workload("Deployment", "app", 1, w.pod(jobWriter))
	w.startWith("{kind: Deployment, name: app}", "{drain: 30s, start: 1s}", w.pod(jobScript))
	hold := w.Hold(bed.After("Drain"))
	id := w.Begin(jobRun)
	hold.Reached()
	t.Cleanup(func() { w.Kubectl("delete", "validatingwebhookconfiguration", w.Namespace) })
	w.Apply(strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAMESPACE}
webhooks:
  - name: absent.drydock.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: NAMESPACE, name: absent}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    rules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}]`, "NAMESPACE", w.Namespace))
	w.Eventually(func() error {
		probe := w.Start("kubectl", "create", "job", "probe", "--image", w.image, "--dry-run=server", "--namespace", w.Namespace).Wait()
		return jobUnless(strings.Contains(probe.Stderr, "failed calling webhook"), "the webhook is not in force")
	})

	hold.Release()

	w.requireOutcome(id, api.OutcomeFailed, "failed calling webhook")
	require.Zero(t, w.runs())
	w.requireBack()
}

func TestJobRunsOnWhileTheWorkersRoleBindingIsGone(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	id := w.Begin(jobRun)
	w.awaitRuns(1)

	w.Kubectl("delete", "rolebindings", "--all")
	blind := w.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorUnknown || s.Attention != nil })
	require.Nil(t, blind.Attention)
	require.Contains(t, blind.Waiting, "forbidden")
	w.Permit(w.Namespace, "job")
	w.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })
	w.proceed()

	w.requireOutcome(id, api.OutcomeSucceeded, "")
	w.requireBack()
}
