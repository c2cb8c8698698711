package rollout

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/kube"
)

// steadyTime is how long a container without a probe must keep running.
const steadyTime = 3 * time.Second

// Steady returns a Check for pods of which only readiness can be seen. A container with no probe is ready
// as soon as it starts, even if it is about to crash, so such a pod must stay ready for a moment.
func Steady() func(context.Context, *corev1.Pod) error {
	type run struct {
		pod      types.UID
		restarts int32
	}
	seen := map[run]time.Time{}
	return func(_ context.Context, pod *corev1.Pod) error {
		if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }) {
			return nil
		}
		now := run{pod: pod.UID}
		for _, c := range pod.Status.ContainerStatuses {
			now.restarts += c.RestartCount
		}
		if seen[now].IsZero() {
			seen[now] = time.Now()
		}
		if time.Since(seen[now]) < steadyTime {
			return kube.Waiting("pod %s has no readiness probe, and has not run for %s yet", pod.Name, steadyTime)
		}
		return nil
	}
}
