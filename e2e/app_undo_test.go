//go:build e2e && faults

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// undo runs "drydock app undo" on this app, and checks its exit status.
func (w *appWorld) undo(status int, args ...string) appResult {
	w.T.Helper()
	return w.app(status, "undo", args...)
}

func (w *appWorld) field(name, path string) string {
	w.T.Helper()
	return w.kubectl("get", name, "--output", "jsonpath={"+path+"}")
}

// hasSaved reports whether the worker has any Secret with saved objects of this app.
func (w *appWorld) hasSaved() bool {
	return strings.Contains(w.home.Kubectl("get", "secrets", "--output", "jsonpath={.items[*].metadata.annotations}"), `"`+w.Namespace+`"`)
}

// appBlock is a webhook configuration with no backend, which makes creating one resource in $NS fail until it is deleted.
func appBlock(group, resource string) string {
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS-block}, ` +
		`webhooks: [{name: block.$GROUP, clientConfig: {service: {namespace: $NS, name: absent}}, sideEffects: None, ` +
		`admissionReviewVersions: [v1], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, ` +
		`rules: [{apiGroups: ["` + group + `"], apiVersions: ["*"], resources: [` + resource + `], operations: [CREATE]}]}]}`
}

func (w *appWorld) job(name, command string, meta ...string) string {
	return appWith(appObject("batch/v1", "Job", name, meta...), fmt.Sprintf(`spec: {template: {spec: {restartPolicy: Never, `+
		`terminationGracePeriodSeconds: 1, containers: [{name: main, image: %q, command: [%s]}]}}}`, bed.Image(w.T, "busybox"), command))
}

func TestAppUndoBringsBackAWholeNamespaceThoughTheCLIAndTheWorkerAreKilled(t *testing.T) {
	t.Parallel()
	const password = "undo-5d1e-never-logged"
	w := appAlone(bed.New(t))
	backend, config := w.backend("admission")
	file := w.install(appNamespace, appCRD(), appWith(appWidget("main"), "spec: {size: 3}"), backend,
		appDeployment("web", w.idle("web")), w.job("done", `"true"`), w.job("running", "sleep, 1d"),
		w.job("hook", "sleep, 1d", "annotations: {helm.sh/hook: post-install}"),
		appWith(appObject("v1", "Service", "web"), "spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}"),
		appWith(appObject("v1", "ServiceAccount", "default"), "imagePullSecrets: [{name: pull}]"),
		appWith(appObject("v1", "Secret", "token", "annotations: {kubernetes.io/service-account.name: admission}"),
			"type: kubernetes.io/service-account-token"))
	w.install(appWith(appObject("v1", "Secret", "login", w.ownedBy("$GROUP/v1", "Widget", "main", true)), "stringData: {password: "+password+"}"))
	w.kubectl("set", "env", "deployment/web", "VERSION=2")
	w.kubectl("wait", "job/done", "--for", "condition=Complete", "--timeout", "4m")
	w.kubectl("wait", "deployment/admission", "--for", "condition=Available", "--timeout", "4m")
	webhook := w.install(appWebhook(config("/admit")))
	const addresses = ".spec.clusterIP}:{.spec.ports[0].nodePort"
	address, token, widget := w.field("service/web", addresses), w.field("secret/token", ".data.token"), w.uid("widget.$GROUP/main")
	w.app(0, "record", "-f", file, "-f", webhook)
	w.app(0, "delete", "--cascade")
	w.gone("namespace/$NS", "crd/widgets.$GROUP")

	w.Drydock("app", "undo", w.Namespace).Expect(3, "Wave 1: namespaces and custom resource definitions (2)", "pass --yes")
	w.undo(0, "--dry-run").has(api.AppPlanned, "Widget/main", "Job/running").has(api.AppSkipped, "Job/done", "Job/hook")
	w.gone("namespace/$NS")

	w.install(appBlock("$GROUP", "widgets"))
	killed := w.Start("drydock", "app", "undo", w.Namespace, "--yes", "--id", "first")
	w.Eventually(func() error {
		return holds(w.Start("kubectl", "get", "job/running", "--namespace", w.Namespace).Wait().Status == 0, "the workloads are being created")
	})
	killed.Kill()
	w.home.KillWorkers()
	w.home.AddWorker()
	require.Empty(t, w.field("secret/login", ".metadata.ownerReferences"))
	w.app(3, "delete", "-f", file, "--cascade").says("first")
	w.kubectl("delete", "validatingwebhookconfiguration/$NS-block")

	result := w.undo(0).has(api.AppRestored, "Widget/main", "ValidatingWebhookConfiguration/$NS").has(api.AppPresent, "Secret/login")

	require.Equal(t, "first", result.ID)
	require.Empty(t, result.Report.Warnings)
	require.NotEqual(t, widget, w.uid("widget.$GROUP/main"))
	require.Equal(t, w.uid("widget.$GROUP/main"), w.field("secret/login", ".metadata.ownerReferences[0].uid"))
	require.Equal(t, base64.StdEncoding.EncodeToString([]byte(password)), w.field("secret/login", ".data.password"))
	require.Equal(t, "3", w.field("widget.$GROUP/main", ".spec.size"))
	require.Equal(t, address, w.field("service/web", addresses))
	require.Equal(t, "pull", w.field("serviceaccount/default", ".imagePullSecrets[0].name"))
	w.kubectl("wait", "secret/token", "--for", "jsonpath={.data.token}", "--timeout", "4m")
	require.NotEqual(t, token, w.field("secret/token", ".data.token"))
	w.gone("job/done", "job/hook")
	w.ReadyPods("job-name=running", 1)
	require.NotContains(t, w.kubectl("get", "all,secrets,serviceaccounts", "--show-managed-fields", "--output", "json"), "drydock-undo")
	w.kubectl("rollout", "undo", "deployment/web")
	require.Empty(t, w.field("deployment/web", ".spec.template.spec.containers[0].env"))
	require.False(t, w.hasSaved())
	w.undo(3).says("no deletion that can be undone")
	w.undo(0, "--id", "first")
	w.home.NeverRevealed(password)
	w.home.NeverRevealed(base64.StdEncoding.EncodeToString([]byte(password)))

	// The inventory has the new UIDs.
	w.app(0, "delete", "--cascade").has(api.AppDeleted, "Widget/main", "Deployment/web", "Namespace/$NS")
}

func TestAppUndoIsCareful(t *testing.T) {
	appCases(t, map[string]func(*appWorld){
		"it overwrites nothing":                   appUndoOverwritesNothing,
		"it starts nothing on a new volume":       appUndoRefusesANewVolume,
		"it uses the caller's permissions":        appUndoUsesTheCallersPermissions,
		"it joins a stuck deletion and its retry": appUndoJoinsAttempts,
		"it stores no error that quotes a secret": appUndoStoresNoRejection,
	}, "apps", "apps-cluster")
}

func appUndoOverwritesNothing(w *appWorld) {
	settings := func(value string) string { return appWith(appConfigMap("settings"), "data: {value: "+value+"}") }
	service := func(name, spec string) string {
		return appWith(appObject("v1", "Service", name), "spec: {type: NodePort, "+spec+"}")
	}
	file := w.install(settings("old"), appConfigMap("other"), service("web", "ports: [{port: 80}]"))
	taken := w.field("service/web", ".spec.clusterIP")
	port := w.field("service/web", ".spec.ports[0].nodePort")
	w.app(0, "delete", "-f", file)
	w.install(settings("new"), service("squatter", "clusterIP: "+taken+", ports: [{port: 80, nodePort: "+port+"}]"))
	version := w.field("configmap/settings", ".metadata.resourceVersion")

	result := w.undo(0).has(api.AppReplaced, "ConfigMap/settings").has(api.AppRestored, "ConfigMap/other", "Service/web")

	require.Equal(w.T, version, w.field("configmap/settings", ".metadata.resourceVersion"))
	require.Contains(w.T, fmt.Sprint(result.Report.Warnings), "a new cluster IP and a new node port")
	require.True(w.T, w.hasSaved())
	w.kubectl("delete", "configmap/settings")
	w.undo(0).has(api.AppRestored, "ConfigMap/settings").has(api.AppPresent, "Service/web")
	require.Equal(w.T, "old", w.field("configmap/settings", ".data.value"))
	require.False(w.T, w.hasSaved())
}

// The volume is a static one with the policy Retain, whose object the deletion removes too.
func appUndoRefusesANewVolume(w *appWorld) {
	w.Claim("data")
	volume := w.field("persistentvolumeclaim/data", ".spec.volumeName")
	w.app(0, "delete", "-f", w.file(appObject("v1", "PersistentVolumeClaim", "data"),
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: "+volume+"}}", w.installed(appDeployment("web", w.idle("web")))))
	w.gone("persistentvolume/" + volume)
	w.Claim("data")

	w.undo(3).says("PVC $NS/data exists again", volume)

	w.gone("deployment/web")
	w.kubectl("delete", "persistentvolumeclaim/data")
	w.undo(0).has(api.AppRestored, "PersistentVolume/"+volume, "PersistentVolumeClaim/data", "Deployment/web")
	require.Equal(w.T, "Bound "+volume, w.field("persistentvolumeclaim/data", ".status.phase} {.spec.volumeName"))
}

func (w *appWorld) installed(document string) string {
	w.install(document)
	return document
}

// The viewer may read the saved objects, but may not create them.
func appUndoUsesTheCallersPermissions(w *appWorld) {
	w.app(0, "delete", "-f", w.install(appConfigMap("settings")))
	w.home.Kubectl("create", "role", "read-"+w.Namespace, "--verb=list", "--resource=secrets")
	w.home.Kubectl("create", "rolebinding", "read-"+w.Namespace, "--role=read-"+w.Namespace, "--serviceaccount="+w.Namespace+":default")
	w.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--serviceaccount=$NS:default")
	kubeconfig := w.WriteFile("viewer", w.kubectl("config", "view", "--raw", "--minify", "--flatten"))
	w.kubectl("--kubeconfig", kubeconfig, "config", "set-credentials", "viewer", "--token", w.kubectl("create", "token", "default"))
	w.kubectl("--kubeconfig", kubeconfig, "config", "set-context", "--current", "--user", "viewer")
	viewer := w.Command("drydock", "app", "undo", w.Namespace, "--yes")
	viewer.Env = append(viewer.Env, "KUBECONFIG="+kubeconfig)

	bed.Launch(w.T, viewer).Wait().Expect(3, "your kubeconfig may not create configmaps in namespace "+w.Namespace)

	w.gone("configmap/settings")
	w.undo(0).has(api.AppRestored, "ConfigMap/settings")
}

func appUndoJoinsAttempts(w *appWorld) {
	unrelated := w.app(0, "delete", "-f", w.install(appConfigMap("unrelated")))
	file := w.install(appConfigMap("first"), appConfigMap("held", "finalizers: [example.com/hold]"), appObject("v1", "ServiceAccount", "late"))
	w.app(1, "delete", "-f", file, "--timeout", "1s").has(api.AppDeleted, "ConfigMap/first")
	w.release("configmap/held")
	w.app(0, "delete", "-f", file).has(api.AppDeleted, "ServiceAccount/late")

	w.undo(0).has(api.AppRestored, "ConfigMap/first", "ConfigMap/held", "ServiceAccount/late")

	w.gone("configmap/unrelated")
	w.undo(0, "--operation", unrelated.ID).has(api.AppRestored, "ConfigMap/unrelated")
	w.release("configmap/held")
}

func appUndoStoresNoRejection(w *appWorld) {
	const password = "undo-77aa-never-logged"
	w.app(0, "delete", "-f", w.install(appWith(appConfigMap("login"), "data: {password: "+password+"}"), appDeployment("web", w.idle("web"))))
	const admission = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	w.install(`{kind: ValidatingAdmissionPolicy, `+admission+`, spec: {validations: [{expression: "false", `+
		`messageExpression: "'weak: ' + object.data.password"}], matchConstraints: {namespaceSelector: {matchLabels: `+
		`{kubernetes.io/metadata.name: $NS}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}}}`,
		`{kind: ValidatingAdmissionPolicyBinding, `+admission+`, spec: {policyName: $NS, validationActions: [Deny]}}`)
	accepted := func(want bool) {
		w.Eventually(func() error {
			probe := w.Start("kubectl", "create", "configmap", "probe", "--namespace", w.Namespace, "--dry-run=server").Wait()
			return holds((probe.Status == 0) == want, "the policy has changed: "+probe.Stderr)
		})
	}
	accepted(false)

	w.Drydock("app", "undo", w.Namespace, "--yes").Expect(1, "weak: "+password, "not every object is back", "purge stays stopped")

	w.gone("deployment/web")
	w.home.NeverRevealed(password)
	w.kubectl("delete", "validatingadmissionpolicybinding/$NS")
	accepted(true)
	w.undo(0).has(api.AppRestored, "ConfigMap/login", "Deployment/web")
}
