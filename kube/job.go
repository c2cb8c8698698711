package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/kubemessage"
)

const (
	inputVolume       = "drydock-input"
	annotationResumed = "drydock.io/resumed"
	// annotationInput holds the UID of the Job's input, because even an immutable ConfigMap can be deleted and
	// created again with other contents.
	annotationInput = "drydock.io/input"
	// annotationMain names the container that does the work, which is not the first if a webhook has put another before it.
	annotationMain = "kubectl.kubernetes.io/default-container"
)

// Scope identifies the Kubernetes objects of one operation.
type Scope struct{ ID, Target, Namespace string }

// Name returns the name of the operation's Job, and of its anchor: the ConfigMap that owns the Job.
func (s Scope) Name() string { return Name(s.ID) }

func (s Scope) inputName() string { return s.Name() + "-input" }

// Meta returns the metadata for an object that belongs to this operation.
func (s Scope) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: s.Namespace,
		Labels:      map[string]string{LabelOperation: s.Name(), LabelTarget: s.Target, "app.kubernetes.io/managed-by": "drydock"},
		Annotations: map[string]string{AnnotationOperation: s.ID},
	}
}

// Selector selects the objects of this operation.
func (s Scope) Selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set{LabelOperation: s.Name()}.String()}
}

// NewJob wraps the executor, the pod that does an operation's work, in a Job. A scheduling gate keeps the pod from
// starting until Drydock permits it, the Job never retries, and a finalizer keeps the pod's final status readable. The
// operation's input is mounted into the first container.
func NewJob(scope Scope, pod corev1.PodTemplateSpec) *batchv1.Job {
	pod = *pod.DeepCopy()
	own := scope.Meta("")
	// A service mesh's sidecar would never exit, and would make the pod differ from its template.
	own.Labels["sidecar.istio.io/inject"] = "false"
	own.Annotations["linkerd.io/inject"] = "disabled"
	own.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
	own.Annotations[annotationMain] = pod.Spec.Containers[0].Name
	pod.ObjectMeta = metav1.ObjectMeta{
		Labels:      labels.Merge(pod.Labels, own.Labels),
		Annotations: labels.Merge(pod.Annotations, own.Annotations),
		Finalizers:  []string{Finalizer},
	}

	spec := &pod.Spec
	spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: SchedulingGate}}
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.AutomountServiceAccountToken = new(false)
	spec.EnableServiceLinks = new(false)
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	markReadOnlyClaims(spec)
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: inputVolume, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: scope.inputName()}},
	}})
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			// A container that fails without a termination message then has the end of its log there.
			containers[i].TerminationMessagePolicy = cmp.Or(containers[i].TerminationMessagePolicy,
				corev1.TerminationMessageFallbackToLogsOnError)
		}
	}
	main := &spec.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: inputVolume, MountPath: executor.InputDir, ReadOnly: true})

	return &batchv1.Job{ObjectMeta: scope.Meta(scope.Name()), Spec: batchv1.JobSpec{
		Suspend: new(true), Parallelism: new(int32(1)), Completions: new(int32(1)), BackoffLimit: new(int32(0)),
		PodReplacementPolicy: new(batchv1.Failed), Template: pod,
	}}
}

// MainContainer returns the name of the container that does the work in an executor's pod.
func MainContainer(pod *corev1.Pod) string {
	name := pod.Annotations[annotationMain]
	if name != "" || len(pod.Spec.Containers) == 0 {
		return name
	}
	return pod.Spec.Containers[0].Name
}

// Submit creates the Job and the ConfigMaps with its input, all owned by the anchor. If an earlier attempt created
// them, it returns the existing Job.
func (c *Cluster) Submit(
	ctx context.Context, scope Scope, job *batchv1.Job, input []byte, anchor metav1.OwnerReference,
) (*batchv1.Job, error) {
	stored, err := c.createInput(ctx, scope, input, anchor)
	if err != nil {
		return nil, err
	}
	job = job.DeepCopy()
	if _, err := mountParts(job, stored); err != nil {
		return nil, err
	}
	job.OwnerReferences = []metav1.OwnerReference{anchor}
	job.Annotations[annotationInput] = string(stored.UID)
	jobs := c.BatchV1().Jobs(scope.Namespace)
	created, err := jobs.Create(ctx, job, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		created, err = jobs.Get(ctx, job.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("creating Job %s/%s: %w", scope.Namespace, job.Name, err)
	}
	if !OwnedBy(created, string(anchor.UID)) {
		return nil, api.Refused("Job %s/%s already exists, and does not belong to this operation", scope.Namespace, job.Name)
	}
	return created, nil
}

// VerifyJob returns the Job with this UID. It refuses if the Job or its input is not what was submitted.
// If the input has several ConfigMaps, it makes want mount them all.
func (c *Cluster) VerifyJob(ctx context.Context, leeway Leeway, scope Scope, want *batchv1.Job, uid string) (*batchv1.Job, error) {
	name := scope.Namespace + "/" + want.Name
	job, err := c.BatchV1().Jobs(scope.Namespace).Get(ctx, want.Name, metav1.GetOptions{})
	if err != nil {
		return nil, Found(err, "Job", name)
	}
	if string(job.UID) != uid || job.DeletionTimestamp != nil {
		return nil, api.Refused("Job %s was deleted after it was submitted", name)
	}
	if err := c.verifyInput(ctx, scope, job, want); err != nil {
		return nil, err
	}
	if difference := leeway.jobDifference(want, job); difference != "" {
		return nil, api.Refused("Job %s differs from the Job that the target's current state calls for: %s", name, difference)
	}
	return job, nil
}

// Resume unsuspends a verified Job so that it creates its pod. The scheduling gate still keeps that pod from starting.
func (c *Cluster) Resume(ctx context.Context, job *batchv1.Job) error {
	if job.Annotations[annotationResumed] != "" {
		return nil
	}
	patch := fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:"true"}},"spec":{"suspend":false}}`, job.UID, annotationResumed)
	_, err := c.BatchV1().Jobs(job.Namespace).Patch(ctx, job.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("resuming Job %s/%s: %w", job.Namespace, job.Name, err)
	}
	return nil
}

// WhyNoPod explains why a Job has no pod yet. It returns a WaitingError with the Job controller's latest FailedCreate
// event, or a failure if waiting cannot help.
func (c *Cluster) WhyNoPod(ctx context.Context, job *batchv1.Job) error {
	selector := fields.Set{"involvedObject.uid": string(job.UID), "reason": "FailedCreate"}
	events, err := c.CoreV1().Events(job.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return fmt.Errorf("reading the events of Job %s/%s: %w", job.Namespace, job.Name, err)
	}
	if len(events.Items) == 0 {
		return Waiting("Job %s/%s has not created its pod", job.Namespace, job.Name)
	}
	message := events.Items[len(events.Items)-1].Message
	if kubemessage.ViolatesPodSecurity(message) || kubemessage.ViolatesConstraints(message) {
		return api.Failed("the executor cannot start: %s", message)
	}
	return Waiting("%s", message)
}

// ClaimsEnded reports whether a Job's conditions say that it has finished. That alone is no proof: its pod may still be
// running.
func ClaimsEnded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue &&
			(c.Type == batchv1.JobComplete || c.Type == batchv1.JobSuccessCriteriaMet || c.Type == batchv1.JobFailed)
	})
}
