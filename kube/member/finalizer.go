// Package member is the Kubernetes side of retiring the members of a database. It manages the finalizer that holds a
// deleted pod, reads the facts that decide whether a member must be emptied, and provides the preStop hook that keeps a
// deleted member serving. It exists for Drydock's own worker and CLI, and is not meant for other programs.
package member

import (
	"context"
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

// Finalizer returns the name of the finalizer that the worker keeps on a target's pods. The finalizer gives the worker
// time to move a deleted member's data.
func Finalizer(target string) string { return finalizerPrefix + target }

func isGuards(finalizer string) bool { return strings.HasPrefix(finalizer, finalizerPrefix) }

// Guarded reports whether a pod has the finalizer of any target.
func Guarded(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Finalizers, isGuards) }

// Guard adds a target's finalizer to a pod.
func Guard(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, target string) error {
	return patchMetadata(ctx, c, pod, "finalizers", Finalizer(target))
}

// Release removes a target's finalizer from a pod. The pod's preStop hook then lets the member stop.
func Release(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, target string) error {
	return patchMetadata(ctx, c, pod, "$deleteFromPrimitiveList/finalizers", Finalizer(target))
}

// patchMetadata adds or removes one finalizer and leaves the others alone. The patch includes the pod's UID, so that it
// cannot affect a replacement pod with the same name.
func patchMetadata(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, key, finalizer string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,%q:[%q]}}`, pod.UID, key, finalizer)
	pods := c.CoreV1().Pods(pod.Namespace)
	_, err := pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsConflict(err) {
		live, again := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(again) || (again == nil && live.UID != pod.UID) {
			return nil
		}
	}
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing the finalizers of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// ReleaseAll removes the finalizers of all targets from the pods of a namespace, and returns the names of the pods that
// had one. It needs permission to list and patch pods. A worker that still has the target adds its finalizer again.
func ReleaseAll(ctx context.Context, c *kube.Cluster, namespace string) ([]string, error) {
	return ReleaseTarget(ctx, c, namespace, "")
}

// ReleaseTarget is like ReleaseAll, but removes only one target's finalizer. If target is "", it removes them all.
func ReleaseTarget(ctx context.Context, c *kube.Cluster, namespace, target string) ([]string, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
	}
	released := []string{}
	var failures []error
	for _, pod := range pods.Items {
		for _, finalizer := range pod.Finalizers {
			owner, ours := strings.CutPrefix(finalizer, finalizerPrefix)
			if !ours || (target != "" && owner != target) {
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
