package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// On a node with SELinux, the container runtime relabels a volume with the level of each pod that mounts
// it, and a running pod of another level then loses access. So an executor takes the workload's level.

// selinuxLevel returns the level with which one of a pod's containers runs, or "" if the runtime chooses it.
func selinuxLevel(spec *corev1.PodSpec, container corev1.Container) string {
	// A container's options replace the pod's as a whole.
	switch {
	case container.SecurityContext != nil && container.SecurityContext.SELinuxOptions != nil:
		return container.SecurityContext.SELinuxOptions.Level
	case spec.SecurityContext != nil && spec.SecurityContext.SELinuxOptions != nil:
		return spec.SecurityContext.SELinuxOptions.Level
	}
	return ""
}

// WorkloadLevel returns the SELinux level of a live pod that writes to one of the claims that an executor
// would mount, or "". It reads pods rather than templates, because admission may have set the level.
func (c *Cluster) WorkloadLevel(ctx context.Context, namespace string, executor *corev1.PodSpec) (string, error) {
	for _, volume := range executor.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim := volume.PersistentVolumeClaim.ClaimName
		writers, err := c.Writers(ctx, namespace, claim, "")
		if err != nil {
			return "", err
		}
		for i := range writers {
			spec := &writers[i].Spec
			// Going backwards puts the main containers before the init containers, which have ended.
			for _, container := range slices.Backward(WritingContainers(spec, claim)) {
				if level := selinuxLevel(spec, container); level != "" {
					return level, nil
				}
			}
		}
	}
	return "", nil
}

// WithSELinuxLevel returns the pod with this level for each container that has none of its own.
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
		if own := container.SecurityContext; own != nil && own.SELinuxOptions != nil {
			own.SELinuxOptions.Level = cmp.Or(own.SELinuxOptions.Level, level)
		}
	}
	return pod
}

// markReadOnlyClaims makes the source of each claim read-only that no container writes to. A volume is
// relabelled, and given the pod's group, unless the source itself is read-only, whatever the mounts say.
func markReadOnlyClaims(spec *corev1.PodSpec) {
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && len(WritingContainers(spec, claim.ClaimName)) == 0 {
			claim.ReadOnly = true
		}
	}
}
