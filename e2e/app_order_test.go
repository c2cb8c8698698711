//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestAppDeletionKeepsItsOrder(t *testing.T) {
	appCases(t, map[string]func(*appWorld){
		"an operator outlives its finalizers":                appOperatorOutlivesItsFinalizers,
		"controllers that recreate are stopped first":        appControllersAreStoppedFirst,
		"an admission webhook's backend outlives its calls":  appAdmissionBackendOutlivesItsCalls,
		"a conversion webhook's backend outlives its CRD":    appConversionBackendOutlivesItsCRD,
		"a webhook with no backend goes first":               appDeadWebhookGoesFirst,
		"claim, then volume, then provisioner":               appClaimThenVolumeThenProvisioner,
		"a namespace goes last, with the worker's own rules": appNamespaceGoesLast,
	}, "apps", "apps-cluster")
}

func appOperatorOutlivesItsFinalizers(w *appWorld) {
	// The operator comes first in the file, so kubectl delete would remove it too early.
	file := w.install(w.operator("operator", "-finalize="+appWidgetsPath), appCRD(), appConfigMap("settings"), appWidget("a"), appWidget("b"))
	w.awaitFinalizer("widgets.$GROUP/a", "widgets.$GROUP/b")
	timeline := w.watch(appWidgets, appCRDs, appDeployments, "pods.v1.", "configmaps.v1.", "serviceaccounts.v1.",
		"roles.v1.rbac.authorization.k8s.io", "rolebindings.v1.rbac.authorization.k8s.io")

	plan := w.app(0, "preview", "-f", file).has(api.AppPlanned, "Widget/a", "Deployment/operator")
	require.Equal(w.T, []api.AppFinalizer{{Name: "example.com/cleanup", LikelyOwner: w.expand("Deployment.apps $NS/operator")}}, plan.item("Widget/a").Finalizers)
	w.there("widgets.$GROUP/a", "deployment/operator")

	result := w.app(0, "delete", "--plan", plan.ID)
	require.Equal(w.T, map[api.AppState]int{api.AppDeleted: 10}, result.Report.Counts)
	timeline.inOrder("widgets/a widgets/b", "configmaps/settings", "deployments/operator pods/operator",
		"customresourcedefinitions/widgets.$GROUP", "serviceaccounts/operator roles/operator rolebindings/operator")
	require.Contains(w.T, w.journal(), "operator cleaned a")
}

// Each of the three controllers can be recognized by only one kind of evidence.
func appControllersAreStoppedFirst(w *appWorld) {
	recreate := func(manager, name, rest string) []string {
		return []string{"-name=" + manager, "-recreate=" + appWidgetsPath,
			fmt.Sprintf(`-object={"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": %q%s}`, name, rest)}
	}
	file := w.install(appCRD(),
		w.operator("by-label", recreate("kubectl", "labelled", `, "labels": {"app.kubernetes.io/managed-by": "by-label"}}`)...),
		w.operator("by-fields", recreate("by-fields", "written", `}, "spec": {"size": 1}`)...),
		w.operator("by-owner", recreate("kubectl", "owned",
			`, "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "by-owner", "uid": "OWNER", "controller": true}]}`)...))
	w.WriteFile("journal/owner", w.uid("deployment/by-owner"))
	w.Eventually(func() error { return holds(strings.Count(w.journal(), " made") == 3, "each has made its Widget") })
	timeline := w.watch(appWidgets, appCRDs, "pods.v1.")
	made := w.file(appWidget("labelled"), appWidget("written"))

	plan := w.app(0, "preview", "-f", file, "-f", made)
	for _, name := range []string{"by-label", "by-fields", "by-owner"} {
		require.Equal(w.T, 1, plan.item("Deployment/"+name).Wave, name)
	}
	w.app(0, "delete", "--plan", plan.ID).has(api.AppDeleted, "Widget/labelled", "Widget/written", "Widget/owned")
	timeline.inOrder("pods/by-label pods/by-fields pods/by-owner", "widgets/labelled widgets/written", "customresourcedefinitions/widgets.$GROUP")
}

func (w *appWorld) awaitAdmission() {
	w.Eventually(func() error {
		w.Start("kubectl", "delete", "configmap/settings", "--namespace", w.Namespace, "--dry-run=server").Wait()
		return holds(strings.Contains(w.journal(), "admitted DELETE settings"), "the webhook is called")
	})
}

func appAdmissionBackendOutlivesItsCalls(w *appWorld) {
	backend, config := w.backend("hook")
	file := w.install(backend, appCRD(), appConfigMap("settings"), appWidget("a"))
	w.ReadyPods("app=hook", 1)
	// The backend's installer registered this webhook, so no manifest names it.
	w.install(appWebhook(config("/admit")))
	w.awaitAdmission()
	timeline := w.watch(appWidgets, "configmaps.v1.", "pods.v1.", "services.v1.", "secrets.v1.", "validatingwebhookconfigurations.v1.admissionregistration.k8s.io")

	refusal := w.app(3, "delete", "-f", file).says("--cascade")
	require.Equal(w.T, w.expand("calls Service $NS/hook"), refusal.item("ValidatingWebhookConfiguration/$NS").Reason)
	w.app(0, "delete", "-f", file, "--cascade")
	timeline.inOrder("widgets/a", "configmaps/settings", "validatingwebhookconfigurations/$NS", "pods/hook", "services/hook secrets/hook")
	require.Contains(w.T, w.journal(), "admitted DELETE a")
}

// The backend also recreates an instance, so it can be stopped neither before nor after that is deleted.
func appConversionBackendOutlivesItsCRD(w *appWorld) {
	backend, config := w.backend("hook", "-recreate="+appWidgetsPath,
		`-object={"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "made", "labels": {"app_id": "$NS"}}, "spec": {"size": 1}}`)
	crd := func(stored string) string {
		return appCRD(fmt.Sprintf("versions: [{name: v1, served: true, storage: %t, %s}, {name: v2, served: true, storage: %t, %[2]s}]", stored == "v1", appSchema, stored == "v2"),
			"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], "+config("/convert")+"}}")
	}
	file := w.install(backend, crd("v1"))
	w.ReadyPods("app=hook", 1)
	w.kubectl("wait", "--for", "jsonpath={.endpoints[0].conditions.ready}=true", "endpointslices", "--all", "--timeout", "4m")
	instance := w.install(appWidget("a"))
	w.Eventually(func() error {
		return holds(w.Start("kubectl", "get", w.expand("widgets.v2.$GROUP"), "a", "made", "--namespace", w.Namespace).Wait().Status == 0, "both can be converted")
	})
	// After this, even the storage version cannot be read without the conversion webhook.
	w.install(crd("v2"))
	timeline := w.watch(appCRDs, "pods.v1.", "services.v1.", "secrets.v1.")

	// A CRD that is kept still needs its conversion backend.
	w.app(0, "preview", "-f", w.file(backend)).has(api.AppKept, "Deployment/hook", "Service/hook", "Secret/hook", "RoleBinding/hook")
	w.app(0, "delete", "-f", file, "-f", instance).has(api.AppDeleted, "Widget/a", "Widget/made")
	timeline.inOrder("customresourcedefinitions/widgets.$GROUP", "pods/hook", "services/hook secrets/hook")
}

func appDeadWebhookGoesFirst(w *appWorld) {
	file := w.install(appConfigMap("settings"), appWith(appObject("v1", "Service", "hook"), "spec: {selector: {app: hook}, ports: [{port: 443}]}"),
		appWebhook("clientConfig: {service: {namespace: $NS, name: hook}}"))
	w.Eventually(func() error {
		attempt := w.Start("kubectl", "delete", "configmap/settings", "--namespace", w.Namespace, "--dry-run=server").Wait()
		return holds(strings.Contains(attempt.Stderr, "failed calling webhook"), "the webhook blocks deletions")
	})
	require.Equal(w.T, 1, w.app(0, "delete", "-f", file).item("ValidatingWebhookConfiguration/$NS").Wave)
	w.gone("configmap/settings", "service/hook", "validatingwebhookconfiguration/$NS")
}

// storage returns a PVC and its volume, as a provisioner would have created them.
func (w *appWorld) storage(name, reclaim string) (claim, volume string) {
	const size = "accessModes: [ReadWriteOnce], storageClassName: $NS"
	return appWith(appObject("v1", "PersistentVolumeClaim", name), "spec: {"+size+", volumeName: $NS-"+name+", resources: {requests: {storage: 1Gi}}}"),
		fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS-%s, annotations: {pv.kubernetes.io/provisioned-by: $GROUP/disk}}, `+
			`spec: {%s, capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: %s, hostPath: {path: %s}}}`, name, size, reclaim, w.Dir)
}

func (w *appWorld) provisioner() string {
	return strings.Join([]string{
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [persistentvolumes], verbs: [list, delete]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, ` +
			`subjects: [{kind: ServiceAccount, name: provisioner, namespace: $NS}]}`,
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: $GROUP/disk}`,
		w.operator("provisioner", "-provision=$GROUP/disk"),
	}, "\n---\n")
}

func appClaimThenVolumeThenProvisioner(w *appWorld) {
	data, dataVolume := w.storage("data", "Delete")
	archive, archiveVolume := w.storage("archive", "Retain")
	w.install(archiveVolume)
	file := w.install(w.provisioner(), dataVolume, data, archive,
		appDeployment("db", w.idle("db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")))
	w.kubectl("wait", "--for", "jsonpath={.status.phase}=Bound", "pvc/data", "pvc/archive", "--timeout", "4m")
	w.ReadyPods("app", 2)
	timeline := w.watch("pods.v1.", "persistentvolumeclaims.v1.", "persistentvolumes.v1.", "clusterrolebindings.v1.rbac.authorization.k8s.io")

	w.Drydock("app", "preview", w.Namespace, "-f", file, "--undo-window", "0s").Expect(0,
		w.expand("Volume $NS-data (1Gi, PVC $NS/data, reclaim policy Delete): its data is DESTROYED"),
		w.expand("Volume $NS-archive (1Gi, PVC $NS/archive, reclaim policy Retain): its data stays"))
	w.app(0, "delete", "-f", file, "--undo-window", "0s")
	timeline.inOrder("pods/db", "persistentvolumeclaims/data", "persistentvolumes/$NS-data", "pods/provisioner", "clusterrolebindings/$NS")
	require.Contains(w.T, w.journal(), w.expand("provisioner reclaimed $NS-data"))
	w.there("pv/$NS-archive")
}

func appNamespaceGoesLast(w *appWorld) {
	file := w.install(appNamespace, appConfigMap("settings"))
	w.install(appConfigMap("more", "labels: {app_id: $NS}"))
	timeline := w.watch("namespaces.v1.", "configmaps.v1.")
	w.app(0, "delete", "-f", file).has(api.AppDeleted, "Namespace/$NS", "ConfigMap/more")
	timeline.inOrder("configmaps/settings configmaps/more", "namespaces/$NS")
	w.app(0, "delete", "-f", file).has(api.AppSkipped, "Namespace/$NS", "ConfigMap/settings")
}

// The new pod is not in the approved plan, so only foreground deletion of its workload makes the wave wait for it.
func TestAppDeletionWaitsForAPodThatIsNewerThanTheGrant(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	w.app(0, "record", "-f", w.install(appObject("v1", "ServiceAccount", "web"), appDeployment("web", w.idle("web", "serviceAccountName: web"))))
	w.ReadyPods("app=web", 1)
	hold := w.Hold(bed.Before("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace})
	hold.Reached()
	w.kubectl("delete", "pods", "--selector", "app=web")
	w.ReadyPods("app=web", 1)
	timeline := w.watch("pods.v1.", "serviceaccounts.v1.")
	hold.Release()

	w.ended(id, api.OutcomeSucceeded)
	timeline.inOrder("pods/web", "serviceaccounts/web")
}
