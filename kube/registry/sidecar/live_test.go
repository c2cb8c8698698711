package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAGateOnNFSDoesNotVouchForItsNamesakeInAnotherNamespace(t *testing.T) {
	live := bare(t)
	live.Spec.Template.Spec.InitContainers = nil
	live.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nas", Path: "/srv"}}
	a := plan(t, live)
	live.Spec.Template = *a.plan.Want
	pod := func(namespace string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "p"}, Spec: live.Spec.Template.Spec}
	}

	writers, err := cluster(live, pod("ns")).Writers(t.Context(), a.registry.Store, "")
	require.NoError(t, err)
	require.Len(t, writers, 1)
	_, err = cluster(live, pod("ns"), pod("staging")).Writers(t.Context(), a.registry.Store, "")
	require.ErrorContains(t, err, "pod staging/p mounts NFS directory nas:/srv/images read-write")
}
