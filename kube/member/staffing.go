package member

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// Staffing counts how many members the database of these pods should have.
func Staffing(ctx context.Context, c *kube.Cluster, pods []corev1.Pod) (member.Staffing, error) {
	wanted, counted := member.Staffing{Declared: true}, map[string]bool{}
	for _, pod := range pods {
		owner := metav1.GetControllerOf(&pod)
		switch {
		case owner != nil && owner.Kind == "Job", pod.Status.Phase == corev1.PodSucceeded && owner == nil:
			// A Job that sets the database up often has its labels, and is no member.
		case owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "StatefulSet":
			wanted.Declared = false
			// The controller of a deleted pod may have made its successor already.
			if pod.DeletionTimestamp == nil {
				wanted.Pods++
			}
		case !counted[owner.Name]:
			counted[owner.Name] = true
			set, err := c.AppsV1().StatefulSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				continue
			}
			if err != nil {
				return wanted, kube.Found(err, "StatefulSet", owner.Name)
			}
			wanted.Pods += int(*set.Spec.Replicas)
		}
	}
	return wanted, nil
}
