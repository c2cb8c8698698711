package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
	"github.com/drydock-ops/drydock/kube/sidecar"
)

// Kind is the registry targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is the kind's part of a snapshot.
type spec struct {
	Config Config             `json:"config"`
	Image  string             `json:"image"`
	Store  distribution.Store `json:"store"`
	Mode   sidecar.Mode       `json:"mode,omitempty"`
	// Node is empty if no pod has the claim mounted, and the scheduler may choose.
	Node string `json:"node,omitempty"`
	// Warnings are the configuration's, which its own JSON leaves out.
	Warnings []api.Warning `json:"warnings,omitempty"`
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	switch workflow {
	case api.WorkflowRegistryGC:
		return decodeCollection(data)
	case api.WorkflowRegistryCheck:
		return api.Decode[api.RegistryCheckRequest](data)
	case api.WorkflowRegistryUndo:
		return api.Decode[api.RegistryUndoRequest](data)
	}
	return nil, api.BadInput("%s is not a workflow of a registry target", workflow)
}

// decodeCollection reads a rule's null list as an empty one. The ledger keeps a request as it was decoded,
// and would otherwise lose the blank that the plan has to warn of.
func decodeCollection(data []byte) (api.RegistryGCRequest, error) {
	request, err := api.Decode[api.RegistryGCRequest](data)
	if err != nil {
		return request, err
	}
	var written struct {
		Retention []struct{ Repos, KeepTags json.RawMessage }
	}
	_ = json.Unmarshal(data, &written) // without it, only the warning is lost
	for i, rule := range written.Retention {
		if string(rule.Repos) == "null" {
			request.Retention[i].Repos = []string{}
		}
		if string(rule.KeepTags) == "null" {
			request.Retention[i].KeepTags = []string{}
		}
	}
	return request, nil
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

// Diagnose implements activities.Kind.
func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, ok := k.Targets[target]
	if !ok {
		return activities.UnknownTarget("registry", target, k.Targets)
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

// Plan implements activities.Kind.
func (k *Kind) Plan(ctx context.Context, request api.Request) (activities.Snapshot, error) {
	name := request.TargetName()
	config, ok := k.Targets[name]
	if !ok {
		return activities.Snapshot{}, activities.UnknownTarget("registry", name, k.Targets)
	}
	snapshot := activities.Snapshot{Namespace: config.Namespace, Timeouts: config.Timeouts}
	var report any
	var exclusive bool
	switch r := request.(type) {
	case api.RegistryGCRequest:
		snapshot.ReadOnly, exclusive, report = r.DryRun, r.Exclusive, api.RegistryGCReport{DryRun: r.DryRun, Warnings: []api.Warning{}}
		if err := k.checkCollection(ctx, r); err != nil {
			return snapshot, err
		}
	case api.RegistryCheckRequest:
		snapshot.ReadOnly, report = true, api.RegistryCheckReport{Deep: r.Deep, Warnings: []api.Warning{}}
	case api.RegistryUndoRequest:
		snapshot.ReadOnly, report = r.DryRun, api.RegistryUndoReport{DryRun: r.DryRun, Warnings: []api.Warning{}}
	}

	s, subject, err := k.survey(ctx, config)
	if err != nil {
		return snapshot, err
	}
	if snapshot.Subject = subject; !snapshot.ReadOnly {
		snapshot.Locks = []string{activities.TargetLock(name), kube.ClaimLock(config.Namespace, s.Store.Claim)}
	}
	if exclusive {
		s.Mode = sidecar.Exclusive
	}
	return activities.With(snapshot, s, report)
}

// survey finds the store, and the node and the mode in which it can be collected now.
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

// place puts the executor on the node with the most writers. Locks and mtimes are trusted only within one node.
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
	t := &target{kind: k, op: op}
	if err := json.Unmarshal(op.Plan.Spec, &t.spec); err != nil {
		return nil, fmt.Errorf("reading the snapshot of operation %s: %w", op.ID, err)
	}
	t.deployment = k.deployment(t.Config)
	return t, nil
}

func (k *Kind) deployment(c Config) sidecar.Deployment {
	return sidecar.Deployment{Cluster: k.Env.Cluster, Namespace: c.Namespace, Name: c.Deployment, Container: c.Container}
}
