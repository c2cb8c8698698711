package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
)

func TestOnlyAnSELinuxLabelWithCategoriesHasALevel(t *testing.T) {
	for label, level := range map[string]string{
		"system_u:system_r:container_t:s0:c12,c345\x00":             "s0:c12,c345",
		"system_u:system_r:spc_t:s0\x00":                            "",
		"unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023\x00": "",
		"cri-containerd.apparmor.d (enforce)\n":                     "",
	} {
		require.Equal(t, level, levelIn(label), label)
	}
}

func TestGateReportsTheLevelThatTheRuntimeChose(t *testing.T) {
	d := cluster()
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "images"}}
	_, err := d.Cluster.CoreV1().Pods("ns").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "registry", UID: "uid"},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "data"}}}},
			Volumes:    []corev1.Volume{{Name: "data", VolumeSource: claim}},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.NoError(t, d.Close(t.Context(), closed))
	require.NoError(t, (&Follower{
		Client: d.Cluster, Namespace: "ns", Name: d.ObjectName(), PodUID: "uid", SELinuxLevel: "s0:c1,c2",
	}).acknowledge(t.Context(), closed.Epoch))
	require.NoError(t, d.Close(t.Context(), closed), "a repeated drain keeps what was reported")

	level, err := d.StoreLevel(t.Context(), store.Location{Claim: "images"})

	require.NoError(t, err)
	require.Equal(t, "s0:c1,c2", level)
}
