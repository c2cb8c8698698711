package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
	"github.com/drydock-ops/drydock/kube/stop"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Kind holds the registry targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is what a registry operation stores when it starts, and uses until it ends.
type spec struct {
	Config Config         `json:"config"`
	Image  string         `json:"image"`
	Store  store.Location `json:"store"`
	Mode   sidecar.Mode   `json:"mode,omitempty"`
	// Node is where the executor must run. It is empty if no pod mounts the registry's PVC or NFS directory, and the
	// scheduler then chooses.
	Node string `json:"node,omitempty"`
	// Warnings repeats Config.Warnings, which is left out when a Config is encoded.
	Warnings []api.Warning `json:"warnings,omitempty"`
	// Gateless is set if the operation does not rely on a gate, and PullThrough if the registry is a pull-through cache.
	Gateless    bool `json:"gateless,omitempty"`
	PullThrough bool `json:"pullThrough,omitempty"`
	// Confirmed and DefaultWindow are the collector's options of those names.
	Confirmed     bool `json:"confirmed,omitempty"`
	DefaultWindow bool `json:"defaultWindow,omitempty"`
	// Approvable is set for a dry run that a requester is asked to confirm, on a target that needs approval. It lists
	// all that approvers must be shown, and this is the fingerprint of the configuration under which it did.
	Approvable string `json:"approvable,omitempty"`
	// PlanRequests counts the requests of the dry run that the operation carries out.
	PlanRequests api.BucketRequests `json:"planRequests,omitzero"`
	// Stop is what the operation scales to zero, or nil. RunAs is the registry's user if the operation is Gateless.
	Stop  *stop.Set               `json:"stop,omitempty"`
	RunAs *corev1.SecurityContext `json:"runAs,omitempty"`

	// gated is set if the survey found a gate in the workload. It is not stored.
	gated bool
}

func (s spec) volume() volume.Volume {
	return kuberegistry.VolumeOf(s.Store, s.Config.Namespace, s.Node)
}

// KindName is the kind's key in a target's configuration.
const KindName = "registry"

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, err := activities.TargetConfig(KindName, target, k.Targets)
	if err != nil {
		return err
	}
	if err := k.diagnoseAccess(ctx, target, config); err != nil {
		return err
	}
	inUse, _ := k.inUse(ctx, config)
	if inUse.Unknown != "" {
		return api.Refused("no manifest or tag can be collected: %s", inUse.Unknown)
	}
	return nil
}

// diagnoseAccess returns nil if the registry can be collected behind its gate or, if it has none, by stopping it.
func (k *Kind) diagnoseAccess(ctx context.Context, target string, config Config) error {
	d := k.workload(spec{Config: config, Gateless: true})
	admission, err := d.Admission(ctx)
	if err != nil {
		return err
	}
	if err := d.CheckFree(admission, ""); err != nil {
		return err
	}
	live, err := d.Read(ctx)
	if err != nil {
		return err
	}
	s, _, withGate := k.survey(ctx, target, config, access{})
	if withGate == nil {
		if _, err := k.workload(s).Writers(ctx, s.Store, ""); !kube.IsWaiting(err) {
			withGate = err
		}
	}
	meantToStop := config.AllowStop != nil && *config.AllowStop
	if live.Gated() && (withGate != nil || !meantToStop) {
		return withGate
	}
	_, _, withStop := k.survey(ctx, target, config, access{stop: true})
	if withStop == nil || withGate == nil || withGate.Error() == withStop.Error() {
		return withStop
	}
	return fmt.Errorf("%w. With --stop: %w", withGate, withStop)
}

// planJob is planAccess for an operation that never stops the registry.
func planJob[Report any](ctx context.Context, k *Kind, target string, readOnly bool, report Report) (activities.Plan[spec, Report], error) {
	return planAccess(ctx, k, target, access{readOnly: readOnly}, report)
}

// planAccess is the part of a plan that all operations on a registry share. One that writes takes the target and
// its volume. The report is the result's until the executor has delivered its own.
func planAccess[Report any](
	ctx context.Context, k *Kind, target string, how access, report Report,
) (plan activities.Plan[spec, Report], err error) {
	config, err := activities.TargetConfig(KindName, target, k.Targets)
	if err != nil {
		return plan, err
	}
	plan.Snapshot, plan.Report = activities.Snapshot{Namespace: config.Namespace, Timeouts: config.Timeouts, ReadOnly: how.readOnly}, report
	plan.Spec, plan.Subject, err = k.survey(ctx, target, config, how)
	if !how.readOnly {
		plan.Locks = []string{activities.TargetLock(target), plan.Spec.volume().Lock()}
	}
	if set := plan.Spec.Stop; set != nil {
		plan.Locks = slices.Compact(append(plan.Locks, set.Locks()...)) // The set's first lock may be the PVC's again.
		plan.Stopped = set.Members
	}
	return plan, err
}

func (k *Kind) bind(op *activities.Operation, s spec, p program) activities.Target {
	t := &target{spec: s, program: p, kind: k, op: op, deployment: k.workload(s)}
	if s.Stop == nil {
		return t
	}
	return &stopped{target: t, stop: stop.Stop{
		Cluster: k.Env.Cluster, Set: *s.Stop, Scope: op.Scope(), Epoch: op.Epoch, RestoreEpoch: op.RestoreEpoch(), JobUID: op.JobUID,
	}}
}

func (k *Kind) workload(s spec) sidecar.Deployment {
	c := s.Config
	return sidecar.Deployment{
		Cluster: k.Env.Cluster, Namespace: c.Namespace, Name: cmp.Or(c.StatefulSet, c.Deployment), StatefulSet: c.StatefulSet != "",
		Container: c.Container, Gateless: s.Gateless, Node: s.Node,
	}
}
