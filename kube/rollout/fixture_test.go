package rollout

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/kube"
)

const (
	serving    = "{phase: Running, conditions: [{type: Ready, status: 'True'}]}"
	cannotPull = "{phase: Pending, initContainerStatuses: [{name: hook, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]}"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// world is a StatefulSet with one pod, and a fake of its controller. Like the real controller, the fake replaces an
// outdated pod only if that pod is ready. Each revision is named after its image.
type world struct {
	Workload
	t      *testing.T
	client *fake.Clientset
	// statuses maps each image to the status that a pod with that image reaches.
	statuses map[string]string
	created  int
}

var (
	setsResource = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	podsResource = corev1.SchemeGroupVersion.WithResource("pods")
)

func newWorld(t *testing.T, old, changed string) *world {
	t.Helper()
	client := fake.NewClientset(parse[appsv1.StatefulSet](t, `{metadata: {namespace: ns, name: db}, spec: {replicas: 1,
		selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{image: old}]}}}}`))
	w := &world{
		Workload: Workload{Cluster: &kube.Cluster{Interface: client}, Kind: StatefulSet, Namespace: "ns", Name: "db"},
		t:        t, client: client, statuses: map[string]string{"old": old, "new": changed, "third": serving},
	}
	client.PrependReactor("get", "statefulsets", func(clienttesting.Action) (bool, runtime.Object, error) {
		w.reconcile()
		return false, nil, nil
	})
	return w
}

func (w *world) set() *appsv1.StatefulSet {
	set, err := w.client.Tracker().Get(setsResource, "ns", "db")
	require.NoError(w.t, err)
	return set.(*appsv1.StatefulSet)
}

// pod returns the StatefulSet's only pod, or nil if it does not exist.
func (w *world) pod() *corev1.Pod {
	object, _ := w.client.Tracker().Get(podsResource, "ns", "db-0")
	pod, _ := object.(*corev1.Pod)
	return pod
}

func (w *world) reconcile() {
	set, pod := w.set(), w.pod()
	image := set.Spec.Template.Spec.Containers[0].Image
	if pod != nil && Ready(pod) && pod.Spec.Containers[0].Image != image {
		require.NoError(w.t, w.client.Tracker().Delete(podsResource, "ns", pod.Name))
		pod = nil
	}
	if pod == nil {
		w.created++
		pod = parse[corev1.Pod](w.t, fmt.Sprintf(`{metadata: {namespace: ns, name: db-0, labels: {app: db, controller-revision-hash: %s},
			ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}, status: %s}`, image, w.statuses[image]))
		pod.UID, pod.Spec = types.UID(fmt.Sprint(w.created)), set.Spec.Template.Spec
		require.NoError(w.t, w.client.Tracker().Add(pod))
	}
	set.Status = appsv1.StatefulSetStatus{Replicas: 1, UpdateRevision: image}
	if pod.Spec.Containers[0].Image == image {
		set.Status.UpdatedReplicas = 1
	}
	if Ready(pod) {
		set.Status.ReadyReplicas = 1
	}
	// Skip updates that change nothing: each one wakes the watcher, which reads the StatefulSet and reconciles again.
	if !assert.ObjectsAreEqual(set, w.set()) {
		require.NoError(w.t, w.client.Tracker().Update(setsResource, set, "ns"))
	}
}

// begin starts the change to the image "new".
func (w *world) begin() *Change {
	template := w.set().Spec.Template
	template.Spec.Containers[0].Image = "new"
	change, err := w.Begin(w.t.Context(), &template)
	require.NoError(w.t, err)
	return change
}

func (w *world) setImage(image string) {
	set := w.set()
	set.Spec.Template.Spec.Containers[0].Image = image
	require.NoError(w.t, w.client.Tracker().Update(setsResource, set, "ns"))
}

func (w *world) requireServing(image string) {
	w.t.Helper()
	require.Equal(w.t, image, w.set().Spec.Template.Spec.Containers[0].Image)
	require.Equal(w.t, image, w.pod().Spec.Containers[0].Image)
	require.True(w.t, Ready(w.pod()))
}
