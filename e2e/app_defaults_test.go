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

func TestAppDeletionIsSafeByDefault(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*appWorld){
		"copies in two namespaces":     appCopiesNeedANamespace,
		"used by another workload":     appUsedObjectsAreKept,
		"used after the grant":         appNewUserStopsTheNextWave,
		"record in another namespace":  appRecordSaysWhereTheObjectsAre,
		"delete hooks":                 appDeleteHooksNeedConsent,
		"any resource policy":          appAnyResourcePolicyKeeps,
		"objects of older revisions":   appOlderRevisionsAreInThePlan,
		"the question and its prelude": appQuestionNamesTheVolumes,
	} {
		// Each case has a worker of its own, because a search by label reads all of a worker's namespaces.
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(appAlone(bed.New(t)))
		})
	}
}

const appLabel = "labels: {app_id: $NS}"

func appClaim(name string, meta ...string) string {
	return appWith(appObject("v1", "PersistentVolumeClaim", name, meta...),
		"spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Mi}}}")
}

// plainHelm is like helm, but the chart has no CRD.
func (w *appWorld) plainHelm(status int, verb string, templates ...string) {
	w.T.Helper()
	w.helm(status, verb, templates, "--skip-crds")
}

func (w *appWorld) deleteRelease(status int, args ...string) appResult {
	w.T.Helper()
	return w.app(status, "delete", append([]string{"--helm-release", "web", "-n", "$NS"}, args...)...)
}

func appCopiesNeedANamespace(w *appWorld) {
	w.namespace("$NS2")
	own := w.install(appConfigMap("settings", appLabel))
	w.install(appElsewhere(appConfigMap("settings", appLabel)),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, "+appLabel+"}}")
	w.app(3, "delete").says("2 namespaces ($NS; $NS2)", "-n NAMESPACE", "--all-namespaces")
	w.app(3, "delete", "-l", "app_id=$NS").says("--all-namespaces")
	w.app(2, "delete", "-l", "app_id!=billing", "-n", "$NS").says("only excludes")
	w.app(3, "delete", "-f", own, "-n", "$NS2").says("the manifests put all of their objects in $NS;")
	w.app(2, "delete", "--plan", w.app(0, "preview", "--all-namespaces").ID, "-n", "$NS2").says("cannot narrow a plan")

	w.app(0, "delete", "-n", "$NS")
	w.gone("configmap/settings")
	w.there("clusterrole/$NS", "configmap/settings", "--namespace", "$NS2")

	w.install(appConfigMap("settings", appLabel))
	w.app(0, "record")
	w.app(3, "delete").says("the inventory finds")
	require.Equal(w.T, 3, w.app(0, "delete", "--all-namespaces").Report.Removed.Objects)
}

func appUsedObjectsAreKept(w *appWorld) {
	w.namespace("$NS2")
	const volumes = "volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, secret: {secretName: key}}, " +
		"{name: c, configMap: {name: settings}}]"
	w.install(appClaim("data", appLabel), appObject("v1", "Secret", "key", appLabel), appConfigMap("settings", appLabel),
		appConfigMap("once", appLabel), appConfigMap("operated", appLabel), appConfigMap("database"),
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS, "+appLabel+"}, value: 1}")
	pod := func(name, spec string, meta ...string) string {
		return appWith(appObject("v1", "Pod", name, meta...), fmt.Sprintf(
			"spec: {restartPolicy: Never, containers: [{name: main, image: %q, command: [sleep, '0']}], %s}",
			bed.Image(w.T, "busybox"), spec))
	}
	w.install(appDeployment("billing", w.idle("billing", volumes), "labels: {app_id: billing}"),
		appElsewhere(appDeployment("far", w.idle("far", "priorityClassName: $NS", "nodeSelector: {absent: node}"))),
		pod("finished", "volumes: [{name: a, configMap: {name: once}}]"),
		pod("member", "nodeSelector: {absent: node}, volumes: [{name: a, configMap: {name: operated}}]",
			w.ownedBy("v1", "ConfigMap", "database", true)))
	w.kubectl("wait", "pod/finished", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "4m")

	result := w.app(0, "delete").has(api.AppDeleted, "ConfigMap/once")
	for object, user := range map[string]string{
		"PersistentVolumeClaim/data": "Deployment.apps $NS/billing", "Secret/key": "Deployment.apps $NS/billing",
		"ConfigMap/settings": "Deployment.apps $NS/billing", "ConfigMap/operated": "ConfigMap $NS/database",
		"PriorityClass/$NS": "Deployment.apps $NS2/far",
	} {
		require.Equal(w.T, w.expand("it is used by "+user+", which stays"), result.item(object).Reason)
		w.there(object)
	}
}

func appNewUserStopsTheNextWave(w *appWorld) {
	w.install(appClaim("data", appLabel), appConfigMap("settings", appLabel))
	hold := w.Hold(bed.After("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace})
	hold.Reached()
	w.install(appDeployment("billing", w.idle("billing", "volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]")))
	hold.Release()

	w.ended(id, api.OutcomeFailed).says("stopped before wave 2", "$NS/data is now used by Deployment.apps $NS/billing")
	w.there("persistentvolumeclaim/data")
}

// Helm's command line cannot store a record elsewhere, so the test moves it to where Flux would have put it.
func appRecordSaysWhereTheObjectsAre(w *appWorld) {
	const record = "secret/sh.helm.release.v1.web.v1"
	const flux = "labels: {helm.toolkit.fluxcd.io/name: front, helm.toolkit.fluxcd.io/namespace: $NS2}"
	w.namespace("$NS2")
	w.plainHelm(0, "install", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, "+flux+"}}")
	moved := w.kubectl("patch", record, "--dry-run=client", "--output", "json", "--type", "merge", "--patch",
		`{"metadata": {"uid": null, "resourceVersion": null}}`)
	w.install(strings.Replace(moved, w.expand(`"namespace": "$NS"`), `"namespace": "$NS2"`, 1), appElsewhere(appConfigMap("settings")))
	w.kubectl("delete", record)

	w.app(0, "delete", "--plan", w.app(0, "preview", "--helm-release", "web", "-n", "$NS2").ID)
	w.gone("configmap/settings")
	w.gone(record, "--namespace", "$NS2")
	w.there("configmap/settings", "--namespace", "$NS2")
}

func appDeleteHooksNeedConsent(w *appWorld) {
	w.plainHelm(0, "install", appClaim("data", appLabel), appConfigMap("backup", "annotations: {helm.sh/hook: pre-delete}"))
	const hook = "the pre-delete hook ConfigMap backup of Helm release $NS/web"
	w.deleteRelease(3).says(hook, "--no-hooks")
	w.app(3, "delete").says(hook)
	plan := w.app(0, "preview", "--helm-release", "web", "-n", "$NS")
	w.app(3, "delete", "--plan", plan.ID).says(hook)
	w.there("persistentvolumeclaim/data")

	w.app(0, "delete", "--plan", plan.ID, "--no-hooks").has(api.AppDeleted, "PersistentVolumeClaim/data")
}

func appAnyResourcePolicyKeeps(w *appWorld) {
	templates := []string{
		appConfigMap("retain", "annotations: {helm.sh/resource-policy: retain}"),
		appConfigMap("blank", "annotations: {helm.sh/resource-policy: ''}"), appConfigMap("plain"),
	}
	w.plainHelm(0, "install", templates...)
	w.Start("helm", "uninstall", "web", "--namespace", w.Namespace).Wait().Expect(0)
	w.there("configmap/retain", "configmap/blank")

	w.plainHelm(0, "install", templates...)
	w.deleteRelease(0).has(api.AppKept, "ConfigMap/retain", "ConfigMap/blank").has(api.AppDeleted, "ConfigMap/plain")
}

func appOlderRevisionsAreInThePlan(w *appWorld) {
	good := []string{appConfigMap("settings"), appConfigMap("remade")}
	w.plainHelm(0, "install", good...)
	w.plainHelm(1, "upgrade", append(good, appConfigMap("stray"), appConfigMap("reused"), appClaim("data"),
		appWith(appObject("v1", "Service", "invalid"), "spec: {}"))...)
	w.plainHelm(0, "upgrade", good...)
	w.there("configmap/stray", "persistentvolumeclaim/data")
	w.kubectl("delete", "configmap/reused", "configmap/remade")
	w.install(appConfigMap("reused"), appConfigMap("remade"))

	refusal := w.deleteRelease(3).says("1 of no app").has(api.AppPlanned, "ConfigMap/stray").has(api.AppKept, "PersistentVolumeClaim/data")
	require.Contains(w.T, refusal.item("ConfigMap/remade").Reason, "lacks the release's marks")
	require.Contains(w.T, refusal.item("PersistentVolumeClaim/data").Reason, "--claims")
	w.deleteRelease(0, "--claims", "--cascade")
	w.gone("configmap/stray", "persistentvolumeclaim/data")
	w.there("configmap/reused")
}

func appQuestionNamesTheVolumes(w *appWorld) {
	claim, volume := w.storage("data", "Delete")
	file := w.install(claim, volume)
	w.kubectl("wait", "--for", "jsonpath={.status.phase}=Bound", "pvc/data", "--timeout", "4m")
	// The program script gives the command a terminal.
	command := w.Command("script", "--quiet", "--return", "--command",
		strings.Join([]string{api.ShellWord(bed.Program(w.T)), "app delete", w.Namespace, "-f", api.ShellWord(file)}, " "), "/dev/null")
	command.Stdin = strings.NewReader("n\n")
	question := w.expand("Delete 2 objects, and after 7d DESTROY the data on volume $NS-data (1Gi, PVC $NS/data)")
	asked := bed.Launch(w.T, command).Wait().Expect(3, question)
	require.NotContains(w.T, asked.Stdout, "Job")

	other := w.install(appConfigMap("settings"))
	for _, verb := range []string{"record", "reconcile", "preview", "delete"} {
		steps := w.Drydock("app", verb, w.Namespace, "-f", other, "--yes").Expect(0).Stderr
		if verb != "preview" { // A command that only reads lists no steps.
			require.Contains(w.T, steps, "verify", verb)
		}
		require.NotRegexp(w.T, "Job|pod|paused", steps, verb)
	}
}
