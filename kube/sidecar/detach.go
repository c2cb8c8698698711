package sidecar

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
)

// Detachment is the plan to take the gate out of a Deployment.
type Detachment struct {
	Deployment
	// SkipTrial keeps Apply from trying the new pod against the API server first.
	SkipTrial bool

	live    *appsv1.Deployment
	bare    *corev1.PodTemplateSpec
	restart *restart
}

// PlanDetach works out how to detach the gate, and changes nothing.
func (d Deployment) PlanDetach(ctx context.Context) (*Detachment, error) {
	live, err := d.Get(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.checkOpen(ctx); err != nil {
		return nil, err
	}
	bare, err := withoutGate(&live.Spec.Template)
	if err != nil {
		return nil, fmt.Errorf("in Deployment %s, %w", d, err)
	}
	return &Detachment{Deployment: d, live: live, bare: bare, restart: &restart{deployment: d}}, nil
}

// Apply changes the Deployment. If that restarts the registry, it first tries the new pod and calls announce,
// and returns true. Call Confirm next.
func (d *Detachment) Apply(ctx context.Context, announce func()) (bool, error) {
	if equality.Semantic.DeepEqual(*d.bare, d.live.Spec.Template) {
		return false, nil
	}
	admitted, err := d.update(ctx, d.live, d.bare, metav1.DryRunAll)
	if err != nil {
		return false, err
	}
	if d.restart.baseline, err = d.observeGate(ctx); err != nil {
		return false, err
	}
	change, _, err := d.restart.prepare(ctx, admitted, d.SkipTrial, "change that rule first")
	if err != nil {
		return false, err
	}
	announce()
	err = d.restart.write(ctx, change, d.live, d.bare)
	return err == nil, err
}

// observeGate needs none of the registry's settings, so that one that attach would refuse can be detached.
func (d *Detachment) observeGate(ctx context.Context) (*baseline, error) {
	gate := gateOf(&d.live.Spec.Template.Spec)
	if gate == nil {
		return &baseline{}, nil
	}
	pods, err := d.pods(ctx, d.live)
	if err != nil {
		return nil, err
	}
	var prefix string
	if registry, err := d.Registry(ctx, &d.live.Spec.Template); err == nil {
		prefix = registry.Prefix
	}
	return d.observe(ctx, pods, distribution.Port(flag(gate, "listen")), prefix), nil
}

// Warnings say what Apply could not make sure of.
func (d *Detachment) Warnings() []api.Warning { return d.asWarnings(d.restart.warnings) }

// Confirm is as the Attachment's: the registry must answer without the gate as it did with it.
func (d *Detachment) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return d.restart.confirm(ctx, timeout, waiting)
}

// Tidy deletes the objects that the gates needed. Call it after the rollout.
func (d *Detachment) Tidy(ctx context.Context) error {
	config, err := d.configMap(ctx)
	if err != nil {
		return err
	}
	if err := d.CheckFree(admissionIn(config), ""); err != nil {
		return err
	}
	name := d.ObjectName()
	if config != nil {
		unchanged := metav1.NewRVDeletionPrecondition(config.ResourceVersion)
		if err := d.Cluster.CoreV1().ConfigMaps(d.Namespace).Delete(ctx, name, *unchanged); kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ConfigMap %s/%s: %w", d.Namespace, name, err)
		}
	}
	return errors.Join(remove(ctx, d.Cluster.CoordinationV1().Leases(d.Namespace), name), d.revoke(ctx))
}

func (d Deployment) checkOpen(ctx context.Context) error {
	admission, err := d.Admission(ctx)
	if err != nil {
		return refuseRejected(err)
	}
	return d.CheckFree(admission, "")
}
