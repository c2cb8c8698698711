package install

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// pullCheck is a Job which proves that a pod will be able to pull and run its images.
type pullCheck struct {
	namespace string
	// labels may exempt the pod from a webhook. They must not be those by which the registry's Service selects pods.
	labels map[string]string
	// like is the pod whose credentials, nodes and security settings the Job's has.
	like corev1.PodSpec
	// containers are those of that pod whose images are tried.
	containers []corev1.Container
}

func (c pullCheck) job(timeout time.Duration) *batchv1.Job {
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		ServiceAccountName: c.like.ServiceAccountName, ImagePullSecrets: c.like.ImagePullSecrets,
		NodeName: c.like.NodeName, NodeSelector: c.like.NodeSelector, Tolerations: c.like.Tolerations,
		SecurityContext: c.like.SecurityContext, PriorityClassName: c.like.PriorityClassName,
	}
	if c.like.Affinity != nil {
		pod.Affinity = &corev1.Affinity{NodeAffinity: c.like.Affinity.NodeAffinity}
	}
	for _, original := range c.containers {
		container := corev1.Container{
			Name: original.Name, Image: original.Image, ImagePullPolicy: original.ImagePullPolicy,
			Command: []string{original.Command[0], "--help"}, SecurityContext: original.SecurityContext, Resources: original.Resources,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}
		if original.Command[0] == kube.Program {
			// A copy on this one node would hide that the pod has no credentials. Temporal's image may have been loaded onto the nodes.
			container.ImagePullPolicy = corev1.PullAlways
		}
		pod.Containers = append(pod.Containers, container)
	}
	meta := metav1.ObjectMeta{Labels: map[string]string{}}
	maps.Copy(meta.Labels, c.labels)
	// A service mesh's sidecar would keep the pod from ending.
	meta.Labels["sidecar.istio.io/inject"], meta.Annotations = "false", map[string]string{"linkerd.io/inject": "disabled"}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, GenerateName: "drydock-pull-"},
		Spec: batchv1.JobSpec{
			// With these two limits, Kubernetes removes the Job even if this program is killed.
			ActiveDeadlineSeconds: new(int64((timeout + time.Minute).Seconds())), TTLSecondsAfterFinished: new(int32(60)),
			BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod},
		},
	}
}

func (p *Plan) prove(ctx context.Context, check pullCheck) error {
	cluster := p.request.Release.Cluster
	p.request.Say("Checking that namespace " + check.namespace + " can pull and run the image.")
	jobs, pods := cluster.BatchV1().Jobs(check.namespace), cluster.CoreV1().Pods(check.namespace)
	job, err := jobs.Create(ctx, check.job(p.request.Timeout), metav1.CreateOptions{})
	if err != nil {
		return rollout.RefuseRejected(fmt.Errorf("creating a Job in namespace %s to pull the image: %w", check.namespace, err))
	}
	defer func() { _ = jobs.Delete(context.WithoutCancel(ctx), job.Name, kube.DeleteExactly(job)) }() // It also expires.

	own := metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(job.UID)}
	began, said := time.Now(), ""
	err = kube.Until(ctx, p.request.Timeout, func(ctx context.Context) error {
		list, err := pods.List(ctx, own)
		switch {
		case err != nil:
			return fmt.Errorf("listing the pods of Job %s/%s: %w", job.Namespace, job.Name, err)
		case len(list.Items) == 0:
			err = cluster.WhyNoPod(ctx, job)
		default:
			err = check.verdict(&list.Items[0])
		}
		if kube.IsWaiting(err) && err.Error() != said && time.Since(began) > 10*time.Second {
			said = err.Error()
			p.waiting(said)
		}
		return err
	}, kube.Watching(pods, own))
	if kube.IsWaiting(err) {
		return api.Refused("a pod of namespace %s did not run the image within --timeout %s: %v",
			check.namespace, api.Duration(p.request.Timeout), err)
	}
	return err
}

// verdict returns nil once each container has run, a WaitingError until then, and a refusal if one cannot.
func (c pullCheck) verdict(pod *corev1.Pod) error {
	done := 0
	for _, original := range c.containers {
		var state corev1.ContainerState
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == original.Name {
				state = status.State
			}
		}
		flag := "--image"
		if original.Command[0] != kube.Program {
			flag = "--temporal-image"
		}
		switch waiting, ended := state.Waiting, state.Terminated; {
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return api.Refused("namespace %s cannot pull %s: %s: %s; if it is private, add --pull-secret NAME, and otherwise change %s",
				c.namespace, original.Image, waiting.Reason, waiting.Message, flag)
		case waiting != nil && strings.HasSuffix(waiting.Reason, "Error"):
			return api.Refused("namespace %s cannot run %s: %s: %s", c.namespace, original.Image, waiting.Reason, waiting.Message)
		case ended != nil && ended.ExitCode != 0:
			return api.Refused("namespace %s cannot run %s, which ended with status %d on node %s: %.300s",
				c.namespace, original.Image, ended.ExitCode, pod.Spec.NodeName, strings.TrimSpace(ended.Message))
		case ended != nil:
			done++
		}
	}
	switch why := kube.WhyNotStarted(pod); {
	case done == len(c.containers):
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		return api.Refused("pod %s/%s failed before it ran the image: %s", pod.Namespace, pod.Name, pod.Status.Message)
	case why != nil:
		return why
	}
	return kube.Waiting("pod %s/%s is running", pod.Namespace, pod.Name)
}
