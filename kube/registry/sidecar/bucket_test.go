package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

func inBucket(t *testing.T, more ...corev1.EnvVar) *appsv1.Deployment {
	t.Helper()
	live := bare(t)
	c := &live.Spec.Template.Spec.Containers[0]
	c.Env = append(append(c.Env, corev1.EnvVar{Name: "REGISTRY_STORAGE", Value: "{s3: {bucket: b, regionendpoint: s3.test}}"}), more...)
	return live
}

// bucketCertifies certifies a gated registry in a bucket, whose one pod is changed first and has acknowledged nothing.
func bucketCertifies(t *testing.T, mode Mode, edit func(*corev1.PodSpec)) error {
	t.Helper()
	live := inBucket(t)
	a := plan(t, live)
	live.Spec.Template = *a.change.applied(a.bare)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}, Spec: *live.Spec.Template.Spec.DeepCopy()}
	edit(&pod.Spec)
	d, admission := cluster(live, pod), Admission{Epoch: 10, Mode: mode, Node: EveryNode, Operation: "gc"}
	require.NoError(t, d.Close(t.Context(), admission))
	require.Equal(t, mode == Online, admission.Admits("any"))
	return d.Certify(t.Context(), store.Location{Bucket: "b", Endpoint: "s3.test"}, admission, "", false)
}

func TestOnlyAnExclusiveCollectionOfABucketWaitsForItsGates(t *testing.T) {
	require.NoError(t, bucketCertifies(t, Online, func(*corev1.PodSpec) {}))
	require.True(t, kube.IsWaiting(bucketCertifies(t, Exclusive, func(*corev1.PodSpec) {})))
}

func TestRefusesAPodThatCouldWriteToTheBucketPastTheGate(t *testing.T) {
	for want, edit := range map[string]func(*corev1.PodSpec){
		"pod ns/p is configured to use s3://b without a gate": func(p *corev1.PodSpec) { p.InitContainers = nil },
		"does not guard the registry's store, s3://b at s3.test": func(p *corev1.PodSpec) {
			gateOf(p).Args = append(gateOf(p).Args, "--root=s3://b?regionendpoint=old.test")
		},
		"container collector of pod ns/p": func(p *corev1.PodSpec) {
			p.Containers = append(p.Containers, corev1.Container{Name: "collector", Env: p.Containers[0].Env})
		},
	} {
		require.ErrorContains(t, bucketCertifies(t, Online, edit), want)
	}
}

func TestABucketWithACacheInRedisGetsNoGate(t *testing.T) {
	_, err := cluster(inBucket(t, corev1.EnvVar{Name: envCache, Value: "redis"})).PlanGate(t.Context(), Gate{Image: gateImage})
	require.ErrorContains(t, err, "descriptor cache in Redis")
}
