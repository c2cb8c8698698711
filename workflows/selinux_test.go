package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestExecutorDoesNotRelabelTheWorkloadsVolume(t *testing.T) {
	options := &corev1.SELinuxOptions{Type: "spc_t", Level: "s0:c1,c2"}
	for name, set := range map[string]func(*corev1.PodSpec){
		"on the pod": func(spec *corev1.PodSpec) { spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: options} },
		"on the container": func(spec *corev1.PodSpec) {
			spec.Containers[0].SecurityContext = &corev1.SecurityContext{SELinuxOptions: options}
		},
	} {
		for _, readOnly := range []bool{false, true} {
			w := newWorld(t)
			w.readOnly = readOnly
			workload := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "workload"}, Spec: mountingTheClaim(false)}
			set(&workload.Spec)
			require.NoError(t, w.Tracker().Add(workload))
			w.advance("op", 1)
			require.NoError(t, w.Tracker().Delete(pods, namespace, "workload"), "the drain may stop the workload")

			require.NoError(t, w.shared.Submit(t.Context(), "op"))

			submitted, err := w.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			executor := submitted.Items[0].Spec.Template.Spec
			require.Equal(t, &corev1.SELinuxOptions{Level: "s0:c1,c2"}, executor.SecurityContext.SELinuxOptions, name)
			require.Equal(t, readOnly, executor.Volumes[0].PersistentVolumeClaim.ReadOnly)
		}
	}
}
