package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func TestExecutorAvoidsANodeThatTakesNoPods(t *testing.T) {
	cluster := &kube.Cluster{Interface: fake.NewSimpleClientset(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "well"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cordoned"}, Spec: corev1.NodeSpec{Unschedulable: true}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "silent"}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}},
		}},
	)}
	for _, c := range []struct {
		nodes []string
		mode  sidecar.Mode
		node  string
	}{
		{[]string{"cordoned", "cordoned", "well"}, sidecar.Exclusive, "well"},
		{[]string{"silent", "deleted", "well", ""}, sidecar.Exclusive, "well"},
		{[]string{"cordoned"}, sidecar.Online, "cordoned"},
	} {
		var writers []corev1.Pod
		for _, node := range c.nodes {
			writers = append(writers, corev1.Pod{Spec: corev1.PodSpec{NodeName: node}})
		}
		mode, node, err := placeSchedulable(t.Context(), cluster, writers)
		require.NoError(t, err)
		assert.Equal(t, c.mode, mode, c.nodes)
		assert.Equal(t, c.node, node, c.nodes)
	}
}
