package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
)

// Pods returns the pods of an operation's Job, even after the Job is gone.
func (c *Cluster) Pods(ctx context.Context, scope Scope) ([]corev1.Pod, error) {
	pods, err := c.CoreV1().Pods(scope.Namespace).List(ctx, scope.Selector())
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Job %s/%s: %w", scope.Namespace, scope.Name(), err)
	}
	// Other temporary pods of the operation have the same label, so the Job's pods are told apart by their name.
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.GenerateName != scope.Name()+"-"
	}), nil
}

// WatchPods watches the pods of an operation.
func (c *Cluster) WatchPods(scope Scope) Watch {
	return Watching(c.CoreV1().Pods(scope.Namespace), scope.Selector())
}

// ByUID returns the pod with this UID, or nil.
func ByUID(pods []corev1.Pod, uid string) *corev1.Pod {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return string(pod.UID) == uid })
	if i >= 0 {
		return &pods[i]
	}
	return nil
}

// Gated reports whether the pod still has Drydock's scheduling gate, and so cannot start.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: SchedulingGate})
}

// Ungate removes the scheduling gate so that the pod can run. It fails if the pod has changed since it was read,
// because only that version was verified.
func (c *Cluster) Ungate(ctx context.Context, pod *corev1.Pod) error {
	return c.patchPod(ctx, pod,
		fmt.Sprintf(`{"metadata":{"uid":%q,"resourceVersion":%q},"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`,
			pod.UID, pod.ResourceVersion, SchedulingGate))
}

// Release removes a finalizer from the pod, but not from a later pod with the same name.
func (c *Cluster) Release(ctx context.Context, pod *corev1.Pod, finalizer string) error {
	if !slices.Contains(pod.Finalizers, finalizer) {
		return nil
	}
	return IgnoreNotFound(c.patchPod(ctx, pod,
		fmt.Sprintf(`{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`, pod.UID, finalizer)))
}

func (c *Cluster) patchPod(ctx context.Context, pod *corev1.Pod, patch string) error {
	_, err := c.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("patching pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// Stop deletes the pod gracefully, but not a later pod with the same name.
func (c *Cluster) Stop(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	err := c.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// Clear deletes an operation's Job and pods. It also removes the pods' finalizer, after which their final status cannot
// be read any more.
func (c *Cluster) Clear(ctx context.Context, scope Scope) error {
	if err := c.deleteJob(ctx, scope); err != nil {
		return err
	}
	pods, err := c.Pods(ctx, scope)
	for i := 0; i < len(pods) && err == nil; i++ {
		if err = c.Stop(ctx, &pods[i]); err == nil {
			err = c.Release(ctx, &pods[i], Finalizer)
		}
	}
	return err
}

// HeldPods returns the pods of a target that still have Drydock's finalizer.
func (c *Cluster) HeldPods(ctx context.Context, namespace, target string) ([]corev1.Pod, error) {
	pods, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: LabelTarget + "=" + target})
	if err != nil {
		return nil, fmt.Errorf("looking for the pods of target %s: %w", target, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !slices.Contains(pod.Finalizers, Finalizer) }), nil
}

func (c *Cluster) deleteJob(ctx context.Context, scope Scope) error {
	jobs := c.BatchV1().Jobs(scope.Namespace)
	job, err := jobs.Get(ctx, scope.Name(), metav1.GetOptions{})
	if err == nil && job.Annotations[AnnotationOperation] == scope.ID {
		err = jobs.Delete(ctx, job.Name, DeleteExactly(job))
	}
	if IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Job %s/%s: %w", scope.Namespace, scope.Name(), err)
	}
	return nil
}

// DeleteExactly returns options that delete this object but not a later one with the same name. Its dependents are
// deleted in the background.
func DeleteExactly(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(object.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
}

// WhyNotStarted returns nil while a container of the pod runs, and in the moment between two containers.
// Otherwise it returns a WaitingError with Kubernetes' own reason, or a failure if waiting cannot help.
func WhyNotStarted(pod *corev1.Pod) error {
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Running != nil }) {
		return nil
	}
	hasRun := slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil })
	for _, container := range containers {
		switch waiting := container.State.Waiting; {
		case waiting == nil:
		case waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull":
			return api.Failed("the executor cannot start: %s: %s", waiting.Reason, waiting.Message)
		case hasRun && (waiting.Reason == "PodInitializing" || waiting.Reason == "ContainerCreating"):
			// The kubelet reports with a delay, so this container may already be running.
		default:
			return Waiting("%s", because(waiting.Reason, waiting.Message))
		}
	}
	if hasRun {
		return nil
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return Waiting("%s", because(condition.Reason, condition.Message))
		}
	}
	return Waiting("pod %s/%s is %s", pod.Namespace, pod.Name, pod.Status.Phase)
}

func because(reason, message string) string {
	if message == "" {
		return reason
	}
	return reason + ": " + message
}
