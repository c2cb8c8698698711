package registry

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/api"
)

// running is a registry with one ready pod, whose surroundings a test may break before they are stored.
type running struct {
	pod    *corev1.PodSpec
	config string
	node   corev1.NodeSpec
	// rejection is why the API server rejects the registry's pod, and stuck is why a newer pod does not start.
	rejection, stuck string
}

const soundConfig = "{version: 0.1, storage: {filesystem: {}}}"

func runningRegistry(t *testing.T, change func(*running)) *Kind {
	t.Helper()
	var r running
	k := shape{pod: onNFS, nodes: []string{"a"}}.kind(t)
	client := k.Env.Cluster.Interface.(*fake.Clientset)
	set, err := client.AppsV1().StatefulSets("ns").Get(t.Context(), "registry", metav1.GetOptions{})
	require.NoError(t, err)
	pod, err := client.CoreV1().Pods("ns").Get(t.Context(), "registry-a", metav1.GetOptions{})
	require.NoError(t, err)
	r.pod, r.config = &set.Spec.Template.Spec, soundConfig
	set.Spec.Template.Labels = pod.Labels
	registry := &r.pod.Containers[0]
	registry.Args = []string{"serve", "/config/config.yml"}
	registry.VolumeMounts = append(registry.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: "/config"})
	r.pod.Volumes = append(r.pod.Volumes, corev1.Volume{Name: "config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "registry"}},
	}})
	change(&r)

	if r.stuck != "" {
		newer := pod.DeepCopy()
		newer.Name, set.Status.Replicas, set.Status.UpdatedReplicas = "newer", 2, 1
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: r.stuck}}
		newer.Status.ContainerStatuses = []corev1.ContainerStatus{{State: waiting}}
		require.NoError(t, client.Tracker().Add(newer))
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	_, err = client.CoreV1().Pods("ns").Update(t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(t, err)
	_, err = client.AppsV1().StatefulSets("ns").Update(t.Context(), set, metav1.UpdateOptions{})
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: r.node}
		_, err = client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	meta := metav1.ObjectMeta{Namespace: "ns", Name: "registry"}
	require.NoError(t, client.Tracker().Add(&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"config.yml": r.config}}))
	require.NoError(t, client.Tracker().Add(&corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: set.Spec.Template.Labels, Ports: []corev1.ServicePort{{NodePort: 31999}}},
	}))
	client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		own := action.(clienttesting.CreateAction).GetObject().(*corev1.Pod).Name != ""
		return own && r.rejection != "", nil, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(r.rejection))
	})
	return k
}

func TestARegistryThatWouldNotComeBackIsNotStopped(t *testing.T) {
	secret := corev1.Volume{Name: "login", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "login"}}}
	for want, change := range map[string]func(*running){
		"by Service registry": func(r *running) { r.pod.Containers[0].Image = "127.0.0.1:31999/library/registry:2.8.3" },
		"its container prepare": func(r *running) {
			r.pod.InitContainers = []corev1.Container{{Name: "prepare", Image: "registry.ns.svc/sh"}}
		},
		"version: 0.1":           func(r *running) { r.config = "{storage: {filesystem: {}}}" },
		"0 storage drivers":      func(r *running) { r.config = "{version: 0.1}" },
		"log.level":              func(r *running) { r.config = "{version: 0.1, log: {level: loud}, storage: {filesystem: {}}}" },
		"not a YAML mapping":     func(r *running) { r.config = "{" },
		"Secret ns/login":        func(r *running) { r.pod.Volumes = append(r.pod.Volumes, secret) },
		"cordoned":               func(r *running) { r.node.Unschedulable = true },
		"violates PodSecurity":   func(r *running) { r.rejection = "violates PodSecurity" },
		"Back-off pulling image": func(r *running) { r.stuck = "Back-off pulling image" },
	} {
		t.Run(want, func(t *testing.T) {
			_, err := runningRegistry(t, change).Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo", Stop: true})
			require.ErrorContains(t, err, want)
			require.Equal(t, api.CauseRefused, api.CauseOf(err))
		})
	}
}

func TestARegistryThatMayComeBackIsStoppedAndWaitedFor(t *testing.T) {
	k := runningRegistry(t, func(r *running) { r.rejection = "ValidatingAdmissionPolicy 'only-controllers' denied request" })
	plan, err := k.Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo", Stop: true})
	require.NoError(t, err)
	require.Len(t, plan.Stopped, 1)
}
