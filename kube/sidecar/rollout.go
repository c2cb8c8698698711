package sidecar

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

func (d Deployment) workload() rollout.Workload {
	return rollout.Workload{Cluster: d.Cluster, Kind: rollout.Deployment, Namespace: d.Namespace, Name: d.Name}
}

// AwaitRollout waits until every pod of the Deployment is of its present template and available. It
// calls waiting whenever the reason for the wait changes. Unlike a plan's Confirm, it takes nothing back.
func (d Deployment) AwaitRollout(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return d.workload().Await(ctx, timeout, waiting)
}

// restart is what attaching and detaching share: one guarded change of the pod template.
type restart struct {
	deployment Deployment
	baseline   *baseline
	warnings   []string
	// change is nil until the template has been changed.
	change *rollout.Change
}

// prepare notes the present state, and tries the admitted template's pod unless told not to.
func (r *restart) prepare(ctx context.Context, admitted *appsv1.Deployment, skipTrial bool, remedy string) (*rollout.Change, rollout.Trial, error) {
	var trial rollout.Trial
	change, err := r.deployment.workload().Begin(ctx, &admitted.Spec.Template)
	if err != nil {
		return nil, trial, err
	}
	change.Check = r.baseline.check
	if !skipTrial {
		trial, err = change.Try(ctx, remedy)
	}
	r.warnings = trial.Warnings
	if warning := r.baseline.warning(); warning != "" {
		r.warnings = append(r.warnings, warning)
	}
	return change, trial, err
}

func (r *restart) write(ctx context.Context, change *rollout.Change, read *appsv1.Deployment, template *corev1.PodTemplateSpec) error {
	err := rollout.Write(ctx, func(ctx context.Context) error {
		_, err := r.deployment.update(ctx, read, template)
		return err
	})
	if err == nil {
		r.change = change
	}
	return err
}

func (r *restart) confirm(ctx context.Context, timeout time.Duration, waiting func(string)) error {
	if r.change == nil {
		return r.deployment.AwaitRollout(ctx, timeout, waiting)
	}
	return r.change.Confirm(ctx, timeout, waiting)
}

func (d Deployment) asWarnings(messages []string) (warnings []api.Warning) {
	for _, message := range messages {
		warnings = append(warnings, api.Warning{Path: d.String(), Message: message})
	}
	return warnings
}
