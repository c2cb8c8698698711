package volume

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/kube"
)

func TestOnlyTheExecutorsOfHoldsAreNoWriters(t *testing.T) {
	hold := kube.ExecutorContainer("drydock", ExecutorHold, "/data")
	for name, c := range map[string]struct {
		containers []corev1.Container
		writers    int
	}{
		"a hold":                    {[]corev1.Container{hold}, 0},
		"a release":                 {[]corev1.Container{kube.ExecutorContainer("drydock", ExecutorRelease, "/data")}, 0},
		"a collection":              {[]corev1.Container{kube.ExecutorContainer("drydock", "registry-gc", "/data")}, 1},
		"another program":           {[]corev1.Container{{Command: []string{"sh"}, Args: hold.Args}}, 1},
		"a container beside a hold": {[]corev1.Container{hold, {Name: "other"}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "x"}}
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
			for _, container := range c.containers {
				container.VolumeMounts = []corev1.VolumeMount{{Name: "v"}}
				pod.Spec.Containers = append(pod.Spec.Containers, container)
			}

			writers, err := PVC("ns", "data").Writers(t.Context(), &kube.Cluster{Interface: fake.NewSimpleClientset(pod)}, "job")

			require.NoError(t, err)
			require.Len(t, writers, c.writers)
		})
	}
}
