package cache

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

// These name the hidden "drydock executor" commands that do the work. Each takes the path at which the volume is
// mounted.
const (
	ExecutorScan  = "cache-scan"
	ExecutorClean = "cache-clean"
)

const volumePath = "/volume"

// pod returns the executor, the pod that scans or cleans the node. It runs as root because a cache holds the files of
// many users, but has only the capabilities that it needs to read and remove them.
func (t *target) pod(source *corev1.Pod, location kubecache.Location) (template corev1.PodTemplateSpec) {
	name, capabilities := ExecutorClean, []corev1.Capability{"DAC_OVERRIDE"}
	if t.Scan {
		name = ExecutorScan
	}
	if !t.op.Plan.ReadOnly {
		// FOWNER allows removing files from sticky directories, and CHOWN gives a new lock file to the cache's owner.
		capabilities = append(capabilities, "FOWNER", "CHOWN")
	}
	container := kube.ExecutorContainer(t.Image, name, volumePath)
	container.Resources = t.Config.Resources
	container.SecurityContext = &corev1.SecurityContext{
		RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), RunAsNonRoot: new(false),
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: capabilities},
	}
	// The executor must see everything that is mounted inside the cache, even later, so that it can keep out of it. The
	// kubelet's bind mount of a subPath can hide such mounts, so the executor mounts the whole volume and finds the
	// sub-path itself.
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
		// All taints are tolerated, because the nodes that most need cleaning are tainted for disk pressure.
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		// The builder's service account is used because it may supply image pull secrets. Its token is not mounted.
		ImagePullSecrets: source.Spec.ImagePullSecrets, ServiceAccountName: source.Spec.ServiceAccountName,
	}
	// The builder's SELinux level may be set on the container that mounts the cache instead of on its pod.
	for _, builder := range source.Spec.Containers {
		mountsCache := slices.ContainsFunc(builder.VolumeMounts, func(m corev1.VolumeMount) bool {
			return path.Clean(m.MountPath) == path.Clean(t.Config.Mount)
		})
		if mountsCache && builder.SecurityContext != nil && builder.SecurityContext.SELinuxOptions != nil {
			security.SELinuxOptions = builder.SecurityContext.SELinuxOptions
		}
	}
	return template
}
