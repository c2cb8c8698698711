package volume

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// Writers returns the pods that mount the volume read-write and are not proven to have terminated. It leaves out the
// pods of the Job with this UID. For a directory it searches all namespaces, and also looks behind PVCs. For a
// bucket it returns the pods of one namespace that are configured to use it.
func (v Volume) Writers(ctx context.Context, cluster *kube.Cluster, jobUID string) ([]corev1.Pod, error) {
	if v.Claim != "" {
		return cluster.Writers(ctx, v.Namespace, v.Claim, jobUID)
	}
	if v.Bucket != "" {
		return v.bucketWriters(ctx, cluster, jobUID)
	}
	pods, err := cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods that could write to %s: %w", v, err)
	}
	behind, err := v.behindClaims(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return kube.OwnedBy(&pod, jobUID) || !v.writtenBy(&pod.Spec, behind[pod.Namespace]) || kube.Terminated(&pod) != nil
	}), nil
}

// CronWriters returns the unsuspended CronJobs whose pods would be Writers.
func (v Volume) CronWriters(ctx context.Context, cluster *kube.Cluster) ([]batchv1.CronJob, error) {
	if v.Claim != "" {
		return cluster.CronWriters(ctx, v.Namespace, v.Claim)
	}
	if v.Bucket != "" {
		return v.bucketCronWriters(ctx, cluster)
	}
	crons, err := cluster.BatchV1().CronJobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the CronJobs that could write to %s: %w", v, err)
	}
	behind, err := v.behindClaims(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(crons.Items, func(cron batchv1.CronJob) bool {
		suspended := cron.Spec.Suspend != nil && *cron.Spec.Suspend
		return suspended || !v.writtenBy(&cron.Spec.JobTemplate.Spec.Template.Spec, behind[cron.Namespace])
	}), nil
}

// writtenBy counts a pod that has no node yet, because it may be given the directory's node at any moment.
func (v Volume) writtenBy(spec *corev1.PodSpec, behind map[string]string) bool {
	elsewhere := v.Server == "" && v.Node != "" && spec.NodeName != "" && spec.NodeName != v.Node
	return !elsewhere && len(v.writingContainers(spec, behind)) > 0
}

// behindClaims returns, by namespace and name, the directory of each PVC that is on the same file system as v.
func (v Volume) behindClaims(ctx context.Context, cluster *kube.Cluster) (map[string]map[string]string, error) {
	volumes, err := cluster.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the PersistentVolumes that could lead to %s: %w", v, err)
	}
	behind := map[string]map[string]string{}
	for _, volume := range volumes.Items {
		host, claim := volume.Spec.HostPath, volume.Spec.ClaimRef
		if local := volume.Spec.Local; local != nil {
			host = &corev1.HostPathVolumeSource{Path: local.Path}
		}
		dir := v.directory(host, volume.Spec.NFS)
		if dir == "" || claim == nil {
			continue
		}
		if behind[claim.Namespace] == nil {
			behind[claim.Namespace] = map[string]string{}
		}
		behind[claim.Namespace][claim.Name] = dir
	}
	return behind, nil
}
