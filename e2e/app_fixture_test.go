//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// appWorld is one app, with a namespace and an API group of its own. The app has the namespace's name. In manifests and
// arguments, $NS and $GROUP stand for those, and $NS2 for a second namespace.
type appWorld struct {
	*bed.Bed
	// home is the test bed that runs the worker, which several apps may share.
	home  *bed.Bed
	rules []string
	files int
}

// appCases runs cases in parallel on one worker, which gets only the given RBAC files of the chart.
func appCases(t *testing.T, cases map[string]func(*appWorld), rules ...string) {
	t.Parallel()
	b := bed.New(t)
	names := slices.Sorted(maps.Keys(cases))
	appStartWorker(b, len(names))
	for i, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := *b
			own.T = t
			cases[name](newAppWorld(&own, i, rules))
		})
	}
}

// appAlone returns an app with a worker of its own, whose configuration has the given extra settings.
func appAlone(b *bed.Bed, settings ...string) *appWorld {
	appStartWorker(b, 1, settings...)
	return newAppWorld(b, 0, []string{"apps", "apps-cluster"})
}

func appStartWorker(b *bed.Bed, apps int, settings ...string) {
	namespaces := []string{"kube-system", b.Namespace}
	for i := range apps {
		namespaces = append(namespaces, fmt.Sprintf("%s-%d", b.Namespace, i), fmt.Sprintf("%s-%d-b", b.Namespace, i))
	}
	undo, err := deploy.UndoRules()
	require.NoError(b.T, err)
	b.PermitRules(b.Namespace, undo)
	b.Setenv("DRYDOCK_NAMESPACE", b.Namespace)
	b.WriteFile("worker.yaml", fmt.Sprintf("apps: {namespaces: [%s], %s}", strings.Join(namespaces, ", "), strings.Join(settings, ", ")))
	b.AddWorker()
}

func newAppWorld(home *bed.Bed, number int, rules []string) *appWorld {
	own := *home
	own.Namespace = fmt.Sprintf("%s-%d", home.Namespace, number)
	own.Dir = filepath.Join(home.Dir, own.Namespace)
	w := &appWorld{Bed: &own, home: home, rules: rules}
	w.namespace("$NS")
	w.WriteFile("journal/log", "")
	return w
}

// namespace creates a namespace in which the worker may delete.
func (w *appWorld) namespace(name string) {
	w.CreateNamespace(w.expand(name))
	var all deploy.Rules
	for _, file := range w.rules {
		text, err := os.ReadFile(filepath.Join(bed.Root(w.T), "deploy/chart/rbac", file+".yaml"))
		require.NoError(w.T, err)
		var rules deploy.Rules
		require.NoError(w.T, yaml.UnmarshalStrict(text, &rules))
		all.Namespaced, all.Cluster = append(all.Namespaced, rules.Namespaced...), append(all.Cluster, rules.Cluster...)
	}
	w.home.PermitRules(w.expand(name), all)
}

func (w *appWorld) expand(text string) string {
	return strings.NewReplacer("$NS2", w.Namespace+"-b", "$NS", w.Namespace, "$GROUP", w.Namespace+".example.com").Replace(text)
}

func (w *appWorld) expandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = w.expand(text)
	}
	return expanded
}

func (w *appWorld) kubectl(args ...string) string {
	w.T.Helper()
	return w.Kubectl(w.expandAll(args)...)
}

// file writes manifests, and returns their path.
func (w *appWorld) file(documents ...string) string {
	w.files++
	return w.WriteFile(fmt.Sprintf("manifests-%d.yaml", w.files), w.expand(strings.Join(documents, "\n---\n"))+"\n")
}

// install applies manifests, which name their namespaces, and returns their path.
func (w *appWorld) install(documents ...string) string {
	w.T.Helper()
	path := w.file(documents...)
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.Start("kubectl", "patch", "--filename", path, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`).Wait()
		}
		// Cluster-scoped objects would outlast the test, so they are cleaned up explicitly.
		if slices.ContainsFunc(documents, func(document string) bool { return !strings.Contains(document, "metadata: {namespace:") }) {
			w.Start("kubectl", "delete", "--filename", path, "--wait=false").Wait()
		}
	})
	// Retry, because the API server rejects a custom resource until its CRD is served.
	w.Eventually(func() error {
		applied := w.Start("kubectl", "apply", "--validate=false", "--filename", path).Wait()
		return holds(applied.Status == 0, "kubectl applies it: "+applied.Stderr)
	})
	return path
}

// appResult is a command's result.
type appResult struct {
	api.Result[api.AppReport]
	w *appWorld
}

// app runs "drydock app VERB" on this app, and checks its exit status.
func (w *appWorld) app(status int, verb string, args ...string) appResult {
	w.T.Helper()
	return w.other(status, verb, w.Namespace, args...)
}

func (w *appWorld) other(status int, verb, app string, args ...string) appResult {
	w.T.Helper()
	output := w.Drydock(w.expandAll(append([]string{"app", verb, app, "--yes", "-o", "json"}, args...))...)
	return appResult{bed.Result[api.AppReport](output.Expect(status)), w}
}

// item returns the one object of a kind and a name, written as KIND/NAME.
func (r appResult) item(name string) api.AppItem {
	r.w.T.Helper()
	items := slices.DeleteFunc(slices.Clone(r.Report.Objects), func(item api.AppItem) bool { return item.Kind+"/"+item.Name != r.w.expand(name) })
	require.Len(r.w.T, items, 1, "%s in %+v", name, r.Report.Objects)
	return items[0]
}

func (r appResult) has(state api.AppState, names ...string) appResult {
	r.w.T.Helper()
	for _, name := range names {
		require.Equal(r.w.T, state, r.item(name).State, "%+v", r.item(name))
	}
	return r
}

func (r appResult) says(texts ...string) appResult {
	r.w.T.Helper()
	for _, text := range texts {
		require.Contains(r.w.T, r.Message, r.w.expand(text))
	}
	return r
}

// there checks that the objects exist and are not terminating.
func (w *appWorld) there(names ...string) {
	w.T.Helper()
	require.NotContains(w.T, w.kubectl(append([]string{"get", "--output", "json"}, names...)...), `"deletionTimestamp"`)
}

func (w *appWorld) gone(args ...string) {
	w.T.Helper()
	require.Empty(w.T, w.kubectl(append([]string{"get", "--ignore-not-found", "--output", "name"}, args...)...))
}

func (w *appWorld) uid(name string) string {
	return w.kubectl("get", name, "--output", "jsonpath={.metadata.uid}")
}

// ownedBy returns the owner reference to put in a dependent's metadata.
func (w *appWorld) ownedBy(apiVersion, kind, name string, controller bool) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: %t}]", apiVersion, kind, name, w.uid(kind+"/"+name), controller)
}

func (w *appWorld) release(name string) {
	w.kubectl("patch", name, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
}

func (w *appWorld) journal() string {
	text, err := os.ReadFile(filepath.Join(w.Dir, "journal/log"))
	require.NoError(w.T, err)
	return string(text)
}

func (w *appWorld) awaitFinalizer(names ...string) {
	w.kubectl(append([]string{"wait", "--for", "jsonpath={.metadata.finalizers[0]}=example.com/cleanup", "--timeout", "4m"}, names...)...)
}

// appTimeline records, by RESOURCE/NAME, the etcd revisions at which each object began terminating and disappeared.
// Revisions order all changes in a cluster, however late the watches deliver them.
type appTimeline struct {
	w           *appWorld
	mu          sync.Mutex
	asked, gone map[string]int64
}

// watch starts a timeline of the resources, written as RESOURCE.VERSION.GROUP. Pods are recorded under their "app"
// label.
func (w *appWorld) watch(resources ...string) *appTimeline {
	l := &appTimeline{w: w, asked: map[string]int64{}, gone: map[string]int64{}}
	client, err := metadata.NewForConfig(w.Kube.Config)
	require.NoError(w.T, err)
	for _, name := range w.expandAll(resources) {
		resource, _ := schema.ParseResourceArg(name)
		list, err := client.Resource(*resource).List(w.Ctx, metav1.ListOptions{Limit: 1})
		require.NoError(w.T, err)
		stream, err := client.Resource(*resource).Watch(w.T.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
		require.NoError(w.T, err)
		context.AfterFunc(w.T.Context(), stream.Stop)
		go func() {
			for event := range stream.ResultChan() {
				l.note(resource.Resource, event)
			}
		}()
	}
	return l
}

func (l *appTimeline) note(resource string, event watch.Event) {
	o, ok := event.Object.(*metav1.PartialObjectMetadata)
	if !ok || (o.Namespace != "" && o.Namespace != l.w.Namespace) {
		return
	}
	name := resource + "/" + o.Name
	if resource == "pods" {
		name = "pods/" + o.Labels["app"]
	}
	revision, _ := strconv.ParseInt(o.ResourceVersion, 10, 64) // etcd's are numbers
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.asked[name] == 0 && (o.DeletionTimestamp != nil || event.Type == watch.Deleted) {
		l.asked[name] = revision
	}
	if event.Type == watch.Deleted {
		l.gone[name] = revision
	}
}

// inOrder checks that every object of a step was gone before any object of the next step began terminating.
func (l *appTimeline) inOrder(steps ...string) {
	l.w.T.Helper()
	var previous []string
	for _, step := range l.w.expandAll(steps) {
		for _, name := range strings.Fields(step) {
			l.w.Eventually(func() error {
				l.mu.Lock()
				defer l.mu.Unlock()
				for _, earlier := range previous {
					require.True(l.w.T, l.asked[name] == 0 || l.gone[earlier] < l.asked[name], "%s was asked to go before %s was gone", name, earlier)
				}
				return holds(l.gone[name] > 0, name+" is gone")
			})
		}
		previous = strings.Fields(step)
	}
}

const (
	appCRDs        = "customresourcedefinitions.v1.apiextensions.k8s.io"
	appDeployments = "deployments.v1.apps"
	appWidgets     = "widgets.v1.$GROUP"
	appWidgetsPath = "/apis/$GROUP/v1/namespaces/$NS/widgets"
	appNamespace   = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}"
	appSchema      = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
)

// appObject returns the manifest of an object in $NS that has no body, with the given extra metadata.
func appObject(apiVersion, kind, name string, meta ...string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: $NS, %s}}", apiVersion, kind, strings.Join(append([]string{"name: " + name}, meta...), ", "))
}

func appConfigMap(name string, meta ...string) string {
	return appObject("v1", "ConfigMap", name, meta...)
}

func appWidget(name string, meta ...string) string {
	return appObject("$GROUP/v1", "Widget", name, meta...)
}

// appWith adds fields to an object.
func appWith(object, fields string) string {
	return strings.TrimSuffix(object, "}") + ", " + fields + "}"
}

func appElsewhere(object string) string {
	return strings.Replace(object, "namespace: $NS", "namespace: $NS2", 1)
}

// appCRD defines Widget. spec replaces its one version, v1.
func appCRD(spec ...string) string {
	if len(spec) == 0 {
		spec = []string{"versions: [{name: v1, served: true, storage: true, " + appSchema + "}]"}
	}
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$GROUP}, ` +
		`spec: {group: $GROUP, scope: Namespaced, names: {kind: Widget, plural: widgets}, ` + strings.Join(spec, ", ") + `}}`
}

var appOperatorProgram struct {
	sync.Once
	output []byte
	err    error
}

// pod is the template of a pod that runs testdata/operator under the service account of its name.
func (w *appWorld) pod(name string, args ...string) string {
	path := filepath.Join(bed.Root(w.T), "bin/e2e/operator")
	appOperatorProgram.Do(func() {
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", path, "./e2e/testdata/operator")
		build.Dir = bed.Root(w.T)
		appOperatorProgram.output, appOperatorProgram.err = build.CombinedOutput()
	})
	require.NoError(w.T, appOperatorProgram.err, "%s", appOperatorProgram.output)
	command := []string{"/bin/program", "-name=" + name}
	for _, arg := range args {
		command = append(command, strconv.Quote(arg))
	}
	return fmt.Sprintf(`{metadata: {labels: {app: %[1]s}}, spec: {serviceAccountName: %[1]s, terminationGracePeriodSeconds: 2, `+
		`volumes: [{name: journal, hostPath: {path: %[2]s}}, {name: tls, secret: {secretName: %[1]s, optional: true}}], `+
		`containers: [{name: main, image: %[3]q, command: [%[4]s], volumeMounts: [{name: journal, mountPath: /journal}, {name: tls, mountPath: /tls}]}]}}`,
		name, filepath.Join(w.Dir, "journal"), bed.Image(w.T, "program", path+"=/bin/program"), strings.Join(command, ", "))
}

// operator is a Deployment of testdata/operator, with a service account that may change Widgets.
func (w *appWorld) operator(name string, args ...string) string {
	const rbac = "rbac.authorization.k8s.io/v1"
	return strings.Join([]string{
		appObject("v1", "ServiceAccount", name),
		appWith(appObject(rbac, "Role", name), `rules: [{apiGroups: [$GROUP], resources: [widgets], verbs: [list, create, patch]}]`),
		appWith(appObject(rbac, "RoleBinding", name), fmt.Sprintf("roleRef: {kind: Role, name: %s}, subjects: [{kind: ServiceAccount, name: %[1]s}]", name)),
		appDeployment(name, w.pod(name, args...)),
	}, "\n---\n")
}

func appDeployment(name, pod string, meta ...string) string {
	return appWith(appObject("apps/v1", "Deployment", name, meta...), fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s}", name, pod))
}

// idle is the template of a pod that does nothing.
func (w *appWorld) idle(name string, spec ...string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {%s terminationGracePeriodSeconds: 1, containers: [{name: main, image: %q, command: [sleep, 1d]}]}}`,
		name, strings.Join(append(spec, ""), ", "), bed.Image(w.T, "busybox"))
}

// backend returns an operator that serves webhooks, with its Service and certificate. config returns the clientConfig
// for one of its paths.
func (w *appWorld) backend(name string, args ...string) (manifests string, config func(path string) string) {
	chain, key, err := cert.GenerateSelfSignedCertKey(name+"."+w.Namespace+".svc", nil, nil)
	require.NoError(w.T, err)
	encode := base64.StdEncoding.EncodeToString
	return strings.Join([]string{
			appWith(appObject("v1", "Secret", name), fmt.Sprintf("data: {tls.crt: %s, tls.key: %s}", encode(chain), encode(key))),
			appWith(appObject("v1", "Service", name), fmt.Sprintf("spec: {selector: {app: %s}, ports: [{port: 443, targetPort: 8443}]}", name)),
			w.operator(name, append(args, "-serve")...),
		}, "\n---\n"), func(path string) string {
			return fmt.Sprintf("clientConfig: {caBundle: %s, service: {namespace: $NS, name: %s, path: %s}}", encode(chain), name, path)
		}
}

// appWebhook returns a webhook configuration that intercepts every change to the ConfigMaps and Widgets in $NS, and
// rejects the change if its backend is down.
func appWebhook(config string) string {
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: admit.$GROUP, ` + config +
		`, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, ` +
		`rules: [{apiGroups: ["", $GROUP], apiVersions: ["*"], resources: [configmaps, widgets], operations: [UPDATE, DELETE]}]}]}`
}

// ended waits for an operation's result, and checks its outcome.
func (w *appWorld) ended(id string, outcome api.Outcome) appResult {
	w.T.Helper()
	result, err := api.As[api.AppReport](w.AwaitEnd(id))
	require.NoError(w.T, err)
	require.Equal(w.T, outcome, result.Outcome, result.String())
	return appResult{result, w}
}
