package volume

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// WorkloadLevel returns the SELinux level of a live pod that writes to one of the executor's PVCs, or "".
func WorkloadLevel(ctx context.Context, cluster *kube.Cluster, namespace string, executor *corev1.PodSpec) (level string, err error) {
	err = eachWriter(ctx, cluster, namespace, executor, func(pod *corev1.PodSpec, container corev1.Container) {
		level = cmp.Or(level, kube.LevelOf(pod, container))
	})
	return level, err
}

// WorkloadOwners returns the users, groups and SELinux options of the live containers that write to one of the
// executor's PVCs, for kube.Leeway. It returns nil if there is no such container.
func WorkloadOwners(ctx context.Context, cluster *kube.Cluster, namespace string, executor *corev1.PodSpec) (owners []string, err error) {
	err = eachWriter(ctx, cluster, namespace, executor, func(pod *corev1.PodSpec, container corev1.Container) {
		owners = append(owners, kube.OwnersOf(pod, container)...)
	})
	slices.Sort(owners)
	return slices.Compact(owners), err
}

// eachWriter visits the live containers that write to one of the executor's PVCs. It reads pods rather than templates,
// because admission may have changed them.
func eachWriter(
	ctx context.Context, cluster *kube.Cluster, namespace string, executor *corev1.PodSpec, visit func(*corev1.PodSpec, corev1.Container),
) error {
	for _, source := range executor.Volumes {
		// A PVC without a name would be taken for a directory, whose writers are sought in every namespace.
		if source.PersistentVolumeClaim == nil || source.PersistentVolumeClaim.ClaimName == "" {
			continue
		}
		v := PVC(namespace, source.PersistentVolumeClaim.ClaimName)
		writers, err := v.Writers(ctx, cluster, "")
		if err != nil {
			return err
		}
		for i := range writers {
			// Going backwards puts the main containers before the init containers, which have ended.
			for _, container := range slices.Backward(v.WritingContainers(&writers[i].Spec)) {
				visit(&writers[i].Spec, container)
			}
		}
	}
	return nil
}
