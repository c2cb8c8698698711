//go:build e2e && faults

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// appWithVolumes returns an app whose worker is under the admission policy for volumes. Each name gets a labelled PVC, whose
// volume a provisioner reclaims. The provisioner is not part of the app.
func appWithVolumes(t *testing.T, names ...string) *appWorld {
	w := appAlone(bed.New(t))
	w.install(w.Drydock("setup", "holds", w.Namespace, "-n", w.home.Namespace, "--service-account", "drydock-worker").Expect(0).Stdout)
	w.install(w.provisioner())
	for _, name := range names {
		claim, volume := w.storage(name, "Delete")
		w.install(claim, volume)
		w.kubectl("label", "pvc/"+name, "app_id=$NS")
		w.kubectl("wait", "--for", "jsonpath={.status.phase}=Bound", "pvc/"+name, "--timeout", "4m")
	}
	return w
}

func (w *appWorld) volumeOf(claim string) *corev1.PersistentVolume {
	volume, err := w.Kube.CoreV1().PersistentVolumes().Get(w.Ctx, w.Namespace+"-"+claim, metav1.GetOptions{})
	require.NoError(w.T, err)
	return volume
}

func (w *appWorld) savedSecrets(id string) []string {
	return strings.Fields(w.home.Kubectl("get", "secrets", "--selector", saved.Selector(id).LabelSelector, "--output", "name"))
}

// awaitTimer waits until a deletion's timer has purged what the deletion kept.
func (w *appWorld) awaitTimer(id string) {
	w.Eventually(func() error { return holds(len(w.savedSecrets(id)) == 0, "the saved objects are purged") })
	require.NoError(w.T, w.Temporal.GetWorkflow(w.Ctx, id+".expire", "").Get(w.Ctx, nil))
}

func TestAppTimerPurgesOnlyVolumesThatAreStillAsTheyWereHeld(t *testing.T) {
	t.Parallel()
	w := appWithVolumes(t, "data", "reused")
	noise := make([]byte, 700<<10)
	_, _ = rand.Read(noise) // It never fails.
	password := rand.Text()
	for i := range 2 {
		_, err := w.Kube.CoreV1().Secrets(w.Namespace).Create(w.Ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("large-", i), Labels: map[string]string{"app_id": w.Namespace}},
			Data:       map[string][]byte{"noise": noise, "password": []byte(password)},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	plan := w.Drydock("app", "delete", w.Namespace, "--dry-run").Expect(0, "it is held", "Undo window: 7d", "nothing was changed")
	t.Log(plan.Stdout)
	require.Empty(t, saved.Holder(w.volumeOf("data")))

	purge := w.Hold(bed.After("AppPurgeSaved"))
	waiting := w.Hold(bed.Before("AppPurgeSaved"))
	deleted := w.app(0, "delete", "--undo-window", "1s").has(api.AppHeld, "PersistentVolume/$NS-data")
	waiting.Reached()
	require.Len(t, w.savedSecrets(deleted.ID), 2)
	require.Equal(t, deleted.ID, saved.Holder(w.volumeOf("data")))
	w.kubectl("patch", "pv/$NS-reused", "--type", "merge", "--patch", `{"spec": {"claimRef": {"uid": "another-claim"}}}`)
	require.NotContains(t, w.journal(), "reclaimed")
	waiting.Release()
	purge.Reached()
	w.home.KillWorkers()
	w.home.AddWorker()

	w.awaitTimer(deleted.ID)
	w.kubectl("wait", "--for", "delete", "pv/$NS-data", "--timeout", "4m")
	require.Contains(t, w.journal(), w.expand("provisioner reclaimed $NS-data"))
	reused := w.volumeOf("reused")
	require.Equal(t, corev1.PersistentVolumeReclaimRetain, reused.Spec.PersistentVolumeReclaimPolicy)
	require.NotContains(t, reused.Labels, saved.Label)

	w.home.NeverRevealed(password)
	w.home.NeverRevealed(base64.StdEncoding.EncodeToString([]byte(password)))
}

func TestAppTimerIsSetForADeletionThatLostItsWorkflow(t *testing.T) {
	t.Parallel()
	w := appWithVolumes(t, "data")
	lost := w.Hold(bed.After("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace, UndoWindow: new(api.Duration(time.Second))})
	lost.Reached()
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Ctx, id, "", "by the test"))
	w.Drydock("recover").Expect(0)
	w.AwaitEnd(id)

	w.awaitTimer(id)
	w.kubectl("wait", "--for", "delete", "pv/$NS-data", "--timeout", "4m")
}

func TestAppHoldsPassToTheDeletionThatContinuesAStuckOne(t *testing.T) {
	t.Parallel()
	w := appWithVolumes(t, "data")
	w.install(appConfigMap("stuck", "labels: {app_id: $NS}", "finalizers: [example.com/hold]"))
	first := w.app(1, "delete", "--timeout", "1s", "--undo-window", "1h")
	require.Contains(t, first.Report.Undo.Lost[0], "finalizer example.com/hold")
	require.Equal(t, first.ID, saved.Holder(w.volumeOf("data")))
	w.release("configmap/stuck")

	t.Log(w.Drydock("app", "delete", w.Namespace, "--yes", "--id", "second").Expect(0, "drydock app undo").Stdout)
	require.Equal(t, "second", saved.Holder(w.volumeOf("data")))
	second := w.ended("second", api.OutcomeSucceeded)
	earlier := bed.Result[api.AppPurgeReport](w.Drydock("app", "purge", w.Namespace, "--operation", first.ID, "--yes", "-o", "json").Expect(0))
	require.Equal(t, second.Report.Undo.Until, earlier.Report.Until, "the first deletion's objects are kept as long as the second's")
	require.Empty(t, earlier.Report.Volumes)

	w.Drydock("app", "purge", w.Namespace, "--operation", "secnod", "--yes").Expect(3, "can be purged are: second")
	w.Drydock("app", "purge", w.Namespace, "--operation", "second").Expect(3, "DESTROYED by the purge", "pass --yes")
	require.Equal(t, "second", saved.Holder(w.volumeOf("data")))
	t.Log(w.Drydock("app", "purge", w.Namespace, "--operation", "second", "--yes").Expect(0).Stdout)
	w.kubectl("wait", "--for", "delete", "pv/$NS-data", "--timeout", "4m")
}

// denyUpdates makes Kubernetes reject every change to one volume by the worker.
func (w *appWorld) denyUpdates(volume string) {
	const admission = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	w.install(`{kind: ValidatingAdmissionPolicy, `+admission+`, spec: {validations: [{message: it is frozen, `+
		`expression: "!request.userInfo.username.endsWith(':drydock-worker')"}], matchConstraints: {resourceRules: [{apiGroups: [""], `+
		`apiVersions: [v1], operations: [UPDATE], resources: [persistentvolumes], resourceNames: [`+volume+`]}]}}}`,
		`{kind: ValidatingAdmissionPolicyBinding, `+admission+`, spec: {policyName: $NS, validationActions: [Deny]}}`)
	w.awaitDenial(volume, `{"metadata": {"labels": {"undo.drydock.io/a": "b"}}}`, "it is frozen")
}

// awaitDenial waits until Kubernetes rejects a patch by the worker with this message. A new policy takes a moment to apply.
func (w *appWorld) awaitDenial(volume, patch, message string) {
	w.Eventually(func() error {
		_, err := w.workerCore().PersistentVolumes().Patch(w.Ctx, w.expand(volume), types.MergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return holds(err != nil && strings.Contains(err.Error(), message), fmt.Sprintf("%s is denied with %q: %v", patch, message, err))
	})
}

func (w *appWorld) workerCore() corev1client.CoreV1Interface {
	cluster, err := kube.Connect(w.home.WorkerKubeconfig(), "")
	require.NoError(w.T, err)
	return cluster.CoreV1()
}

func TestAppDeletionThatCannotHoldAVolumeIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := appWithVolumes(t, "a", "b")
	// The plan tries only the first volume, so this is found out after the objects were saved and that volume was held.
	w.denyUpdates("$NS-b")

	refused := w.app(3, "delete").says("volume $NS-b cannot be held", "it is frozen", "--undo-window 0s")

	w.there("pvc/a", "pvc/b")
	require.Empty(t, w.savedSecrets(refused.ID))
	require.Equal(t, corev1.PersistentVolumeReclaimDelete, w.volumeOf("a").Spec.PersistentVolumeReclaimPolicy)
	require.NotContains(t, w.volumeOf("a").Labels, saved.Label)

	deleted := w.app(0, "delete", "--undo-window", "0s").has(api.AppDeleted, "PersistentVolume/$NS-a", "PersistentVolume/$NS-b")
	require.Empty(t, w.savedSecrets(deleted.ID))
}

func TestAppPolicyLetsTheWorkerOnlyHoldVolumes(t *testing.T) {
	t.Parallel()
	w := appWithVolumes(t, "data")
	_, retained := w.storage("retained", "Retain")
	_, theirs := w.storage("theirs", "Delete")
	claimedFrom := func(volume, namespace string) string {
		return strings.Replace(volume, "spec: {", "spec: {claimRef: {namespace: "+namespace+", name: absent}, ", 1)
	}
	w.install(claimedFrom(retained, "$NS"), claimedFrom(theirs, "$NS2"))

	w.awaitDenial("$NS-theirs", `{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}`, "claimed from apps.namespaces")
	w.awaitDenial("$NS-retained", `{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}`, "the one that it had")
	w.awaitDenial("$NS-retained", `{"metadata": {"annotations": {"undo.drydock.io/reclaim-policy": "Delete"}}}`, "the one that it had")
	for _, patch := range []string{
		`{"spec": {"claimRef": null}}`, `{"spec": {"claimRef": {"name": "mine"}}}`,
		`{"spec": {"capacity": {"storage": "2Gi"}}}`, `{"metadata": {"finalizers": null}}`, `{"metadata": {"labels": {"a": "b"}}}`,
		`{"metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": null}}}`,
	} {
		w.awaitDenial("$NS-data", patch, "only a volume's reclaim policy and its own marks")
	}
	w.app(0, "delete").has(api.AppHeld, "PersistentVolume/$NS-data")
}

func TestAppWorkerOutsideTheClusterSavesInTheAppsOwnNamespace(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.StartWorker(fmt.Sprintf("apps: {namespaces: [%s-0]}", b.Namespace))
	w := newAppWorld(b, 0, []string{"apps", "apps-cluster"})
	file := w.install(appConfigMap("settings"))
	w.app(3, "delete", "-f", file).says("may not create secrets", "apps-undo.yaml", "--undo-window 0s")
	w.Drydock("doctor").Expect(1, "may not create secrets")
	b.Permit(w.Namespace, "apps-undo")

	whole := w.file(appNamespace, appConfigMap("settings"))
	t.Log(w.Drydock("app", "preview", w.Namespace, "-f", whole).Expect(0, "CANNOT be undone", "--undo-window 0s").Stdout)
	w.app(3, "delete", "-f", whole, "--cascade").says("which is deleted too", "apps.undoNamespace")
	w.there("configmap/settings")

	deleted := w.app(0, "delete", "-f", file)
	require.Equal(t, w.Namespace, deleted.Report.Undo.Namespace)
	require.NotEmpty(t, w.kubectl("get", "secrets", "--selector", saved.Selector(deleted.ID).LabelSelector, "--output", "name"))
	w.app(0, "preview", "-f", whole, "--undo-window", "0s").has(api.AppKept, "Namespace/$NS")
}

func TestAppDeletionSavesWhatAppearsBetweenItsWaves(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	w.app(0, "record", "-f", w.install(appCRD(), appWidget("a"), appConfigMap("owner")))
	between := w.Hold(bed.After("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace})
	between.Reached()
	w.install(appObject("v1", "Secret", "late", w.ownedBy("v1", "ConfigMap", "owner", true)))
	w.home.KillWorkers()
	w.home.AddWorker()
	w.ended(id, api.OutcomeSucceeded)

	purge := w.Drydock("app", "purge", w.Namespace, "--operation", id, "--dry-run")
	purge.Expect(0, "Would remove 4 saved objects")
}
