package sidecar

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// Detachment is the plan to take the gate out of a Deployment.
type Detachment struct {
	Deployment
	live *appsv1.Deployment
	bare *corev1.PodTemplateSpec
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
	return &Detachment{Deployment: d, live: live, bare: bare}, nil
}

// Apply changes the Deployment. If that restarts the registry, it calls announce first and returns true.
func (d *Detachment) Apply(ctx context.Context, announce func()) (bool, error) {
	if equality.Semantic.DeepEqual(*d.bare, d.live.Spec.Template) {
		return false, nil
	}
	announce()
	_, err := d.update(ctx, d.live, d.bare)
	return err == nil, err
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
	return errors.Join(
		remove(ctx, d.Cluster.CoordinationV1().Leases(d.Namespace), name),
		remove(ctx, d.Cluster.RbacV1().RoleBindings(d.Namespace), name),
		remove(ctx, d.Cluster.RbacV1().Roles(d.Namespace), name),
	)
}

func (d Deployment) checkOpen(ctx context.Context) error {
	admission, err := d.Admission(ctx)
	if err != nil {
		return refuseRejected(err)
	}
	return d.CheckFree(admission, "")
}
