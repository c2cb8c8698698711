package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/drydock-ops/drydock/internal/kubemessage"
)

// afterRelease reconsiders a dry run's rejection by a quota. The dry run asked for one additional pod, but most
// rollouts stop an old pod first, which releases its share of the quota. afterRelease returns nil if the new pods fit
// once that has happened.
func (s *State) afterRelease(rejection error) error {
	// The rejection is the only place where the API server shows the pod's share after defaults and webhooks. Quotas
	// are checked last, so a pod that a quota rejects has passed every other admission check.
	quota, ok := kubemessage.ExceededQuota(rejection)
	if !ok {
		return rejection
	}
	requested, used, limited := parseAmounts(quota.Requested), parseAmounts(quota.Used), parseAmounts(quota.Limited)
	for _, name := range slices.Sorted(maps.Keys(requested)) {
		needed, limit := used[name], limited[name]
		for _, pod := range s.pods {
			if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				needed.Sub(share(&pod, name))
			}
		}
		for range s.want {
			needed.Add(requested[name])
		}
		if needed.Cmp(limit) > 0 {
			return fmt.Errorf("quota %s allows %s of %s, and %s would be needed", quota.Name, &limit, name, &needed)
		}
	}
	if s.surges && len(s.pods) > 0 {
		return &surgeError{quota: quota.Name, requested: quota.Requested}
	}
	return nil
}

// surgeError means that the new pods fit a quota, but the extra pod that a rolling update starts does not.
type surgeError struct{ quota, requested string }

func (e *surgeError) Error() string {
	return fmt.Sprintf("quota %s has no room for the extra pod of its rolling update (%s)", e.quota, e.requested)
}

// parseAmounts reads a list such as "limits.cpu=2,pods=1".
func parseAmounts(text string) corev1.ResourceList {
	amounts := corev1.ResourceList{}
	for item := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(item, "=")
		if amount, err := resource.ParseQuantity(value); err == nil {
			amounts[corev1.ResourceName(name)] = amount
		}
	}
	return amounts
}

// share returns how much a pod uses of a resource. The name is spelled as in a quota, such as "limits.cpu".
func share(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == "count/pods" {
		return resource.MustParse("1")
	}
	if limited, ok := strings.CutPrefix(string(name), "limits."); ok {
		return resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(limited)]
	}
	requested := strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(requested)]
}
