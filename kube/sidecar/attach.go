package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// Attachment is the plan to put a gate into a Deployment.
type Attachment struct {
	Deployment
	// Warnings say what may make the restart slow, or what a collection would still refuse.
	// Apply may add to them.
	Warnings []api.Warning
	// SkipTrial keeps Apply from trying the new pod against the API server first.
	SkipTrial bool

	live     *appsv1.Deployment
	bare     *corev1.PodTemplateSpec
	registry *distribution.Registry
	change   change
	restart  restart
}

// Gate is how to attach.
type Gate struct {
	Image string
	// Hosts are further names of the registry.
	Hosts []string
	// Resources are set on top of the defaults, and of those that an earlier attach set. An amount of zero means none.
	Resources corev1.ResourceRequirements
}

// PlanAttach works out how to attach a gate of this image, and changes nothing. A gate that is there
// already is planned afresh, so attaching again also upgrades or mends it. Hosts are further names of
// the registry.
func (d Deployment) PlanAttach(ctx context.Context, image string, hosts []string) (*Attachment, error) {
	return d.PlanGate(ctx, Gate{Image: image, Hosts: hosts})
}

// PlanGate is PlanAttach with all of the gate's options.
func (d Deployment) PlanGate(ctx context.Context, options Gate) (_ *Attachment, err error) {
	a := &Attachment{Deployment: d}
	if a.live, err = d.Get(ctx); err != nil {
		return nil, err
	}
	if a.bare, err = withoutGate(&a.live.Spec.Template); err != nil {
		return nil, fmt.Errorf("in Deployment %s, %w", d, err)
	}
	was, _ := readReplaced(a.live.Spec.Template.Annotations)
	a.Container = cmp.Or(a.Container, was.Container)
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
	if err := a.checkImage(ctx, options.Image, options.Hosts, pods); err != nil {
		return nil, err
	}
	if err := a.planChange(options.Image, was.Resources.With(&options.Resources), pods); err != nil {
		return nil, err
	}
	a.restart = restart{deployment: d, baseline: d.observe(ctx, pods, distribution.Port(a.registry.Addr), a.registry.Prefix)}
	if err := a.restart.baseline.contradiction(a.registry); err != nil {
		return nil, fmt.Errorf("in Deployment %s, %w", d, err)
	}
	a.warn(ctx, claim)
	return a, nil
}

func (a *Attachment) planChange(image string, chosen *rollout.Chosen, pods []corev1.Pod) error {
	gate, err := newGate(&a.bare.Spec, a.registry, image, a.ObjectName())
	if err != nil {
		return err
	}
	if gate.Resources, err = gateResources(a.registry.Container.Resources, chosen); err != nil {
		return err
	}
	gate.Env = append(gate.Env, memoryEnv(gate.Resources)...)
	if gate.SecurityContext, err = RunAs(&a.live.Spec.Template.Spec, a.registry.Container, pods); err != nil {
		return err
	}
	a.change, err = newChange(a.registry, gate, chosen)
	return err
}

// Apply grants the gate its rights and changes the Deployment. If that restarts the registry, it first tries
// the new pod and calls announce, and returns true. Call Confirm next.
func (a *Attachment) Apply(ctx context.Context, announce func()) (bool, error) {
	want := a.change.applied(a.bare)
	admitted, err := a.update(ctx, a.live, want, metav1.DryRunAll)
	if err != nil {
		return false, err
	}
	if gateOf(&admitted.Spec.Template.Spec) == nil {
		return false, api.Refused("this cluster has no native sidecars; the gate needs Kubernetes 1.29 or later")
	}
	if equality.Semantic.DeepEqual(admitted.Spec.Template, a.live.Spec.Template) {
		return false, a.grant(ctx)
	}
	if err := a.restart.baseline.unverifiable(a.registry); err != nil {
		return false, fmt.Errorf("in Deployment %s, %w", a, err)
	}
	change, trial, err := a.restart.prepare(ctx, admitted, a.SkipTrial, "if the gate's resources are the cause, set them with --requests and --limits, "+
		"as in --requests memory=64Mi --limits cpu=100m")
	if err != nil {
		return false, err
	}
	a.Warnings = append(a.Warnings, a.asWarnings(slices.Concat(a.restart.warnings, memoryWarning(trial.Pod)))...)
	if gateOf(&a.live.Spec.Template.Spec) == nil {
		change.Undo = a.revoke
	}
	if err := a.grant(ctx); err != nil {
		return false, err
	}
	announce()
	err = a.restart.write(ctx, change, a.live, want)
	return err == nil, err
}

// Confirm waits until the registry answers through the gate as it did before Apply. If it does not, or if ctx
// ends, Confirm puts the old template back, waits until that serves, and returns an error. It calls waiting
// whenever the reason for a wait changes.
func (a *Attachment) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return a.restart.confirm(ctx, timeout, waiting)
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
