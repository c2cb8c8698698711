package rollout

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// crashLoop is the number of restarts after which a container counts as crashing, even at a moment when it is running.
const crashLoop = 3

// pending explains why the rollout is not finished. It returns "" once the old pods are gone and enough pods are ready.
func (s *State) pending(enough int32) string {
	if !s.observed {
		return "the workload's controller has not seen the change yet"
	}
	if s.total-s.updated <= s.kept && min(s.ready, s.readyPods()) >= enough {
		return s.stopping()
	}
	if reason := s.trouble(s.pods); reason != "" {
		return reason
	}
	counts := fmt.Sprintf("of %d pods, %d are new and %d are ready", s.want, s.updated, s.ready)
	if reason := s.stopping(); reason != "" {
		return counts + "; " + reason
	}
	return counts
}

// readyPods counts the ready pods directly, because the controller's count lags when a pod has just crashed.
func (s *State) readyPods() (count int32) {
	if s.blind {
		return s.ready
	}
	for _, pod := range s.pods {
		if Ready(&pod) {
			count++
		}
	}
	return count
}

func (s *State) stopping() string {
	for _, pod := range s.pods {
		switch {
		case pod.DeletionTimestamp == nil:
		case len(pod.Finalizers) > 0 && s.Set != nil:
			// A StatefulSet cannot create the replacement until the old pod, which has the same name, is gone.
			return fmt.Sprintf("pod %s is stopping, and waits for the finalizer %s", pod.Name, strings.Join(pod.Finalizers, " and "))
		case kube.Terminated(&pod) == nil:
			return fmt.Sprintf("pod %s is stopping", pod.Name)
		}
	}
	return ""
}

// trouble returns Kubernetes' explanation of why a pod cannot be created, or of why one of the given pods does not
// start. It returns "" if there is no such problem.
func (s *State) trouble(pods []corev1.Pod) string {
	if s.failure != "" {
		return s.failure
	}
	if reason := firstStuck(pods); reason != "" {
		return reason
	}
	if s.Set != nil && !s.blind && s.total < s.want && !slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool { return !Ready(&pod) }) {
		// A StatefulSet has no condition for a failed pod creation. But all existing pods are ready, so nothing else
		// can be keeping the controller from creating the next one.
		return fmt.Sprintf(`the StatefulSet has not created its next pod; to see why, run "kubectl describe -n %s statefulset/%s"`,
			s.meta.Namespace, s.meta.Name)
	}
	return ""
}

func firstStuck(pods []corev1.Pod) string {
	for _, pod := range pods {
		if reason := stuck(&pod); reason != "" {
			return reason
		}
	}
	return ""
}

func stuck(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil || Ready(pod) {
		return ""
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, last := c.State.Waiting, c.LastTerminationState.Terminated
		backingOff := waiting != nil && waiting.Message != ""
		switch {
		case last != nil && !c.Ready && (backingOff || c.RestartCount >= crashLoop):
			reason := fmt.Sprintf("container %s of pod %s keeps exiting (%s, exit status %d)", c.Name, pod.Name, last.Reason, last.ExitCode)
			return strings.TrimSuffix(fmt.Sprintf("%s: %.300s", reason, strings.TrimSpace(last.Message)), ": ")
		case backingOff:
			return fmt.Sprintf("container %s of pod %s: %s: %s", c.Name, pod.Name, waiting.Reason, waiting.Message)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s is not scheduled: %s", pod.Name, c.Message)
		}
	}
	return ""
}
