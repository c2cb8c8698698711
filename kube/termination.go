package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/kubemessage"
)

// Terminated returns proof that no container of the pod is running or ever will, or nil if there is none. Proof is a
// report from the kubelet, or the pod's deletion before it was scheduled. The phase alone proves nothing, because the
// control plane marks the pods of an unreachable node Failed while they may still be running.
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
	if slices.ContainsFunc(all, func(c corev1.ContainerStatus) bool { return mayRun(pod, c) }) {
		return nil
	}
	over := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	ended := len(status.ContainerStatuses) == len(pod.Spec.Containers) &&
		!slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil })
	failedInit := slices.IndexFunc(status.InitContainerStatuses, failed)
	switch {
	case ended && (over || !restarts(pod)):
		return termination(pod, deciding(pod))
	case over && failedInit >= 0 && !restarts(pod):
		return termination(pod, status.InitContainerStatuses[failedInit])
	case over && len(all) == 0 && kubemessage.RejectedByKubelet(status.Message):
		// A kubelet that restarts admits its pods again, and a rejection erases their containers' statuses. The pod may
		// therefore have run.
		return &executor.Termination{Ran: true, ExitCode: -1, Reason: status.Message}
	case over && kubeletStopped(pod):
		return &executor.Termination{Ran: true, ExitCode: -1, Reason: "its pod was stopped before all containers had started"}
	}
	return nil
}

// mayRun reports whether a container runs, or the kubelet only assumes that it has ended. The kubelet assumes that if
// the runtime has lost track of the container, or if it restarts and finds the pod already marked Failed. The assumption
// is safe once the pod's sandbox is gone.
func mayRun(pod *corev1.Pod, c corev1.ContainerStatus) bool {
	assumed := c.State.Terminated != nil && c.State.Terminated.Reason == "ContainerStatusUnknown"
	return c.State.Running != nil || (assumed && sandboxIs(pod, corev1.ConditionTrue))
}

// sandboxIs reports whether the kubelet gives this answer to whether the pod has a sandbox for containers to run in.
func sandboxIs(pod *corev1.Pod, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == status
	})
}

// deciding returns the container whose end is the pod's result: the main one if it left a receipt or none failed, and
// otherwise the first that failed.
func deciding(pod *corev1.Pod) corev1.ContainerStatus {
	all := pod.Status.ContainerStatuses
	main := all[max(0, slices.IndexFunc(all, func(c corev1.ContainerStatus) bool { return c.Name == MainContainer(pod) }))]
	first := slices.IndexFunc(all, failed)
	if first >= 0 && termination(pod, main).Receipt() == nil {
		return all[first]
	}
	return main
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

// kubeletStopped recognises a pod that was deleted while its init containers ran, so that its main containers stay
// "waiting" for ever. The condition that it checks is proof, because only the kubelet reports that a sandbox is gone
// after a container has run in it.
func kubeletStopped(pod *corev1.Pod) bool {
	return sandboxIs(pod, corev1.ConditionFalse) && pod.DeletionTimestamp != nil &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil })
}

func termination(pod *corev1.Pod, container corev1.ContainerStatus) *executor.Termination {
	state := container.State.Terminated
	asked, deleted := StopRequested(pod)
	return &executor.Termination{
		// The container is assumed to have run. For one that never started the kubelet reports only "unknown", and it
		// reports the same for one that ran and was lost.
		Ran:      true,
		ExitCode: state.ExitCode,
		Reason:   cmp.Or(pod.Status.Reason, state.Reason),
		Message:  state.Message,
		// A reason in the pod's status means that the kubelet stopped it, for an eviction, a node shutdown or a
		// deadline.
		Interrupted: pod.Status.Reason != "" || (deleted && !state.FinishedAt.Time.Before(asked)),
	}
}

// StopRequested returns when the pod's deletion was requested, and whether it was.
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
