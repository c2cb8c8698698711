//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// Unless appsClusterWide is set, these are the only RBAC rules that the chart gives a worker without targets.
func TestAppDeletionWithTheChartsLeastRules(t *testing.T) {
	appCases(t, map[string]func(*appWorld){
		"a Job goes with its pods":                           appJobGoesWithItsPods,
		"an object that was made again is left alone":        appRemadeObjectIsLeftAlone,
		"a stuck finalizer is named and never stripped":      appStuckFinalizerIsNamed,
		"old versions are found, and lost kinds are missing": appOldVersionsAndLostKinds,
		"manifests in any form give the same plan":           appManifestsInAnyForm,
		"only the right inventory row goes":                  appOnlyTheRightRowGoes,
		"labels find an app":                                 appLabelsFindAnApp,
		"missing permissions refuse it":                      appMissingPermissionsRefuse,
		"a long list travels in chunks, without contents":    appLongListTravelsInChunks,
		"the Temporal CLI starts, queries and cancels it":    appTemporalCLI,
	}, "apps")
}

func appJobGoesWithItsPods(w *appWorld) {
	file := w.install(appWith(appObject("batch/v1", "Job", "work"), "spec: {parallelism: 2, template: "+w.idle("work", "restartPolicy: Never")+"}"))
	w.ReadyPods("app=work", 2)
	w.Drydock("app", "delete", w.Namespace, "-f", file).Expect(3, "Wave 1", "owned by Job.batch", "pass --yes")
	w.there("job/work")
	require.Equal(w.T, map[api.AppState]int{api.AppDeleted: 3}, w.app(0, "delete", "-f", file).Report.Counts)
	w.gone("jobs,pods")
}

func appRemadeObjectIsLeftAlone(w *appWorld) {
	file := w.install(appConfigMap("again"), appConfigMap("settings"))
	w.app(0, "record", "-f", file, "-f", w.file(appConfigMap("never-applied")))
	plan := w.app(0, "preview")
	w.kubectl("delete", "configmap/again")
	w.install(appConfigMap("again"))

	w.app(0, "delete", "--plan", plan.ID).has(api.AppReplaced, "ConfigMap/again").has(api.AppDeleted, "ConfigMap/settings").has(api.AppSkipped, "ConfigMap/never-applied")
	require.Equal(w.T, map[api.AppState]int{api.AppReplaced: 1}, w.app(0, "delete").Report.Counts)
	w.there("configmap/again")
}

func appStuckFinalizerIsNamed(w *appWorld) {
	file := w.install(appConfigMap("held"), appConfigMap("parent"), appObject("v1", "ServiceAccount", "last"))
	w.install(appConfigMap("child", "finalizers: [example.com/child]", w.ownedBy("v1", "ConfigMap", "parent", true)))
	w.kubectl("patch", "configmap/held", "--field-manager", "backup-operator", "--type", "merge", "--patch", `{"metadata":{"finalizers":["example.com/backup"]}}`)
	w.app(0, "record", "-f", file)

	w.app(1, "delete", "--timeout", "2s").says("ConfigMap $NS/held, held by finalizer example.com/backup (likely owner: backup-operator").
		has(api.AppStuck, "ConfigMap/held").has(api.AppDeleted, "ConfigMap/parent").has(api.AppLeft, "ServiceAccount/last")
	require.Equal(w.T, `["example.com/backup"]`, w.kubectl("get", "configmap/held", "--output", "jsonpath={.metadata.finalizers}"))

	// The child is not in the inventory and its owner is gone, so only the stored leftovers can lead to it.
	w.release("configmap/held")
	w.kubectl("wait", "configmap/child", "--for", "jsonpath={.metadata.deletionTimestamp}", "--timeout", "4m")
	w.app(1, "delete", "--timeout", "1s").says("ConfigMap $NS/child, held by finalizer example.com/child")
	w.there("serviceaccount/last")
	w.release("configmap/child")
	w.app(0, "delete").has(api.AppDeleted, "ServiceAccount/last")
	require.Empty(w.T, w.app(0, "reconcile").Report.Objects)
}

func appOldVersionsAndLostKinds(w *appWorld) {
	w.install(appCRD("versions: [{name: v1alpha1, served: false, storage: false, "+appSchema+"}, {name: v1, served: true, storage: true, "+appSchema+"}]"), appWidget("a"),
		appObject("policy/v1", "PodDisruptionBudget", "budget"), appWith(appObject("networking.k8s.io/v1", "Ingress", "way"), "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}"))
	old := w.file(appObject("$GROUP/v1alpha1", "Widget", "a"), appObject("policy/v1beta1", "PodDisruptionBudget", "budget"), appObject("extensions/v1beta1", "Ingress", "way"),
		"{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: lost}}", appObject("$GROUP/v1", "Gadget", "lost"))
	result := w.app(0, "delete", "-f", old).has(api.AppDeleted, "Widget/a", "PodDisruptionBudget/budget", "Ingress/way").has(api.AppMissing, "PodSecurityPolicy/lost", "Gadget/lost")
	require.Equal(w.T, "policy/v1", result.item("PodDisruptionBudget/budget").APIVersion)
	w.gone("widgets.$GROUP,poddisruptionbudgets,ingresses")

	// The worker has just seen this kind, so cached discovery would wrongly say that it still exists.
	w.app(0, "record", "-f", w.install(appWidget("b"), appConfigMap("settings")))
	w.kubectl("delete", "crd/widgets.$GROUP")
	require.Equal(w.T, 1, w.app(0, "reconcile").has(api.AppMissing, "Widget/b").has(api.AppPresent, "ConfigMap/settings").Report.Removed.Rows)
}

func appManifestsInAnyForm(w *appWorld) {
	const (
		a    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
		b    = `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "b"}}`
		both = "---\n# Source: a.yaml\n" + a + "---\n# empty\n---\n" + b + "\n"
	)
	clean := w.install(appConfigMap("a"), appObject("v1", "ServiceAccount", "b"))
	want := w.app(0, "preview", "-f", clean).has(api.AppPlanned, "ConfigMap/a", "ServiceAccount/b").Report
	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(both, "\n", "\r\n"))
	require.NoError(w.T, err)
	w.WriteFile("dir/a.yml", "\ufeff"+a)
	for _, form := range []string{
		w.WriteFile("windows.yaml", windows),
		filepath.Dir(w.WriteFile("dir/b.json", b)),
		w.WriteFile("list.json", w.kubectl("get", "configmap/a", "serviceaccount/b", "--output", "json")),
		"-",
	} {
		command := w.Command("drydock", "app", "preview", w.Namespace, "-n", w.Namespace, "-f", form, "-o", "json")
		command.Stdin = strings.NewReader(both)
		got := bed.Result[api.AppReport](bed.Launch(w.T, command).Wait().Expect(0)).Report
		require.Equal(w.T, want.Waves, got.Waves, form)
		require.Equal(w.T, want.Objects, got.Objects, form)
	}

	broken := w.WriteFile("broken.yaml", a+"---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: b\n")
	w.app(2, "delete", "-f", clean, "-f", broken).says(broken+":6:", "line 4 is indented with a tab")
	w.app(2, "delete", "-f", clean, "-f", w.file(appObject("v1", "configmap", "c"))).says("the kind is spelt ConfigMap")
	w.there("configmap/a", "serviceaccount/b")
}

func appOnlyTheRightRowGoes(w *appWorld) {
	w.namespace("$NS2")
	w.install(appCRD(), strings.ReplaceAll(appCRD(), "$GROUP", "other.$GROUP"))
	w.app(0, "record", "-f", w.install(appWidget("same"), appElsewhere(appWidget("same")), appObject("other.$GROUP/v1", "Widget", "same")))
	rows := func(result appResult) (rows []string) {
		for _, item := range result.Report.Objects {
			rows = append(rows, string(item.State)+" "+item.String())
		}
		return rows
	}

	require.Equal(w.T, api.AppRemoved{Objects: 1, Rows: 1}, w.app(0, "delete", "-f", w.file(appWidget("same"))).Report.Removed)
	require.ElementsMatch(w.T, w.expandAll([]string{"present Widget.$GROUP $NS2/same", "present Widget.other.$GROUP $NS/same"}), rows(w.app(0, "reconcile")))
	require.Equal(w.T, w.expandAll([]string{"deleted Widget.$GROUP $NS2/same"}), rows(w.app(0, "delete", "-n", "$NS2")))
	require.Equal(w.T, w.expandAll([]string{"present Widget.other.$GROUP $NS/same"}), rows(w.app(0, "reconcile")))
}

func appLabelsFindAnApp(w *appWorld) {
	w.install(appConfigMap("own", "labels: {app_id: $NS, kustomize.toolkit.fluxcd.io/name: shop}"), appConfigMap("tier", "labels: {tier: web}"),
		appConfigMap("theirs", "labels: {app_id: billing, tier: web}"), appConfigMap("stray"))
	result := w.app(0, "delete", "-n", "$NS").has(api.AppDeleted, "ConfigMap/own")
	require.Contains(w.T, fmt.Sprint(result.Report.Warnings), "Flux Kustomization shop it manages 1 of these objects and would recreate them")
	w.app(3, "delete", "-n", "$NS", "-l", "tier=web").says("1 of app billing")
	w.app(2, "delete", "-n", "$NS", "-l", "tier in (").says("the selector is malformed")
	w.app(0, "delete", "-n", "$NS", "-l", "tier=web,!app_id")
	w.gone("configmap/own", "configmap/tier")
	w.there("configmap/theirs", "configmap/stray")
}

func appMissingPermissionsRefuse(w *appWorld) {
	file := w.install(appCRD(), appConfigMap("settings"))
	w.app(3, "preview", "-f", file).says("may not delete customresourcedefinitions.apiextensions.k8s.io", "apps-cluster.yaml")
	w.app(3, "delete", "-f", file, "--cascade").says("may not list every kind cluster-wide")
	w.there("configmap/settings", "crd/widgets.$GROUP")
}

func appLongListTravelsInChunks(w *appWorld) {
	documents := []string{appWith(appObject("v1", "Secret", "key", "annotations: {note: hunter2}"), "stringData: {password: hunter2}")}
	w.install(documents...)
	for i := range api.MaxAppChunkObjects {
		documents = append(documents, appConfigMap(fmt.Sprint("never-applied-", i)))
	}
	result := w.app(0, "delete", "-f", w.file(documents...), "--all").has(api.AppDeleted, "Secret/key")
	require.Equal(w.T, map[api.AppState]int{api.AppDeleted: 1, api.AppSkipped: api.MaxAppChunkObjects}, result.Report.Counts)
	require.Len(w.T, result.Report.Objects, len(documents))
	w.NeverRevealed("hunter2")
}

func appTemporalCLI(w *appWorld) {
	w.install(appConfigMap("held", "finalizers: [example.com/hold]"), appConfigMap("quick"), appObject("v1", "ServiceAccount", "last"))
	temporal := func(args ...string) bed.Output {
		return w.Start("temporal", append([]string{"workflow"}, append(args, "--workflow-id", "by-hand")...)...).Wait()
	}
	temporal("start", "--type", "AppDelete", "--task-queue", "drydock", "--input", w.expand(`{"target": "$NS", "namespace": "$NS", "timeout": "1h", "objects": [
		{"apiVersion": "v1", "kind": "ConfigMap", "name": "held"}, {"apiVersion": "v1", "kind": "ConfigMap", "name": "quick"},
		{"apiVersion": "v1", "kind": "ServiceAccount", "name": "last"}]}`)).Expect(0)
	w.AwaitStatus("by-hand", func(s api.Status) bool { return strings.Contains(s.Waiting, "example.com/hold") })
	temporal("query", "--type", "status").Expect(0, `"step":"await"`)
	w.app(3, "reconcile").says("is held by operation by-hand")
	temporal("signal", "--name", "cancel").Expect(0)

	w.ended("by-hand", api.OutcomeCanceled).has(api.AppStuck, "ConfigMap/held").has(api.AppDeleted, "ConfigMap/quick").has(api.AppLeft, "ServiceAccount/last")
	w.there("serviceaccount/last")
	w.release("configmap/held")
}
