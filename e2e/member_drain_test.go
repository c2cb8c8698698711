//go:build e2e

package e2e

import (
	corev1 "k8s.io/api/core/v1"
)

// memberOnAnyNode changes a volume so that every node can mount it, as with a shared filesystem.
func memberOnAnyNode(volume *corev1.PersistentVolume) {
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: volume.Spec.HostPath.Path}}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}}},
	}}}}
}
