package sidecar

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Detachment is a plan to remove the gate from a registry's pods.
type Detachment struct {
	Deployment
	// SkipTrial makes Apply skip the dry run in which the API server checks the new pod.
	SkipTrial bool

	// The state is behind a pointer because released programs may compare Detachments.
	*detaching
}

type detaching struct {
	plan     rollout.Plan
	warnings []api.Warning
}

// PlanDetach works out how to detach the gate, and changes nothing. It refuses while an operation is running.
func (d Deployment) PlanDetach(ctx context.Context) (*Detachment, error) {
	plan, err := d.newPlan(ctx)
	if err != nil {
		return nil, err
	}
	admission, err := d.Admission(ctx)
	if err != nil {
		return nil, rollout.RefuseRejected(err)
	}
	if err := d.CheckFree(admission, ""); err != nil {
		return nil, err
	}
	detachment := &Detachment{Deployment: d, detaching: &detaching{plan: plan}}
	detachment.keepRedisOff(ctx)
	return detachment, nil
}

// keepRedisOff leaves the descriptor cache off if it is in Redis, which still lists the blobs that were collected behind
// the gate.
func (d *Detachment) keepRedisOff(ctx context.Context) {
	was, gated := readReplaced(d.plan.Live.Template.Annotations)
	bare := d.Deployment
	bare.Container, bare.AnyProduct = was.Container, true
	// A registry whose settings cannot be read must still be detachable.
	if live, err := bare.live(ctx, d.plan.Live, d.plan.Want); !gated || err != nil || !live.CachesInRedis() {
		return
	}
	setEnv(&d.plan.Want.Spec, was.Container, envCache, &corev1.EnvVar{Name: envCache, Value: cacheOff})
	d.warnings = d.asWarnings([]string{"the descriptor cache stays off, because Redis may still list collected blobs; " +
		"empty the registry's database in Redis before you change " + envCache})
}

// Apply removes the gate from the pod template. It returns true if that restarts the registry, in which case it first
// has the API server check the new pod in a dry run, and then calls announce. Call Confirm next.
func (d *Detachment) Apply(ctx context.Context, announce func()) (bool, error) {
	restart, err := d.plan.Prepare(ctx)
	if restart == nil || err != nil {
		return false, err
	}
	baseline, err := d.observeGate(ctx)
	if err != nil {
		return false, err
	}
	restart.Check = baseline.check
	restarted, err := d.plan.Apply(ctx, d.SkipTrial, announce)
	d.warnings = append(d.warnings, d.asWarnings(d.plan.Trial.Warnings, baseline.warnings(), keptWarning(d.plan.Live))...)
	return restarted, err
}

// observeGate records how the registry answers through the gate. It does not depend on the registry's settings being
// readable, so that a registry which attach would refuse can still be detached.
func (d *Detachment) observeGate(ctx context.Context) (*baseline, error) {
	live := d.plan.Live
	gate := gateOf(&live.Template.Spec)
	if gate == nil {
		return &baseline{}, nil
	}
	pods, err := d.plan.Selected(ctx, live)
	if err != nil {
		return nil, err
	}
	var prefix string
	if registry, err := d.Registry(ctx, live.WithClaims(live.Template)); err == nil {
		prefix = registry.Prefix
	}
	return d.observe(ctx, pods, kuberegistry.Port(flag(gate, "listen")), prefix), nil
}

// Warnings lists the checks that Apply could not make, and any setting that is not restored.
func (d *Detachment) Warnings() []api.Warning { return d.warnings }

// Confirm waits until the registry answers without the gate as it did with it, and otherwise rolls back, as
// Attachment.Confirm does.
func (d *Detachment) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return d.plan.Confirm(ctx, timeout, waiting)
}

// Tidy deletes the gate's ConfigMap, Lease, Role and RoleBinding. Call it after the rollout, because the old pods need
// them.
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
	return errors.Join(rollout.Remove(ctx, d.Cluster.CoordinationV1().Leases(d.Namespace), d.meta()), d.access("").Revoke(ctx))
}
