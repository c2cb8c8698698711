package rollout

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/kube"
)

// steadyTime is how long a container without a probe must keep running before it counts as working.
const steadyTime = 3 * time.Second

// Steady returns a Change.Check for pods that Drydock cannot query. A container without a probe is ready as soon as it
// starts, even if it is about to crash, so the check requires such a pod to stay ready for a moment.
func Steady() func(context.Context, *corev1.Pod) error {
	type run struct {
		pod      types.UID
		restarts int32
	}
	seen := map[run]time.Time{}
	return func(_ context.Context, pod *corev1.Pod) error {
		if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.ReadinessProbe != nil || c.StartupProbe != nil
		}) {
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
