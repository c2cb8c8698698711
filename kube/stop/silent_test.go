package stop

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestJobStopsNothingWhileAWriterIsOnASilentNode(t *testing.T) {
	w := newWorld(t, writerPod("db-0", "StatefulSet", "db"), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}},
		},
	})
	_, err := w.Admission(t.Context())
	requireRefused(t, err, "pod shop/db-0 may still write, and its node node has stopped reporting")
}
