package volume

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// Finder returns the containers of a pod that are configured to use a bucket. Nothing mounts a bucket, so only their
// settings can show that.
type Finder func(context.Context, *corev1.PodSpec) ([]corev1.Container, error)

// Use says what a writer does with the volume, as in "mounts PVC data read-write".
func (v Volume) Use() string {
	if v.Bucket != "" {
		return "is configured to use " + v.Bucket
	}
	return fmt.Sprintf("mounts %s read-write", v)
}

// Remedy says how a writer can go on running without being one.
func (v Volume) Remedy() string {
	switch {
	case v.Bucket != "":
		return "give it another bucket or rootdirectory"
	case v.Claim != "":
		return "mount the PVC read-only"
	}
	return "mount the volume read-only"
}

// Users is WritingContainers for any kind of volume, including a bucket.
func (v Volume) Users(ctx context.Context, cluster *kube.Cluster, spec *corev1.PodSpec) ([]corev1.Container, error) {
	if v.Bucket != "" {
		return v.NewFinder(cluster)(ctx, spec)
	}
	return v.WritingContainers(spec), nil
}

func (v Volume) bucketWriters(ctx context.Context, cluster *kube.Cluster, jobUID string) (writers []corev1.Pod, err error) {
	pods, err := cluster.CoreV1().Pods(v.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods that could write to %s: %w", v, err)
	}
	find := v.NewFinder(cluster)
	for _, pod := range pods.Items {
		if kube.OwnedBy(&pod, jobUID) || kube.Terminated(&pod) != nil {
			continue
		}
		users, err := find(ctx, &pod.Spec)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether pod %s/%s uses %s: %w", pod.Namespace, pod.Name, v, err)
		}
		if len(users) > 0 {
			writers = append(writers, pod)
		}
	}
	return writers, nil
}

func (v Volume) bucketCronWriters(ctx context.Context, cluster *kube.Cluster) (writers []batchv1.CronJob, err error) {
	crons, err := cluster.BatchV1().CronJobs(v.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the CronJobs that could write to %s: %w", v, err)
	}
	find := v.NewFinder(cluster)
	for _, cron := range crons.Items {
		if cron.Spec.Suspend != nil && *cron.Spec.Suspend {
			continue
		}
		users, err := find(ctx, &cron.Spec.JobTemplate.Spec.Template.Spec)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether CronJob %s/%s uses %s: %w", cron.Namespace, cron.Name, v, err)
		}
		if len(users) > 0 {
			writers = append(writers, cron)
		}
	}
	return writers, nil
}
