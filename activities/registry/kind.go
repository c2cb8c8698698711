package registry

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/catalog"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
	"github.com/drydock-ops/drydock/kube/sidecar"
)

// Kind holds the registry targets of one worker, and implements activities.JobKind for them.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is what a registry operation stores when it starts, and uses until it ends.
type spec struct {
	Config Config             `json:"config"`
	Image  string             `json:"image"`
	Store  distribution.Store `json:"store"`
	Mode   sidecar.Mode       `json:"mode,omitempty"`
	// Node is where the executor must run. It is empty if no pod mounts the registry's PVC, and the scheduler then
	// chooses.
	Node string `json:"node,omitempty"`
	// Warnings repeats Config.Warnings, which is left out when a Config is encoded.
	Warnings []api.Warning `json:"warnings,omitempty"`
}

const kindName = "registry"

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	request, err := operations.Decode(workflow, data)
	if collection, ok := request.(api.RegistryGCRequest); ok && err == nil {
		misread.KeepBlankLists(data, collection.Retention)
	}
	return request, err
}

// Plan implements activities.Kind.
func (k *Kind) Plan(ctx context.Context, request api.Request) (activities.Snapshot, error) {
	return operations.Plan(ctx, k, request)
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

// Diagnose implements activities.Kind.
func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, err := catalog.Target(kindName, target, k.Targets)
	if err != nil {
		return err
	}
	d := k.deployment(config)
	admission, err := d.Admission(ctx)
	if err != nil {
		return err
	}
	if err := d.CheckFree(admission, ""); err != nil {
		return err
	}
	s, _, err := k.survey(ctx, config)
	if err != nil {
		return err
	}
	if _, err := d.Writers(ctx, s.Store, ""); err != nil && !kube.IsWaiting(err) {
		return err
	}
	if inUse, _ := k.inUse(ctx, config); inUse.Unknown != "" {
		return api.Refused("no manifest or tag can be collected: %s", inUse.Unknown)
	}
	return nil
}

// planJob is the part of a plan that all operations on a registry share. One that writes takes the target and
// its volume. The report is the result's until the executor has delivered its own.
func planJob[Report any](ctx context.Context, k *Kind, target string, readOnly bool, report Report) (plan catalog.Plan[spec, Report], err error) {
	config, err := catalog.Target(kindName, target, k.Targets)
	if err != nil {
		return plan, err
	}
	plan.Snapshot, plan.Report = activities.Snapshot{Namespace: config.Namespace, Timeouts: config.Timeouts, ReadOnly: readOnly}, report
	plan.Spec, plan.Subject, err = k.survey(ctx, config)
	if !readOnly {
		plan.Locks = []string{activities.TargetLock(target), kube.ClaimLock(config.Namespace, plan.Spec.Store.Claim)}
	}
	return plan, err
}

// survey finds where the registry stores its images, on which node the executor must run, and whether pushes can go on
// meanwhile.
func (k *Kind) survey(ctx context.Context, config Config) (s spec, subject corev1.ObjectReference, err error) {
	d := k.deployment(config)
	live, err := d.Get(ctx)
	if err != nil {
		return s, subject, err
	}
	subject = corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: live.Namespace, Name: live.Name, UID: live.UID}
	registry, err := d.Registry(ctx, &live.Spec.Template)
	if err != nil {
		return s, subject, err
	}
	if s = (spec{Config: config, Image: k.Env.Image, Store: registry.Store, Warnings: config.Warnings}); s.Image == "" {
		return s, subject, api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	claim, _, err := k.Env.Cluster.ClaimFacts(ctx, config.Namespace, s.Store.Claim)
	if err != nil {
		return s, subject, err
	}
	if err := sidecar.CheckClaim(claim); err != nil {
		return s, subject, err
	}
	writers, err := k.Env.Cluster.Writers(ctx, config.Namespace, s.Store.Claim, "")
	s.Mode, s.Node = place(writers)
	return s, subject, err
}

// place chooses the node with the most writers for the executor. Pushes can go on only if all writers are on that node,
// because file locks and modification times are trusted only within one node.
func place(writers []corev1.Pod) (mode sidecar.Mode, node string) {
	count := map[string]int{}
	for _, pod := range writers {
		if name := pod.Spec.NodeName; name != "" {
			if count[name]++; cmp.Or(cmp.Compare(count[name], count[node]), cmp.Compare(node, name)) > 0 {
				node = name
			}
		}
	}
	if len(count) == 1 {
		return sidecar.Online, node
	}
	return sidecar.Exclusive, node
}

// Bind implements activities.JobKind.
func (k *Kind) Bind(op *activities.Operation) (activities.Target, error) {
	s, err := catalog.SpecOf[spec](op)
	return &target{spec: s, kind: k, op: op, deployment: k.deployment(s.Config)}, err
}

func (k *Kind) deployment(c Config) sidecar.Deployment {
	return sidecar.Deployment{Cluster: k.Env.Cluster, Namespace: c.Namespace, Name: c.Deployment, Container: c.Container}
}
