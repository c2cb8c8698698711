package members

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DataVolumes returns the volumes that may hold a member's data: the named one, or else those with a
// claim, or else the host's. With none, the data is in the pod itself.
func DataVolumes(pod *corev1.Pod, name string) []corev1.Volume {
	where := func(is func(corev1.Volume) bool) []corev1.Volume {
		return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return !is(v) })
	}
	if named := where(func(v corev1.Volume) bool { return v.Name == name }); len(named) > 0 {
		return named
	}
	if claimed := where(func(v corev1.Volume) bool { return ClaimName(pod, v) != "" }); len(claimed) > 0 {
		return claimed
	}
	return where(func(v corev1.Volume) bool { return v.HostPath != nil })
}

// ClaimName returns the claim behind a pod's volume, or "".
func ClaimName(pod *corev1.Pod, v corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	}
	return ""
}

// ClaimGone reports whether the claim that a pod started with is no longer there. The claim is the
// one that has its name now, or nil.
func ClaimGone(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	// A pod is scheduled only once its claim exists, so a younger claim is another one.
	return claim == nil || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue && claim.CreationTimestamp.After(c.LastTransitionTime.Add(clockSlack))
	})
}

func ownedBy(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) bool {
	return slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == pod.UID })
}

// boundTo reports whether a volume can be used on one node only, which goes by these names. Local
// drivers each have their own label, but all give it the node's name; a zone's disk can follow its pod.
func boundTo(volume *corev1.PersistentVolume, names ...string) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) == 0 {
		return volume.Spec.HostPath != nil
	}
	pins := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 && slices.Contains(names, r.Values[0])
	}
	return !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), pins)
	})
}
