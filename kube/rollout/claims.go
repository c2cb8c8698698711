package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WithClaims returns a pod template with the volumes that a StatefulSet's controller adds to its first pod. For a
// Deployment it returns the template itself.
func (s *State) WithClaims(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if s.Set == nil {
		return template
	}
	template = template.DeepCopy()
	s.addClaims(&template.Spec, fmt.Sprintf("%s-%d", s.Set.Name, firstOrdinal(s.Set)))
	return template
}

// addClaims adds the volumes that a StatefulSet's volumeClaimTemplates give to the pod of this name.
func (s *State) addClaims(spec *corev1.PodSpec, pod string) {
	for _, claim := range s.Set.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod}
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		spec.Volumes = append(spec.Volumes, corev1.Volume{
			Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source},
		})
	}
}

// Copies returns how many separate volumes the workload's pods mount under this name: one for each replica if it is a
// volumeClaimTemplate, and otherwise one.
func (s *State) Copies(volume string) int32 {
	if s.Set != nil &&
		slices.ContainsFunc(s.Set.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == volume }) {
		return s.want
	}
	return 1
}
