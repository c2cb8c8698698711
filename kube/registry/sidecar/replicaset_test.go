package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBareReplicaSetIsReadAndIsToldHowToGetADeployment(t *testing.T) {
	d := bare(t)
	set := &appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
	refusal := func() error {
		_, err := cluster(set).OrReplicaSet(t.Context()).PlanGate(t.Context(), Gate{Image: gateImage})
		return err
	}

	live, err := cluster(set).OrReplicaSet(t.Context()).Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, location, live.Store)
	require.False(t, cluster(set, d).OrReplicaSet(t.Context()).ReplicaSet, "a Deployment of that name comes first")

	require.ErrorContains(t, refusal(), "kubectl label --overwrite replicaset -n ns registry app=registry && kubectl get")
	set.Labels = d.Spec.Selector.MatchLabels
	require.ErrorContains(t, refusal(), "restarts nothing:\n  kubectl get replicaset -n ns registry")

	set.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	require.ErrorContains(t, refusal(), "not on a PersistentVolumeClaim")

	set.OwnerReferences = []metav1.OwnerReference{{Kind: "Rollout", Name: "registry", Controller: new(true)}}
	require.ErrorContains(t, refusal(), "Deployment ns/registry does not exist")
}
