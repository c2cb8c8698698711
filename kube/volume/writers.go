package volume

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// Writers returns the pods that mount the volume read-write and are not proven to have terminated. It leaves out the
// pods of the Job with this UID, and executors that write only holds. For a directory it searches all namespaces, and
// also looks behind PVCs. For a bucket it returns the pods of one namespace that are configured to use it.
func (v Volume) Writers(ctx context.Context, cluster *kube.Cluster, jobUID string) ([]corev1.Pod, error) {
	pods, err := cluster.CoreV1().Pods(v.searchedNamespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods that could write to %s: %w", v, err)
	}
	writes, err := v.writerTest(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var writers []corev1.Pod
	for _, pod := range pods.Items {
		if kube.OwnedBy(&pod, jobUID) || kube.Terminated(&pod) != nil {
			continue
		}
		switch writer, err := writes(pod.Namespace, withoutHoldExecutor(pod.Spec)); {
		case err != nil:
			return nil, fmt.Errorf("cannot tell whether pod %s/%s uses %s: %w", pod.Namespace, pod.Name, v, err)
		case writer:
			writers = append(writers, pod)
		}
	}
	return writers, nil
}

// CronWriters returns the unsuspended CronJobs whose pods would be Writers.
func (v Volume) CronWriters(ctx context.Context, cluster *kube.Cluster) ([]batchv1.CronJob, error) {
	crons, err := activeCronJobs(ctx, cluster, v.searchedNamespace())
	if err != nil {
		return nil, fmt.Errorf("listing the CronJobs that could write to %s: %w", v, err)
	}
	writes, err := v.writerTest(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var writers []batchv1.CronJob
	for _, cron := range crons {
		switch writer, err := writes(cron.Namespace, &cron.Spec.JobTemplate.Spec.Template.Spec); {
		case err != nil:
			return nil, fmt.Errorf("cannot tell whether CronJob %s/%s uses %s: %w", cron.Namespace, cron.Name, v, err)
		case writer:
			writers = append(writers, cron)
		}
	}
	return writers, nil
}

func activeCronJobs(ctx context.Context, cluster *kube.Cluster, namespace string) ([]batchv1.CronJob, error) {
	crons, err := cluster.BatchV1().CronJobs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(crons.Items, func(cron batchv1.CronJob) bool { return cron.Spec.Suspend != nil && *cron.Spec.Suspend }), nil
}

func (v Volume) searchedNamespace() string {
	if v.Kind() == store.PVC || v.InBucket() {
		return v.Namespace
	}
	return metav1.NamespaceAll
}

// writerTest says whether a pod of this namespace and spec can write to a volume.
type writerTest func(namespace string, spec *corev1.PodSpec) (bool, error)

func (v Volume) writerTest(ctx context.Context, cluster *kube.Cluster) (writerTest, error) {
	if v.Kind() == store.PVC {
		return func(_ string, spec *corev1.PodSpec) (bool, error) { return len(v.WritingContainers(spec)) > 0, nil }, nil
	}
	if v.InBucket() {
		find := v.NewFinder(cluster)
		return func(_ string, spec *corev1.PodSpec) (bool, error) {
			users, err := find(ctx, spec)
			return len(users) > 0, err
		}, nil
	}
	behind, err := v.behindClaims(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return func(namespace string, spec *corev1.PodSpec) (bool, error) {
		return v.writtenBy(spec, behind[namespace]), nil
	}, nil
}

// writtenBy counts a pod that has no node yet, because it may be given the directory's node at any moment.
func (v Volume) writtenBy(spec *corev1.PodSpec, behind map[string]string) bool {
	elsewhere := v.Kind() != store.NFS && v.Node != "" && spec.NodeName != "" && spec.NodeName != v.Node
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
		dir, claim := v.directory(hostPathOf(&volume), volume.Spec.NFS), volume.Spec.ClaimRef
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
