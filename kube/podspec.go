package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Writes reports whether a container mounts the pod's volume of this name read-write, or has it as a block device.
func Writes(c corev1.Container, volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly }) ||
		slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume })
}

// WritingContainers returns the containers of one pod spec that mount the named PVC read-write. Package volume finds the
// pods that do.
func WritingContainers(spec *corev1.PodSpec, pvc string) []corev1.Container {
	return slices.DeleteFunc(Containers(spec), func(c corev1.Container) bool {
		return !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
			source := v.PersistentVolumeClaim
			return source != nil && source.ClaimName == pvc && !source.ReadOnly && Writes(c, v.Name)
		})
	})
}

// Containers returns a pod spec's init, ordinary and ephemeral containers.
func Containers(spec *corev1.PodSpec) []corev1.Container {
	all := slices.Concat(spec.InitContainers, spec.Containers)
	for _, c := range spec.EphemeralContainers {
		all = append(all, corev1.Container(c.EphemeralContainerCommon))
	}
	return all
}

// OwnedBy reports whether the object's controller has this UID.
func OwnedBy(object metav1.Object, uid string) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && string(owner.UID) == uid
}
