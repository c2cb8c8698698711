package member

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// DataVolumes returns the volumes that may hold a member's data. That is the named volume if the pod has it, or else
// the volumes backed by a PVC, or else the hostPath volumes that a container writes to. If there are none, the data is
// lost with the pod.
func DataVolumes(pod *corev1.Pod, name string) []corev1.Volume {
	where := func(is func(corev1.Volume) bool) []corev1.Volume {
		return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return !is(v) })
	}
	named := where(func(v corev1.Volume) bool { return v.Name == name })
	if len(named) > 0 {
		return named
	}
	claimed := where(func(v corev1.Volume) bool { return ClaimName(pod, v) != "" })
	if len(claimed) > 0 {
		return claimed
	}
	return where(func(v corev1.Volume) bool {
		return v.HostPath != nil &&
			slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return kube.Writes(c, v.Name) })
	})
}

// ClaimName returns the name of the PVC behind a pod's volume, or "" if it has none.
func ClaimName(pod *corev1.Pod, v corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	}
	return ""
}

// ClaimGone reports whether the PVC that a pod started with has been deleted. The caller passes the PVC that has that
// name now, or nil if there is none.
func ClaimGone(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	// A pod is scheduled only once its PVC exists, so a PVC that was created later is a replacement with the same name.
	return claim == nil || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue &&
			claim.CreationTimestamp.After(c.LastTransitionTime.Add(clockSlack))
	})
}

func ownedBy(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) bool {
	return slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == pod.UID })
}

// boundTo reports whether a volume can be used only on the node that has one of these names. It ignores the key of the
// node affinity, because each local storage driver uses its own label, though all of them set it to the node's name. A
// zonal disk is not bound, since it can follow its pod to another node.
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
