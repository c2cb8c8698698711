package stop

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// Certify returns nil if the admission policy is in force and every pod that could write has provably terminated.
// Before the Job starts, it also deletes the workloads' pods. While the Job is running, it changes nothing.
func (s Stop) Certify(ctx context.Context, running bool) error {
	if running {
		return s.stillStopped(ctx)
	}
	if err := s.policyStands(ctx); err != nil {
		return err
	}
	// The policy is checked before the pods are listed, so that any pod admitted before it took effect is in the list.
	if err := s.inForce(ctx); err != nil {
		return err
	}
	writers, err := s.account(ctx)
	if err == nil {
		err = s.deletePods(ctx, writers)
	}
	switch {
	case apierrors.IsConflict(err):
		return kube.Waiting("a pod changed while it was being stopped, so the pods will be checked again")
	case err != nil:
		return refuseRejected(err)
	case len(writers) > 0:
		return s.waitingFor(writers)
	}
	return nil
}

func (s Stop) stillStopped(ctx context.Context) error {
	if err := s.policyStands(ctx); err != nil {
		return err
	}
	pods, err := s.pods(ctx)
	if err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !s.mustEnd(pod) {
			continue
		}
		if over, err := s.terminated(ctx, pod); err != nil {
			return err
		} else if !over {
			return s.waitingFor([]*corev1.Pod{pod})
		}
	}
	return nil
}

func (s Stop) waitingFor(writers []*corev1.Pod) error {
	pod, more := writers[0], ""
	if len(writers) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(writers)-1)
	}
	if m, ours := s.Set.owner(pod); ours {
		return kube.Waiting("pod %s/%s of %s has not terminated%s", pod.Namespace, pod.Name, m.Workload, more)
	}
	return kube.Waiting("pod %s/%s mounts PVC %s read-write and has not terminated%s",
		pod.Namespace, pod.Name, s.Set.written(&pod.Spec), more)
}

// deletePods deletes the workloads' pods directly. Scaling to zero is not enough, because a controller such as Argo CD
// can restore the replica count before any pod is deleted. A CronJob's pods, and pods of no listed workload, are left
// to finish.
func (s Stop) deletePods(ctx context.Context, writers []*corev1.Pod) error {
	for _, m := range s.Set.Members {
		pods := slices.DeleteFunc(slices.Clone(writers), func(pod *corev1.Pod) bool { return !m.made(pod) })
		if m.Kind == CronJob || len(pods) == 0 {
			continue
		}
		l, err := s.member(ctx, m)
		if err != nil {
			return err
		}
		if l.ordered {
			pods = []*corev1.Pod{slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return ordinal(a) - ordinal(b) })}
		}
		for _, pod := range pods {
			if err := s.deleteHeld(ctx, pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteHeld deletes a pod that has the operation's finalizer, on condition that its resourceVersion is unchanged.
// PutBack changes that version when it removes the finalizer, so a late attempt cannot delete the pod afterwards.
func (s Stop) deleteHeld(ctx context.Context, pod *corev1.Pod) error {
	if !s.holds(pod) || pod.DeletionTimestamp != nil {
		return nil
	}
	only := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}}
	if err := s.Cluster.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, only); kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func ordinal(pod *corev1.Pod) int {
	n, _ := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:]) // The name of a StatefulSet's pod always ends with its ordinal.
	return n
}
