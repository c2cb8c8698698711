package sidecar

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// AwaitRollout waits until every pod of the Deployment is of its present template and available. It
// calls waiting whenever the reason for the wait changes.
func (d Deployment) AwaitRollout(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	var last string
	err := kube.Until(ctx, timeout, func(ctx context.Context) error {
		live, err := d.Get(ctx)
		if err != nil {
			return err
		}
		pods, err := d.pods(ctx, live)
		if err != nil {
			return err
		}
		if err = rolledOut(live, pods); err != nil && err.Error() != last {
			last = err.Error()
			waiting(last)
		}
		return err
	},
		kube.Watching(d.Cluster.AppsV1().Deployments(d.Namespace), kube.Named(d.Name)),
		kube.Watching(d.Cluster.CoreV1().Pods(d.Namespace), everything),
	)
	if kube.IsWaiting(err) {
		return api.Failed("Deployment %s has not rolled out after %s: %v; \"kubectl rollout undo -n %s deployment/%s\" takes the change back",
			d, api.Duration(timeout), err, d.Namespace, d.Name)
	}
	return err
}

func rolledOut(live *appsv1.Deployment, pods []corev1.Pod) error {
	status, want := live.Status, *live.Spec.Replicas
	if status.ObservedGeneration >= live.Generation && status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want {
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil && kube.Terminated(&pod) == nil {
				return kube.Waiting("pod %s is stopping", pod.Name)
			}
		}
		return nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return kube.Waiting("%s", condition.Message)
		}
	}
	for _, pod := range pods {
		if err := stuck(&pod); err != nil {
			return err
		}
	}
	return kube.Waiting("the new pods are not available yet")
}

// stuck gives Kubernetes' reason why a pod does not start, if it has one.
func stuck(pod *corev1.Pod) error {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Message != "" {
			if last := c.LastTerminationState.Terminated; last != nil && last.Message != "" {
				return kube.Waiting("container %s of pod %s ended: %.300s", c.Name, pod.Name, last.Message)
			}
			return kube.Waiting("container %s of pod %s: %s: %s", c.Name, pod.Name, w.Reason, w.Message)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return kube.Waiting("pod %s: %s", pod.Name, c.Message)
		}
	}
	return nil
}
