package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/kubemessage"
)

// Terminated returns proof that no container of the pod runs or ever will, or nil. Proof is the
// kubelet's word, or deletion before scheduling. The phase alone is none: the control plane marks the
// pods of a silent node Failed while they may still run.
func Terminated(pod *corev1.Pod) *executor.Termination {
	status := pod.Status
	if pod.Spec.NodeName == "" {
		if pod.DeletionTimestamp == nil {
			return nil
		}
		// The API server does not bind a pod that is being deleted.
		return &executor.Termination{Reason: "its pod was deleted before it was scheduled"}
	}
	all := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses)
	if slices.ContainsFunc(all, func(c corev1.ContainerStatus) bool { return c.State.Running != nil }) {
		return nil
	}
	over := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	ended := len(status.ContainerStatuses) == len(pod.Spec.Containers) &&
		!slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil })
	failedInit := slices.IndexFunc(status.InitContainerStatuses, failed)
	switch {
	case ended && (over || !restarts(pod)):
		return termination(pod, status.ContainerStatuses[max(0, slices.IndexFunc(status.ContainerStatuses, failed))])
	case over && failedInit >= 0 && !restarts(pod):
		return termination(pod, status.InitContainerStatuses[failedInit])
	case over && len(all) == 0 && kubemessage.RejectedByKubelet(status.Message):
		return &executor.Termination{Reason: status.Message}
	case over && kubeletStopped(pod):
		return &executor.Termination{Ran: true, ExitCode: -1, Reason: "its pod was stopped before all containers had started"}
	}
	return nil
}

func failed(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}

// restarts reports whether a terminated container of this pod may be started again.
func restarts(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy != corev1.RestartPolicyNever ||
		slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers),
			func(c corev1.Container) bool { return c.RestartPolicy != nil })
}

// kubeletStopped recognises a pod that was torn down during its initialization, whose main containers
// stay "waiting" for ever. Only the kubelet reports a sandbox gone after a container has run in it.
func kubeletStopped(pod *corev1.Pod) bool {
	gone := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	})
	return gone && pod.DeletionTimestamp != nil &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil })
}

func termination(pod *corev1.Pod, container corev1.ContainerStatus) *executor.Termination {
	state := container.State.Terminated
	asked, deleted := StopRequested(pod)
	return &executor.Termination{
		// Even of a container that never started the kubelet says only "unknown", which may hide a run.
		Ran:      true,
		ExitCode: state.ExitCode,
		Reason:   cmp.Or(pod.Status.Reason, state.Reason),
		Message:  state.Message,
		// A status reason is the kubelet's own: an eviction, a shutdown or a deadline.
		Interrupted: pod.Status.Reason != "" || (deleted && !state.FinishedAt.Time.Before(asked)),
	}
}

// StopRequested returns when the pod's deletion was asked for, if it was.
func StopRequested(pod *corev1.Pod) (time.Time, bool) {
	if pod.DeletionTimestamp == nil {
		return time.Time{}, false
	}
	var grace time.Duration
	if pod.DeletionGracePeriodSeconds != nil {
		grace = time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	}
	return pod.DeletionTimestamp.Add(-grace), true
}
