package sidecar

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube/rollout"
)

// Preview makes Apply's dry runs ahead of time, for a caller that has other changes to make first. It reports whether Apply
// will restart the registry.
func (a *Attachment) Preview(ctx context.Context) (restarts bool, err error) {
	restart, err := a.plan.Prepare(ctx)
	if restart == nil || err != nil {
		return false, err
	}
	if err := a.baseline.unverifiable(a.registry); err != nil {
		return false, fmt.Errorf("in %s, %w", a.workload(), err)
	}
	if !a.SkipTrial {
		_, err = restart.Try(ctx, a.plan.Remedy) // Apply tries again, and reports the trial's warnings.
	}
	return true, err
}

// Pod returns the spec of the registry's pods once they have the gate, and the gate's container.
func (a *Attachment) Pod() (corev1.PodSpec, corev1.Container) { return a.plan.Want.Spec, a.change.gate }

// Parts returns what Patch prints: the objects that can be applied as they are, and the patch of the workload.
func (a *Attachment) Parts() (objects []rollout.Document, patch rollout.Patch, err error) {
	patch, err = a.plan.AttachPatch(a.bare, GateContainer)
	return a.plan.Access.Documents(), patch, err
}

// GateImage returns the image of the workload's gate, or "" if it has none. It does not need the registry's settings to be readable.
func (d Deployment) GateImage(ctx context.Context) (string, error) {
	state, err := d.workload().Get(ctx)
	if err != nil {
		return "", err
	}
	if gate := gateOf(&state.Template.Spec); gate != nil {
		return gate.Image, nil
	}
	return "", nil
}

// Workload returns the kind and the name of the registry's workload, such as "Deployment registry/registry".
func (d Deployment) Workload() string { return d.workload().String() }
