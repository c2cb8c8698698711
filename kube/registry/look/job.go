package look

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

const (
	// lease is how far ahead of the present the Job's deadline is kept. It bounds how long the Job outlives the command.
	lease = 40 * time.Second
	// afterlife is how long a Job that has ended stays, so that the command can read why its pod did not start.
	afterlife    = 10 * time.Second
	startTimeout = 3 * time.Minute
)

// errNoCommand says that the image lacks a program that the pod needs.
var errNoCommand = errors.New("the image lacks a program")

// withPod starts a pod with this command, calls use while it runs, and removes it.
func (p *Plan) withPod(ctx context.Context, command, args []string, phase func(string), use func(*corev1.Pod) error) error {
	phase("starting a pod")
	jobs := p.workload.Cluster.BatchV1().Jobs(p.workload.Namespace)
	began := time.Now()
	job, err := jobs.Create(ctx, p.job(command, args), metav1.CreateOptions{})
	if err != nil {
		return rollout.RefuseRejected(fmt.Errorf("creating a Job in namespace %s: %w", p.workload.Namespace, err))
	}
	renewing, stop := context.WithCancel(ctx)
	go p.renew(renewing, job, began)
	defer func() {
		stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = jobs.Delete(ctx, job.Name, kube.DeleteExactly(job)) // If this fails, the deadline removes the Job.
	}()
	pod, err := p.await(ctx, job, phase)
	if err != nil {
		return err
	}
	return use(pod)
}

// renew moves the Job's deadline until ctx ends. The deadline counts from the Job's start, so no two clocks need agree.
func (p *Plan) renew(ctx context.Context, job *batchv1.Job, began time.Time) {
	jobs := p.workload.Cluster.BatchV1().Jobs(job.Namespace)
	for kube.Sleep(ctx, lease/4); ctx.Err() == nil; kube.Sleep(ctx, lease/4) {
		patch := fmt.Sprintf(`{"spec":{"activeDeadlineSeconds":%.0f}}`, (time.Since(began) + lease).Seconds())
		attempt, cancel := context.WithTimeout(ctx, lease/4)
		// A later attempt may succeed. If none does, the pod ends, and the command reports that.
		_, _ = jobs.Patch(attempt, job.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		cancel()
	}
}

func (p *Plan) await(ctx context.Context, job *batchv1.Job, phase func(string)) (pod *corev1.Pod, err error) {
	cluster := p.workload.Cluster
	pods, own := cluster.CoreV1().Pods(job.Namespace), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)}
	began := time.Now()
	err = kube.Until(ctx, startTimeout, func(ctx context.Context) error {
		list, err := pods.List(ctx, own)
		switch {
		case err != nil:
			return fmt.Errorf("listing the pods of Job %s/%s: %w", job.Namespace, job.Name, err)
		case len(list.Items) == 0:
			err = cluster.WhyNoPod(ctx, job)
		default:
			pod = &list.Items[0]
			err = whyNotRunning(pod, job.Spec.Template.Spec.Containers[0].Command[0])
		}
		if kube.IsWaiting(err) && time.Since(began) > 10*time.Second {
			phase("starting a pod: " + err.Error())
		}
		return err
	}, kube.Watching(pods, own))
	if kube.IsWaiting(err) {
		return nil, api.Failed("the pod that reads the store of %s did not start within %s: %v; "+
			"if its resources are the cause, set them with --requests and --limits", p.workload, startTimeout, err)
	}
	return pod, err
}

// whyNotRunning returns nil once the container runs, and a kube.WaitingError as long as it may still start.
func whyNotRunning(pod *corev1.Pod, command string) error {
	var state corev1.ContainerState
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			state = status.State
		}
	}
	waiting, ended := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{}), cmp.Or(state.Terminated, &corev1.ContainerStateTerminated{})
	switch {
	case state.Running != nil:
		return nil
	// Runtimes differ in the state and the words with which they report a missing command, but each names the file.
	case strings.Contains(waiting.Message+ended.Message, command):
		return errNoCommand
	case waiting.Reason == "ImagePullBackOff":
		return api.Failed("pod %s/%s cannot get its image: %s; name another with --image", pod.Namespace, pod.Name, waiting.Message)
	case state.Terminated != nil || pod.Status.Phase == corev1.PodFailed:
		return api.Failed("pod %s/%s ended before it had read the store: %s", pod.Namespace, pod.Name,
			cmp.Or(pod.Status.Message, ended.Message, fmt.Sprintf("%s, exit status %d", ended.Reason, ended.ExitCode)))
	}
	return cmp.Or(kube.WhyNotStarted(pod), kube.Waiting("pod %s/%s is starting", pod.Namespace, pod.Name))
}
