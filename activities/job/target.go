package job

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
	"github.com/drydock-ops/drydock/kube/volume"
)

// target is a job target as one operation sees it.
type target struct {
	stop.Stop
	spec spec
	op   *activities.Operation
}

// Executor returns the configured pod template. It also reads the workloads, so that the operation is refused if one of
// them was deleted or replaced.
func (t *target) Executor(ctx context.Context) (corev1.PodTemplateSpec, []kube.Fact, error) {
	_, err := t.States(ctx)
	return withParameters(t.spec.Template, t.spec.Parameters), nil, err
}

// Input is empty, because the Job gets its parameters as environment variables.
func (*target) Input(context.Context) ([]byte, error) { return executor.Pack(struct{}{}) }

// Objections keeps the workloads stopped until a person decides, if the Job may have left its work half done.
func (t *target) Objections(context.Context) ([]activities.Objection, error) {
	why := halfDone(t.op)
	if why == "" || t.spec.FailureIsSafe {
		return nil, nil
	}
	reason := fmt.Sprintf(
		"%s; its work may be half done, so the workloads stay stopped; to inspect the data, mount the PVCs in a pod with the label %s=%s",
		why, kube.LabelOperation, t.Scope.Name())
	instead := "run the next Job while the workloads stay stopped: " + t.followUpCommand()
	return []activities.Objection{{Name: activities.HalfDone, Reason: reason, Instead: instead}}, nil
}

// Reopen starts the workloads again.
func (t *target) Reopen(ctx context.Context) error { return t.PutBack(ctx, t.op.Admission) }

// halfDone says why the data cannot be trusted, or returns "" if the Job succeeded, or if neither it nor an earlier one ran.
func halfDone(op *activities.Operation) string {
	proof := op.Termination
	switch {
	case op.PodUID == "", proof != nil && !proof.Ran:
		return leftBehind(op)
	case proof == nil:
		return "the Job's pod ended without a result, so it is unknown what it did"
	case proof.Err(true) == nil:
		return ""
	case op.Ending != nil:
		return op.Ending.Message + "; " + proof.Err(true).Message
	default:
		return proof.Err(true).Message
	}
}

// leftBehind is halfDone for an operation whose own Job never ran.
func leftBehind(op *activities.Operation) string {
	if op.Plan.After == "" {
		return ""
	}
	why := "this Job did not run, so the data is as operation " + op.Plan.After + " left it"
	if op.Ending != nil {
		return op.Ending.Message + "; " + why
	}
	return why
}

// rehearse uses server-side dry runs to find the problems that would otherwise appear only after the workloads were
// stopped.
func (t *target) rehearse(ctx context.Context, allowed []string) error {
	if _, err := t.Storage(ctx); err != nil {
		return err
	}
	if err := t.Check(ctx); err != nil {
		return err
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	job := kube.NewJob(t.Scope, withParameters(t.spec.Template, t.spec.Parameters))
	if _, err := t.Cluster.BatchV1().Jobs(job.Namespace).Create(ctx, job, dryRun); err != nil {
		return notAdmitted(err)
	}
	template := &job.Spec.Template
	owners, err := volume.WorkloadOwners(ctx, t.Cluster, job.Namespace, &template.Spec)
	if err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName, pod.Labels = job.Name+"-", t.After.Exempt(pod.Labels)
	admitted, err := t.Cluster.CoreV1().Pods(job.Namespace).Create(ctx, pod, dryRun)
	if err != nil {
		return notAdmitted(err)
	}
	leeway := kube.Leeway{Allowed: allowed, Owners: owners}
	difference := leeway.Difference(template, admitted.Finalizers, &admitted.Spec)
	if difference != "" {
		return api.Refused("the cluster would change the Job's pod as it is created: %s", difference)
	}
	return nil
}

func notAdmitted(err error) error {
	if !kube.Rejected(err) {
		return fmt.Errorf("creating the Job as a dry run: %w", err)
	}
	_, full := kubemessage.ExceededQuota(err)
	if full {
		return nil // Stopping the workloads may free enough of the quota.
	}
	return api.Refused("the cluster would not admit the Job: %v", err)
}
