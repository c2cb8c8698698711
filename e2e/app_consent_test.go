//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/app"
	kubeapp "github.com/drydock-ops/drydock/kube/app"
)

func TestAppDeletionSparesWhatIsNotItsOwn(t *testing.T) {
	appCases(t, map[string]func(*appWorld){
		"others' instances of a CRD need --cascade":        appOthersInstancesNeedCascade,
		"an instance that is newer than the plan stops it": appNewInstanceStopsThePlan,
		"marked objects keep their namespace":              appMarkedObjectsKeepTheirNamespace,
		"others' dependents and neighbours need --cascade": appOthersDependentsNeedCascade,
		"the last look sees what came after the survey":    appLastLookSeesNewcomers,
		"some namespaces are off limits":                   appSomeNamespacesAreOffLimits,
	}, "apps", "apps-cluster")
}

func appOthersInstancesNeedCascade(w *appWorld) {
	w.namespace("$NS2")
	file := w.install(appCRD(), appWidget("own"), appConfigMap("settings"))
	theirs := w.install(appElsewhere(appWidget("recorded")), appElsewhere(appConfigMap("theirs")))
	w.install(appWidget("a", "labels: {app_id: billing}"), appElsewhere(appWidget("b", "labels: {app_id: billing}")), appWidget("stray"))
	w.other(0, "record", "$NS2", "-f", theirs, "-f", w.file(appElsewhere(appWidget("never-applied"))))

	w.Drydock("app", "preview", w.Namespace, "-f", file).Expect(0,
		w.expand("Instances of widgets.$GROUP: 1 of this app, 2 of app billing, 1 of app $NS2, 1 of no app"), "--cascade")
	refusal := w.app(3, "delete", "-f", file).says("2 of app billing, 1 of app $NS2, 1 of no app", "--cascade")
	require.Equal(w.T, "billing", refusal.item("Widget/b").App)
	w.there("configmap/settings", "widgets.$GROUP/own", "widgets.$GROUP/stray", "crd/widgets.$GROUP")

	require.Equal(w.T, api.AppRemoved{Objects: 7, Rows: 2}, w.app(0, "delete", "-f", file, "--cascade").Report.Removed)
	w.gone("configmap/settings", "crd/widgets.$GROUP")
	require.Len(w.T, w.other(0, "reconcile", "$NS2").has(api.AppPresent, "ConfigMap/theirs").Report.Objects, 1)
}

func appNewInstanceStopsThePlan(w *appWorld) {
	file := w.install(appCRD(), appWidget("own"), appConfigMap("settings"))
	w.install(appWidget("known", "labels: {app_id: billing}"))
	plan := w.app(0, "preview", "-f", file)
	w.install(appWidget("new", "labels: {app_id: billing}"))
	w.app(3, "delete", "--plan", plan.ID, "--cascade").says("Widget.$GROUP $NS/new (app billing) has appeared")
	w.there("configmap/settings", "widgets.$GROUP/own", "widgets.$GROUP/known", "widgets.$GROUP/new")

	w.other(2, "delete", "billing", "--plan", plan.ID).says("is for app $NS")
	w.app(2, "delete", "--plan", "no-such-plan").says("there is no plan")
	w.kubectl("delete", "widgets.$GROUP/new")
	w.app(3, "delete", "--plan", plan.ID).says("--cascade")
	w.app(0, "delete", "--plan", plan.ID, "--cascade").has(api.AppDeleted, "Widget/known", "CustomResourceDefinition/widgets.$GROUP")
}

// The worker cannot be paused between a wave's check and its deletes, so this test calls the code in between directly.
func appLastLookSeesNewcomers(w *appWorld) {
	plan := w.app(0, "preview", "-f", w.install(appNamespace, appCRD(), appWidget("own")))
	crd, namespace := app.Entry{AppItem: plan.item("CustomResourceDefinition/widgets.$GROUP")}, app.Entry{AppItem: plan.item("Namespace/$NS")}
	client, err := kubeapp.Connect(w.Ctx, w.Kube, "app_id")
	require.NoError(w.T, err)
	surveyed, err := client.Survey(w.Ctx, []api.AppRef{crd.AppRef, namespace.AppRef}, true)
	require.NoError(w.T, err)
	w.install(appWidget("new"), appConfigMap("new"))
	for holder, want := range map[*app.Entry][]string{&crd: {"Widget.$GROUP $NS/new"}, &namespace: {"ConfigMap $NS/new", "Widget.$GROUP $NS/new"}} {
		names, err := client.Newcomers(w.Ctx, []*app.Entry{holder}, surveyed)
		require.NoError(w.T, err)
		require.Equal(w.T, w.expandAll(want), names)
	}
}

func appMarkedObjectsKeepTheirNamespace(w *appWorld) {
	file := w.install(appNamespace, appConfigMap("settings"), appConfigMap("helm", "annotations: {helm.sh/resource-policy: keep}"),
		appConfigMap("kapp", "annotations: {kapp.k14s.io/delete-strategy: orphan}"))
	w.install(appConfigMap("argo", `annotations: {argocd.argoproj.io/sync-options: "Validate=false, Delete=false"}`), appConfigMap("stray"))
	w.Drydock("app", "preview", w.Namespace, "-f", file).Expect(0, "marked helm.sh/resource-policy: keep", "marked kapp.k14s.io/delete-strategy: orphan",
		w.expand("kept      Namespace $NS: it holds ConfigMap $NS/argo, which is kept"))
	w.app(0, "delete", "-f", file, "--cascade").has(api.AppKept, "Namespace/$NS", "ConfigMap/helm", "ConfigMap/kapp", "ConfigMap/argo")
	w.gone("configmap/settings")
	w.there("namespace/$NS", "configmap/helm", "configmap/kapp", "configmap/argo", "configmap/stray")
}

func appOthersDependentsNeedCascade(w *appWorld) {
	file := w.install(appConfigMap("issuer"), appConfigMap("second"))
	w.install(appObject("v1", "Secret", "certificate", "labels: {app_id: billing}", w.ownedBy("v1", "ConfigMap", "issuer", true)), appConfigMap("neighbour"))
	w.install(appConfigMap("grandchild", w.ownedBy("v1", "Secret", "certificate", false)))

	refusal := w.app(3, "delete", "-f", file).says("1 of app billing, 1 of no app")
	require.Equal(w.T, w.expand("owned by ConfigMap $NS/issuer"), refusal.item("Secret/certificate").Reason)
	w.there("configmap/issuer", "configmap/second", "secret/certificate", "configmap/grandchild")
	w.app(0, "delete", "-f", file, "--cascade")
	w.gone("configmap/issuer", "secret/certificate", "configmap/grandchild")

	namespace := w.file(appNamespace)
	require.Equal(w.T, w.expand("in namespace $NS"), w.app(3, "delete", "-f", namespace).says("(1 of no app)").item("ConfigMap/neighbour").Reason)
	w.there("namespace/$NS", "configmap/neighbour")
}

// The configuration lists only the first two namespaces, although the worker has permission to delete in the third.
func appSomeNamespacesAreOffLimits(w *appWorld) {
	w.namespace("$NS-unlisted")
	own := w.install(appConfigMap("settings"))
	for _, namespace := range []string{"kube-system", w.home.Namespace, "$NS-unlisted"} {
		w.app(3, "delete", "-f", own, "-f", w.file("{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS}}"), "-n", namespace, "--cascade").
			says("may not delete in namespace " + namespace)
	}
	w.app(3, "delete", "-f", w.file("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-unlisted}}"), "--cascade").says("may not delete in namespace $NS-unlisted")

	crd := w.install(appCRD(), "{apiVersion: $GROUP/v1, kind: Widget, metadata: {namespace: $NS-unlisted, name: far}}")
	w.app(3, "delete", "-f", w.file(appCRD()), "--cascade").says("$NS-unlisted/far would be deleted")
	w.there("--filename", crd, "--filename", own, "--namespace=")
}

func TestAppDeletionChecksAgainBeforeEachWave(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t), "label: example.com/app")
	file := w.install(appCRD(), appWidget("own"), appConfigMap("again"), appConfigMap("settings"))
	w.app(0, "record", "-f", file)
	hold := w.Hold(bed.After("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace, Cascade: true})
	hold.Reached()
	w.kubectl("delete", "configmap/again")
	w.install(appConfigMap("again"), appWidget("late", "labels: {example.com/app: billing}"))
	hold.Release()

	result := w.ended(id, api.OutcomeFailed).says("stopped before wave 3", "Widget.$GROUP $NS/late (app billing) is not in the plan")
	result.has(api.AppDeleted, "Widget/own", "ConfigMap/settings").has(api.AppReplaced, "ConfigMap/again").has(api.AppLeft, "CustomResourceDefinition/widgets.$GROUP")
	w.there("configmap/again", "widgets.$GROUP/late", "crd/widgets.$GROUP")
	require.Len(t, w.app(0, "reconcile").has(api.AppPresent, "ConfigMap/again", "CustomResourceDefinition/widgets.$GROUP").Report.Objects, 2)
}
