package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// On a node with SELinux, the container runtime relabels a volume with the level of each pod that mounts it, and a
// running pod with another level then loses access. The executor, the pod that does an operation's work, therefore runs
// with the same level as the workload.

// LevelOf returns the SELinux level with which one of a pod's containers runs, or "" if the runtime chooses it.
func LevelOf(spec *corev1.PodSpec, container corev1.Container) string {
	// A container's options replace the pod's as a whole.
	switch {
	case container.SecurityContext != nil && container.SecurityContext.SELinuxOptions != nil:
		return container.SecurityContext.SELinuxOptions.Level
	case spec.SecurityContext != nil && spec.SecurityContext.SELinuxOptions != nil:
		return spec.SecurityContext.SELinuxOptions.Level
	}
	return ""
}

// WithSELinuxLevel returns a pod template in which every container without a level of its own has this level.
func WithSELinuxLevel(pod corev1.PodTemplateSpec, level string) corev1.PodTemplateSpec {
	if level == "" {
		return pod
	}
	pod = *pod.DeepCopy()
	pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	options := cmp.Or(pod.Spec.SecurityContext.SELinuxOptions, &corev1.SELinuxOptions{})
	options.Level = cmp.Or(options.Level, level)
	pod.Spec.SecurityContext.SELinuxOptions = options
	for _, container := range Containers(&pod.Spec) {
		own := container.SecurityContext
		if own != nil && own.SELinuxOptions != nil {
			own.SELinuxOptions.Level = cmp.Or(own.SELinuxOptions.Level, level)
		}
	}
	return pod
}

// markReadOnlyClaims sets readOnly on each PVC volume that no container writes to. Read-only mounts are not enough:
// unless the volume itself is read-only, its files are relabelled and given the pod's fsGroup.
func markReadOnlyClaims(spec *corev1.PodSpec) {
	for _, volume := range spec.Volumes {
		pvc := volume.PersistentVolumeClaim
		if pvc != nil && len(WritingContainers(spec, pvc.ClaimName)) == 0 {
			pvc.ReadOnly = true
		}
	}
}
