// Package members is the Kubernetes side of retiring database members: the guard's finalizer, what a
// verdict needs to know of a pod, and the hook that keeps a member serving.
package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/kube"
)

const finalizerPrefix = "members.drydock.io/"

// Finalizer is what a target's guard keeps on its pods.
func Finalizer(target string) string { return finalizerPrefix + target }

func isGuards(finalizer string) bool { return strings.HasPrefix(finalizer, finalizerPrefix) }

// Guarded reports whether any target's guard holds the pod.
func Guarded(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Finalizers, isGuards) }

// Guard adds a target's finalizer to a pod.
func Guard(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, target string) error {
	return patchMetadata(ctx, c, pod, "finalizers", Finalizer(target))
}

// Release removes a target's finalizer from a pod, which ends its hook's wait.
func Release(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, target string) error {
	return patchMetadata(ctx, c, pod, "$deleteFromPrimitiveList/finalizers", Finalizer(target))
}

// patchMetadata touches no other finalizer, and by the UID no other pod of this name.
func patchMetadata(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, key, finalizer string) error {
	patch, err := json.Marshal(tree{"metadata": tree{"uid": pod.UID, key: []string{finalizer}}})
	if err != nil {
		return err
	}
	pods := c.CoreV1().Pods(pod.Namespace)
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsConflict(err) {
		if live, again := pods.Get(ctx, pod.Name, metav1.GetOptions{}); apierrors.IsNotFound(again) || (again == nil && live.UID != pod.UID) {
			return nil
		}
	}
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing the finalizers of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// ReleaseAll removes every finalizer of the guard from the pods of a namespace, and returns the names of
// those that had one. It needs to list and patch pods. A worker that still guards them adds its own again.
func ReleaseAll(ctx context.Context, c *kube.Cluster, namespace string) ([]string, error) {
	return ReleaseTarget(ctx, c, namespace, "")
}

// ReleaseTarget is ReleaseAll for one target's finalizer, or for all if the target is "".
func ReleaseTarget(ctx context.Context, c *kube.Cluster, namespace, target string) ([]string, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
	}
	released := []string{}
	var failures []error
	for _, pod := range pods.Items {
		for _, finalizer := range pod.Finalizers {
			if owner, ours := strings.CutPrefix(finalizer, finalizerPrefix); !ours || (target != "" && owner != target) {
				continue
			} else if err := Release(ctx, c, &pod, owner); err != nil {
				failures = append(failures, err)
			} else {
				released = append(released, pod.Name)
			}
		}
	}
	return slices.Compact(released), errors.Join(failures...)
}
