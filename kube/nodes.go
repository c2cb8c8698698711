package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// CheckReporting refuses if one of these writers is on a node that has stopped reporting. Such a pod can neither be
// paused nor be proved to have stopped, so pausing the other writers would only cause an outage.
func (c *Cluster) CheckReporting(ctx context.Context, writers ...corev1.Pod) error {
	for _, pod := range writers {
		if pod.Spec.NodeName == "" {
			continue
		}
		since, err := c.SilentSince(ctx, pod.Spec.NodeName)
		if err != nil {
			return err
		}
		if !since.IsZero() {
			return api.Refused(`pod %s/%s may still write, and its node %s has stopped reporting; try again when the node is Ready, `+
				`or make sure that it is powered off and run "kubectl delete pod --namespace %[1]s %[2]s --force"`,
				pod.Namespace, pod.Name, pod.Spec.NodeName)
		}
	}
	return nil
}

// OnSchedulableNodes returns those of the pods that a new pod could be placed beside, because their node is neither
// cordoned nor known to be unready.
func (c *Cluster) OnSchedulableNodes(ctx context.Context, pods []corev1.Pod) (found []corev1.Pod, err error) {
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		node, err := c.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, Found(err, "node", pod.Spec.NodeName)
		case schedulable(node):
			found = append(found, pod)
		}
	}
	return found, nil
}

func schedulable(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return false
		}
	}
	return !node.Spec.Unschedulable
}
