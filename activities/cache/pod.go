package cache

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/builder"
)

// The hidden commands that do the work, each with the volume's mount as its argument.
const (
	ExecutorScan  = "cache-scan"
	ExecutorClean = "cache-clean"
)

const volumePath = "/volume"

// pod runs as root, because a cache holds the files of many users, with only the capabilities for that.
func (t *target) pod(source *corev1.Pod, location builder.Location) (template corev1.PodTemplateSpec) {
	name, capabilities := ExecutorClean, []corev1.Capability{"DAC_OVERRIDE"}
	if t.Scan {
		name = ExecutorScan
	}
	if !t.op.Plan.ReadOnly {
		// For sticky directories, and to hand a new lock file to the cache's owner.
		capabilities = append(capabilities, "FOWNER", "CHOWN")
	}
	container := kube.ExecutorContainer(t.Image, name, volumePath)
	container.Resources = t.Config.Resources
	container.SecurityContext = &corev1.SecurityContext{
		RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), RunAsNonRoot: new(false),
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: capabilities},
	}
	// The executor must see the node's mounts, also later ones, to keep out of them. So it takes the
	// whole volume and finds the sub-path itself: the kubelet's bind of a sub-path can hide them.
	container.VolumeMounts = []corev1.VolumeMount{{
		Name: "cache", MountPath: volumePath, ReadOnly: t.op.Plan.ReadOnly, MountPropagation: new(corev1.MountPropagationHostToContainer),
	}}
	security := &corev1.PodSecurityContext{}
	if source.Spec.SecurityContext != nil {
		security.SELinuxOptions = source.Spec.SecurityContext.SELinuxOptions
	}
	template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{container},
		Volumes: []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: location.Volume, Type: new(corev1.HostPathDirectory)},
		}}},
		SecurityContext: security, Affinity: kube.OnNode(t.Source.Node), PriorityClassName: t.Config.PriorityClassName,
		// A node whose disk is full is tainted for it.
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		// The service account may bring pull secrets. Its token is not mounted.
		ImagePullSecrets: source.Spec.ImagePullSecrets, ServiceAccountName: source.Spec.ServiceAccountName,
	}
	// The builder's level may be set on the container that mounts the cache instead of on its pod.
	for _, builder := range source.Spec.Containers {
		mountsCache := slices.ContainsFunc(builder.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == path.Clean(t.Config.Mount) })
		if mountsCache && builder.SecurityContext != nil && builder.SecurityContext.SELinuxOptions != nil {
			security.SELinuxOptions = builder.SecurityContext.SELinuxOptions
		}
	}
	return template
}
