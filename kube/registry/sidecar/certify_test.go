package sidecar

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

var closed = Admission{Epoch: 10, Mode: Exclusive, Node: "a", Operation: "gc"}

// closedOn returns a registry whose admission is closed. The edit function changes its only pod first.
func closedOn(t *testing.T, edit func(*corev1.Pod)) Deployment {
	t.Helper()
	live := gated(t)
	pod := &corev1.Pod{ObjectMeta: *live.Spec.Template.ObjectMeta.DeepCopy(), Spec: *live.Spec.Template.Spec.DeepCopy()}
	pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName = "ns", "p", "uid", "a"
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{
		{Name: "own", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
	}
	edit(pod)
	d := cluster(live, pod, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	require.NoError(t, d.Close(t.Context(), closed))
	return d
}

func TestCertifiesOnlyThisPodsAcknowledgementOfThisEpoch(t *testing.T) {
	d := closedOn(t, func(*corev1.Pod) {})
	acknowledge := func(pod string, epoch int64) error {
		f := Follower{Client: d.Cluster, Namespace: "ns", Name: d.ObjectName(), PodUID: pod}
		require.NoError(t, f.acknowledge(t.Context(), epoch))
		return d.Certify(t.Context(), location, closed, "", false)
	}
	assert.True(t, kube.IsWaiting(acknowledge("uid", 8)))
	assert.True(t, kube.IsWaiting(acknowledge("its-namesake", 10)))
	require.NoError(t, d.Certify(t.Context(), location, closed, "", true), "after the grant a gated pod need not have answered")
	assert.NoError(t, acknowledge("uid", 10))
}

func TestRefusesAPodThatCouldWritePastTheGate(t *testing.T) {
	arg := func(arg string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { gateOf(&p.Spec).Args = append(gateOf(&p.Spec).Args, arg) }
	}
	env := func(name, value string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { setEnv(&p.Spec, "registry", name, &corev1.EnvVar{Name: name, Value: value}) }
	}
	for want, edit := range map[string]func(*corev1.Pod){
		"without a gate; if it is the registry": func(p *corev1.Pod) { p.Spec.InitContainers = nil },
		"not on loopback":                       env(envAddr, ":5081"),
		"descriptor cache":                      env(envCache, "inmemory"),
		"pull-through cache":                    env("REGISTRY_PROXY_REMOTEURL", "https://example.test"),
		"does not forward to the registry":      arg("--upstream=http://127.0.0.1:1"),
		"does not guard":                        arg("--root=/var/lib/registry/other"),
		`follows "drydock-other"`:               arg("--admission=drydock-other"),
		"keeps its images in directory /old":    func(p *corev1.Pod) { p.Spec.Containers[0].VolumeMounts[0].SubPath = "old" },
		"container backup of pod ns/p": func(p *corev1.Pod) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "backup", VolumeMounts: []corev1.VolumeMount{{Name: "data"}}})
		},
	} {
		t.Run(want, func(t *testing.T) {
			d := closedOn(t, edit)
			for _, running := range []bool{false, true} {
				err := d.Certify(t.Context(), location, closed, "", running)
				require.ErrorContains(t, err, want)
				assert.Equal(t, api.CauseRefused, api.CauseOf(err))
			}
		})
	}
}

func TestWaitsForAWriterThatWillEnd(t *testing.T) {
	for want, edit := range map[string]func(*corev1.Pod){
		"init container own": func(p *corev1.Pod) { p.Status.InitContainerStatuses = nil },
		"has not ended yet":  func(p *corev1.Pod) { p.Spec.InitContainers, p.DeletionTimestamp = nil, new(metav1.Now()) },
	} {
		err := closedOn(t, edit).Certify(t.Context(), location, closed, "", true)
		require.ErrorContains(t, err, want)
		assert.True(t, kube.IsWaiting(err))
	}
}

func TestObjectsToAnAdmissionThatWasDeleted(t *testing.T) {
	d := closedOn(t, func(*corev1.Pod) {})
	require.NoError(t, d.Cluster.CoreV1().ConfigMaps("ns").Delete(t.Context(), d.ObjectName(), metav1.DeleteOptions{}))
	assert.ErrorContains(t, d.Certify(t.Context(), location, closed, "", true), "changed or deleted")
}
