//go:build e2e && faults

package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// helm runs a command on the release "web", whose chart has these templates and the CRD of Widgets.
func (w *appWorld) helm(status int, verb string, templates []string, args ...string) {
	w.T.Helper()
	w.WriteFile("chart/crds/widgets.yaml", w.expand(appCRD()))
	w.WriteFile("chart/templates/all.yaml", w.expand(strings.Join(templates, "\n---\n")))
	chart := filepath.Dir(w.WriteFile("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"))
	w.Start("helm", append([]string{verb, "web", chart, "--namespace", w.Namespace}, args...)...).Wait().Expect(status)
}

func (w *appWorld) statefulSet(name string, meta ...string) string {
	return appWith(appObject("apps/v1", "StatefulSet", name, meta...), fmt.Sprintf(`spec: {selector: {matchLabels: {app: %s}}, template: %s, `+
		`volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]}`, name, w.idle(name)))
}

func TestAppHelmReleaseIsDeletedFromItsRecordThoughTheWorkerIsKilled(t *testing.T) {
	t.Parallel()
	const password = "helm-9c41-never-logged"
	w := appAlone(bed.New(t))
	t.Cleanup(func() { w.Start("kubectl", "delete", "crd", w.expand("widgets.$GROUP"), "--ignore-not-found").Wait() })
	release := []string{"--helm-release", "web", "-n", "$NS"}
	templates := []string{
		"apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: {{ .Values.password }}",
		w.statefulSet("db"), w.statefulSet("archive", "annotations: {helm.sh/resource-policy: keep}"), appWidget("main"),
		appConfigMap("farewell", "annotations: {helm.sh/hook: 'pre-delete,post-upgrade'}"),
	}
	w.helm(0, "install", append(templates, appConfigMap("dropped")), "--set", "password="+password)
	w.install(appWith(appObject("v1", "PersistentVolumeClaim", "data-db-backup"), "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"))
	w.kubectl("wait", "--for", "create", "persistentvolumeclaim/data-db-0", "persistentvolumeclaim/data-archive-0")

	w.app(3, "delete", "--helm-release", "wbe", "-n", "$NS").says("no record of a Helm release wbe")
	offered := w.app(0, "preview", release...).has(api.AppKept, "CustomResourceDefinition/widgets.$GROUP", "PersistentVolumeClaim/data-db-0", "StatefulSet/archive")
	require.Contains(t, offered.item("PersistentVolumeClaim/data-db-0").Reason, "--claims")
	require.False(t, offered.Report.NeedsCascade)

	// This upgrade creates one object and then fails, so the release has the objects of both revisions.
	w.helm(1, "upgrade", append(templates, appConfigMap("added"), appWith(appObject("v1", "Service", "invalid"), "spec: {}")), "--reuse-values")
	w.there("configmap/added", "configmap/dropped")
	w.app(3, "delete", "--plan", offered.ID).says("has changed since")

	plan := w.app(0, "preview", append(release, "--crds", "--claims")...)
	timeline := w.watch(appCRDs, "secrets.v1.", "persistentvolumeclaims.v1.")
	midway := w.home.Hold(bed.After("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace, Plan: plan.ID, NoHooks: true})
	midway.Reached()
	w.home.KillWorkers()
	midway.Release()
	w.Start("helm", "status", "web", "--namespace", w.Namespace).Wait().Expect(0)
	w.home.AddWorker()
	result := w.ended(id, api.OutcomeSucceeded).has(api.AppKept, "PersistentVolumeClaim/data-archive-0")

	require.Contains(t, fmt.Sprint(result.Report.Warnings), "the pre-delete hook ConfigMap farewell of Helm release")
	timeline.inOrder("secrets/login", "persistentvolumeclaims/data-db-0", "customresourcedefinitions/widgets.$GROUP", "secrets/sh.helm.release.v1.web.v1", "secrets/sh.helm.release.v1.web.v2")
	w.gone("statefulset/db", "configmap/added", "configmap/dropped", "configmap/farewell")
	w.there("statefulset/archive", "persistentvolumeclaim/data-archive-0", "persistentvolumeclaim/data-db-backup")
	w.Start("helm", "status", "web", "--namespace", w.Namespace).Wait().Expect(1, "not found")
	w.home.NeverRevealed(password)
	w.home.NeverRevealed(base64.StdEncoding.EncodeToString([]byte(password)))
}

func TestAppHelmReleaseInConfigMapsGoesWithItsOwnNamespace(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	t.Cleanup(func() { w.Start("kubectl", "delete", "crd", w.expand("widgets.$GROUP"), "--ignore-not-found").Wait() })
	w.Setenv("HELM_DRIVER", "configmap")
	w.helm(0, "install", []string{appNamespace, appConfigMap("settings")}, "--take-ownership")

	result := w.app(0, "delete", "--helm-release", "web", "-n", "$NS").has(api.AppDeleted, "Namespace/$NS", "ConfigMap/sh.helm.release.v1.web.v1")

	require.Equal(t, result.item("Namespace/$NS").Wave-1, result.item("ConfigMap/sh.helm.release.v1.web.v1").Wave)
	w.there("crd/widgets.$GROUP")
}
