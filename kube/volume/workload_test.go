package volume_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Backups in S3 have no PVC, and the worker may not list the pods of other namespaces.
func TestAPVCWithoutANameHasNoWritersToLookFor(t *testing.T) {
	client := fake.NewClientset()
	unnamed := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}
	executor := &corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: unnamed}}}

	level, err := volume.WorkloadLevel(t.Context(), &kube.Cluster{Interface: client}, "db", executor)

	require.NoError(t, err)
	require.Empty(t, level)
	require.Empty(t, client.Actions())
}
