package sidecar

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
)

// Attachment is the plan to put a gate into a Deployment.
type Attachment struct {
	Deployment
	// Warnings say what may make the restart slow, or what a collection would still refuse.
	Warnings []api.Warning

	live     *appsv1.Deployment
	bare     *corev1.PodTemplateSpec
	registry *distribution.Registry
	change   change
}

// PlanAttach works out how to attach a gate of this image, and changes nothing. A gate that is there
// already is planned afresh, so attaching again also upgrades or mends it. Hosts are further names of
// the registry.
func (d Deployment) PlanAttach(ctx context.Context, image string, hosts []string) (_ *Attachment, err error) {
	a := &Attachment{Deployment: d}
	if a.live, err = d.Get(ctx); err != nil {
		return nil, err
	}
	if a.bare, err = withoutGate(&a.live.Spec.Template); err != nil {
		return nil, fmt.Errorf("in Deployment %s, %w", d, err)
	}
	if was, _ := readReplaced(a.live.Spec.Template.Annotations); a.Container == "" {
		a.Container = was.Container
	}
	if a.registry, err = a.Registry(ctx, a.bare); err != nil {
		return nil, err
	}
	claim, err := d.Cluster.CoreV1().PersistentVolumeClaims(d.Namespace).Get(ctx, a.registry.Store.Claim, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "claim", d.Namespace+"/"+a.registry.Store.Claim)
	}
	if err := CheckClaim(claim); err != nil {
		return nil, err
	}
	pods, err := d.pods(ctx, a.live)
	if err != nil {
		return nil, err
	}
	if err := a.checkImage(ctx, image, hosts, pods); err != nil {
		return nil, err
	}
	gate, err := newGate(&a.bare.Spec, a.registry, image, d.ObjectName())
	if err != nil {
		return nil, err
	}
	if gate.SecurityContext, err = RunAs(&a.live.Spec.Template.Spec, a.registry.Container, pods); err != nil {
		return nil, err
	}
	if a.change, err = newChange(a.registry, gate); err != nil {
		return nil, err
	}
	a.warn(ctx, claim)
	return a, nil
}

// Apply grants the gate its rights and changes the Deployment. If that restarts the registry, it calls
// announce first and returns true.
func (a *Attachment) Apply(ctx context.Context, announce func()) (bool, error) {
	want := a.change.applied(a.bare)
	admitted, err := a.update(ctx, a.live, want, metav1.DryRunAll)
	if err != nil {
		return false, err
	}
	if gateOf(&admitted.Spec.Template.Spec) == nil {
		return false, api.Refused("this cluster has no native sidecars; the gate needs Kubernetes 1.29 or later")
	}
	if err := a.grant(ctx); err != nil {
		return false, err
	}
	if equality.Semantic.DeepEqual(admitted.Spec.Template, a.live.Spec.Template) {
		return false, nil
	}
	announce()
	_, err = a.update(ctx, a.live, want)
	return err == nil, err
}

var errEdited = errors.New("someone else changed it meanwhile; try again")

// update replaces the pod template, unless it has changed since it was read.
func (d Deployment) update(ctx context.Context, read *appsv1.Deployment, template *corev1.PodTemplateSpec, dryRun ...string) (updated *appsv1.Deployment, err error) {
	err = retryRaces(func() error {
		live, err := d.Get(ctx)
		if err != nil {
			return err
		}
		if live.UID != read.UID || !equality.Semantic.DeepEqual(live.Spec.Template, read.Spec.Template) {
			return errEdited
		}
		if live.Spec.Paused {
			return api.Refused("it is paused; run \"kubectl rollout resume -n %s deployment/%s\" first", d.Namespace, d.Name)
		}
		live.Spec.Template = *template
		updated, err = d.Cluster.AppsV1().Deployments(d.Namespace).Update(ctx, live, metav1.UpdateOptions{DryRun: dryRun})
		return err
	})
	if err != nil {
		return nil, refuseRejected(fmt.Errorf("updating Deployment %s: %w", d, err))
	}
	return updated, nil
}
