package stop

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/kube"
)

var (
	app    = Workload{Kind: Deployment, Name: "app"}
	db     = Workload{Kind: StatefulSet, Name: "db"}
	backup = Workload{Kind: CronJob, Name: "backup"}
)

// world is a fake cluster. It produces orders of events that cannot be forced on a real one.
type world struct {
	Stop
	t      *testing.T
	client *fake.Clientset
	// lag is how many more probes still see the policy's previous state. objection is the error for a probe that the
	// policy lets through.
	lag       int
	loaded    bool
	objection error
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: "shop", UID: types.UID("uid-" + name)}
}

func writerPod(name, ownerKind, owner string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		NodeName: "node", RestartPolicy: corev1.RestartPolicyAlways,
		Containers: []corev1.Container{{Name: "main", VolumeMounts: []corev1.VolumeMount{{Name: "data"}}}},
		Volumes: []corev1.Volume{
			{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
		},
	}}
	if owner != "" {
		pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "7d9"}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: owner, UID: types.UID("uid-" + owner), Controller: new(true)}}
	}
	return pod
}

func newWorld(t *testing.T, more ...runtime.Object) *world {
	t.Helper()
	w := &world{t: t, client: fake.NewSimpleClientset(append(more,
		&appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(3))}},
		&appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(0))}},
		&batchv1.CronJob{ObjectMeta: named("backup")},
		&corev1.PersistentVolumeClaim{ObjectMeta: named("data")},
	)...)}
	// Add fails if the test has brought its own node.
	_ = w.client.Tracker().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
	w.client.PrependReactor("create", "*", w.dryRun)
	cluster := &kube.Cluster{Interface: w.client}
	set, err := Survey(t.Context(), cluster, "shop", []Workload{app, db, backup}, []string{"data"})
	require.NoError(t, err)
	w.Stop = Stop{Cluster: cluster, Set: set, Scope: kube.Scope{ID: "op", Target: "t", Namespace: "shop"}, Epoch: 10, RestoreEpoch: 11}
	return w
}

func (w *world) dryRun(action clienttesting.Action) (bool, runtime.Object, error) {
	create, _ := action.(clienttesting.CreateActionImpl)
	dry := len(create.CreateOptions.DryRun) > 0
	if !dry || action.GetResource().Resource != "pods" {
		return dry, create.Object, nil
	}
	if w.lag--; w.lag < 0 {
		w.loaded = w.hasPolicy()
	}
	if w.loaded {
		return true, nil, forbidden(fmt.Sprintf("ValidatingAdmissionPolicy '%s' denied request", PolicyName(w.Scope)))
	}
	return true, create.Object, w.objection
}

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(why))
}

func (w *world) hasPolicy() bool {
	policy, _ := w.policy()
	kind := corev1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")
	kind.Group = "admissionregistration.k8s.io"
	_, err := w.client.Tracker().Get(kind, "", policy.Name)
	return err == nil
}

// closed records the workloads' states, stops the workloads, and returns what it recorded.
func (w *world) closed() json.RawMessage {
	w.t.Helper()
	admission, err := w.Admission(w.t.Context())
	require.NoError(w.t, err)
	require.NoError(w.t, w.Close(w.t.Context()))
	return admission
}

func (w *world) requireStates(appReplicas, dbReplicas int32, suspended bool) {
	w.t.Helper()
	states, err := w.States(w.t.Context())
	require.NoError(w.t, err)
	require.Equal(w.t, []State{
		{Workload: app, Replicas: appReplicas}, {Workload: db, Replicas: dbReplicas}, {Workload: backup, Suspended: suspended},
	}, states)
}

func (w *world) requireClear() {
	w.t.Helper()
	require.False(w.t, w.hasPolicy(), "the policy is left")
	configs, err := w.client.CoreV1().ConfigMaps("shop").List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	require.Empty(w.t, configs.Items)
	pods, err := w.pods(w.t.Context())
	require.NoError(w.t, err)
	for _, pod := range pods.Items {
		require.Empty(w.t, pod.Finalizers, pod.Name)
	}
}

func (w *world) count(verb, resource string) (n int) {
	for _, action := range w.client.Actions() {
		if action.Matches(verb, resource) {
			n++
		}
	}
	return n
}
