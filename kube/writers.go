package kube

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WritingContainers returns the containers of a pod spec that mount the named PVC read-write.
func WritingContainers(spec *corev1.PodSpec, pvc string) []corev1.Container {
	writable := func(name string) bool {
		return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
			source := v.PersistentVolumeClaim
			return v.Name == name && source != nil && source.ClaimName == pvc && !source.ReadOnly
		})
	}
	return slices.DeleteFunc(Containers(spec), func(c corev1.Container) bool {
		return !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return !m.ReadOnly && writable(m.Name) }) &&
			!slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return writable(d.Name) })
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

// Writers returns the pods that mount the named PVC read-write and are not proven to have terminated. It leaves out the
// pods of the Job with this UID.
func (c *Cluster) Writers(ctx context.Context, namespace, pvc, jobUID string) ([]corev1.Pod, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return OwnedBy(&pod, jobUID) || len(WritingContainers(&pod.Spec, pvc)) == 0 || Terminated(&pod) != nil
	}), nil
}

// CronWriters returns the unsuspended CronJobs whose pods would mount the named PVC read-write.
func (c *Cluster) CronWriters(ctx context.Context, namespace, pvc string) ([]batchv1.CronJob, error) {
	crons, err := c.BatchV1().CronJobs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the CronJobs of namespace %s: %w", namespace, err)
	}
	return slices.DeleteFunc(crons.Items, func(cron batchv1.CronJob) bool {
		suspended := cron.Spec.Suspend != nil && *cron.Spec.Suspend
		return suspended || len(WritingContainers(&cron.Spec.JobTemplate.Spec.Template.Spec, pvc)) == 0
	}), nil
}

// OwnedBy reports whether the object's controller has this UID.
func OwnedBy(object metav1.Object, uid string) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && string(owner.UID) == uid
}
