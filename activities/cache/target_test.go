package cache

import (
	"encoding/json"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

var config = Config{Namespace: "ci", Selector: "app=builder", Mount: "/cache"}

// world runs the real activities and ledger against a fake cluster that has one node with one builder pod.
type world struct {
	*testing.T
	*activities.Activities
	node    *corev1.Node
	builder *corev1.Pod
}

func newWorld(t *testing.T) *world {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	w := &world{T: t, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "first"}}, builder: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: "builder", UID: "first", Labels: map[string]string{"app": "builder"},
			Annotations: map[string]string{"drydock.io/claims": "true"},
		},
		Spec: corev1.PodSpec{
			NodeName: "node",
			Volumes:  []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}}},
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{
				{Name: "data", MountPath: "/cache", SubPath: "go"}, {Name: "data", MountPath: "/npm", SubPath: "npm"},
			}}},
		},
	}}
	env := activities.Env{Cluster: &kube.Cluster{}, Ledger: l, Image: "image"}
	npm := config
	npm.Mount = "/npm"
	w.Activities = &activities.Activities{Env: env, SearchAttributes: new(atomic.Bool), Kinds: map[string]activities.Kind{
		KindName: &Kind{Env: env, Targets: map[string]Config{"go": config, "npm": npm}}, NodeKindName: &NodeKind{Env: env},
	}}
	w.publish()
	return w
}

func (w *world) publish() { w.Cluster.Interface = fake.NewSimpleClientset(w.node, w.builder) }

func (w *world) take(id, kind string, request api.Request) error {
	encoded, err := json.Marshal(request)
	require.NoError(w, err)
	_, err = w.Open(w.Context(), activities.OpenInput{ID: id, Kind: kind, Workflow: request.Workflow(), Request: encoded})
	require.NoError(w, err)
	return w.Take(w.Context(), id)
}

// begin starts an operation and its child on the node, up to the point where both hold their locks.
func (w *world) begin(id string, request api.Request) error {
	if err := w.take(id, KindName, request); err != nil {
		return err
	}
	return w.take(id+"/node", NodeKindName, api.CacheNodeRequest{Target: request.TargetName(), Parent: id, Node: "node"})
}

// scan saves a finished scan of target "go" that lists the entry "a".
func (w *world) scan() {
	require.NoError(w, w.begin("scan", api.CacheScanRequest{Target: "go"}))
	require.NoError(w, ledger.Items[api.CacheEntry](w.Ledger, "scan/node").
		Put(w.Context(), ledger.Record[api.CacheEntry]{Name: "0", Value: api.CacheEntry{Name: "a"}}))
	for _, id := range []string{"scan/node", "scan"} {
		_, err := w.Restore(w.Context(), activities.EndInput{ID: id})
		require.NoError(w, err)
		_, err = w.Finish(w.Context(), api.Status{ID: id, Outcome: api.OutcomeSucceeded})
		require.NoError(w, err)
	}
}

var cleanOfScan = api.CacheCleanRequest{Target: "go", Scan: "scan", Entries: []string{"a"}}

func TestCleanIsRefusedIfItsSourceChanged(t *testing.T) {
	for message, change := range map[string]func(*world){
		"node node was replaced":          func(w *world) { w.node.UID = "second" },
		"builder ci/builder was replaced": func(w *world) { w.builder.UID = "second" },
		"is being deleted":                func(w *world) { w.builder.DeletionTimestamp = new(metav1.Now()) },
		"no longer a builder":             func(w *world) { w.builder.Labels = nil },
		"is now /other/go":                func(w *world) { w.builder.Spec.Volumes[0].HostPath.Path = "/other" },
		"has stopped reporting": func(w *world) {
			w.node.Status.Conditions = []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()},
			}
		},
	} {
		t.Run(message, func(t *testing.T) {
			w := newWorld(t)
			w.scan()
			change(w)
			w.publish()
			require.NoError(t, w.begin("clean", cleanOfScan))
			err := w.Drain(t.Context(), "clean/node")
			require.ErrorContains(t, err, message)
			require.Equal(t, api.CauseRefused, api.CauseOf(err))
		})
	}
}

func TestCleanTakesOnlyAFinishedScanOfItsTarget(t *testing.T) {
	w := newWorld(t)
	w.scan()
	require.NoError(t, w.begin("running", api.CacheScanRequest{Target: "go"}))
	for message, request := range map[string]api.CacheCleanRequest{
		"there is no scan absent":         {Target: "go", Scan: "absent", Entries: []string{"a"}},
		"was made for target go, not npm": {Target: "npm", Scan: "scan", Entries: []string{"a"}},
		"scan running is unfinished":      {Target: "go", Scan: "running", Entries: []string{"a"}},
		"is not a dry run":                {Target: "go", Plan: "scan"},
	} {
		require.ErrorContains(t, w.begin(message, request), message)
	}
}

func TestPartIsNotGrantedOnceItsParentIsCanceled(t *testing.T) {
	w := newWorld(t)
	w.scan()
	require.NoError(t, w.begin("clean", cleanOfScan))
	require.NoError(t, w.Drain(t.Context(), "clean/node"))
	require.NoError(t, w.Revoke(t.Context(), activities.EndInput{ID: "clean"}))
	require.Equal(t, api.CauseCanceled, api.CauseOf(w.Submit(t.Context(), "clean/node")))
}

func TestCleansOfOneVolumeExcludeEachOther(t *testing.T) {
	w := newWorld(t)
	rule := api.CacheRule{Free: "20%"}
	require.NoError(t, w.begin("first", api.CacheCleanRequest{Target: "go", CacheRule: rule}))
	require.NoError(t, w.begin("dry", api.CacheCleanRequest{Target: "go", CacheRule: rule, DryRun: true}))
	require.ErrorContains(t, w.begin("second", api.CacheCleanRequest{Target: "npm", CacheRule: rule}),
		"directory /data of node node is held by operation first/node")
}

func TestConfigNamesTheFieldThatIsWrong(t *testing.T) {
	require.NoError(t, config.Validate())
	for field, change := range map[string]func(*Config){
		"namespace": func(c *Config) { c.Namespace = "" }, "selector": func(c *Config) { c.Selector = " " },
		"mount":    func(c *Config) { c.Mount = "cache" },
		"parallel": func(c *Config) { c.Parallel = -1 }, "priorityClassName": func(c *Config) { c.PriorityClassName = "a b" },
	} {
		wrong := config
		change(&wrong)
		require.ErrorContains(t, wrong.Validate(), field)
	}
	for pattern, message := range map[string]string{"go-[": "not a valid pattern", "/cache/go-build": "direct child", "": "direct child"} {
		wrong := config
		wrong.Trim = []string{"go-*", pattern}
		require.ErrorContains(t, wrong.Validate(), message)
	}
}
