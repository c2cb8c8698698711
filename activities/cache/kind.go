package cache

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/builder"
)

// Kind is the cache targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is the kind's part of a snapshot.
type spec struct {
	Config Config   `json:"config"`
	Image  string   `json:"image"`
	Nodes  []string `json:"nodes"`
}

func specOf[Spec any](op *activities.Operation) (s Spec, err error) {
	if err := json.Unmarshal(op.Plan.Spec, &s); err != nil {
		return s, fmt.Errorf("reading the snapshot of operation %s: %w", op.ID, err)
	}
	return s, nil
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	switch workflow {
	case api.WorkflowCacheScan:
		return api.Decode[api.CacheScanRequest](data)
	case api.WorkflowCacheClean:
		return api.Decode[api.CacheCleanRequest](data)
	}
	return nil, api.BadInput("%s is not a workflow of a cache target; use %s or %s", workflow, api.WorkflowCacheScan, api.WorkflowCacheClean)
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) builders(target string) (builder.Builders, error) {
	config, ok := k.Targets[target]
	if !ok {
		return builder.Builders{}, activities.UnknownTarget(KindName, target, k.Targets)
	}
	return config.builders(k.Env.Cluster)
}

// Diagnose looks at the first node only: the others' builders are usually made from the same template.
func (k *Kind) Diagnose(ctx context.Context, target string) error {
	builders, err := k.builders(target)
	if err != nil {
		return err
	}
	nodes, err := liveNodes(ctx, builders, nil)
	if err != nil {
		return err
	}
	_, location, err := builders.Source(ctx, nodes[0])
	if err != nil {
		return err
	}
	cache := &builder.Cache{Builders: builders, Node: nodes[0], Root: location.Path()}
	if err = cache.Certify(ctx, ""); err == nil {
		err = cache.CertifyCronJobs(ctx)
	}
	if kube.IsWaiting(err) {
		return api.Refused("a clean of node %s would wait: %v", nodes[0], err)
	}
	return err
}

// Plan fixes the nodes. It takes no lock: each node's operation takes its own.
func (k *Kind) Plan(ctx context.Context, request api.Request) (snapshot activities.Snapshot, err error) {
	builders, err := k.builders(request.TargetName())
	if err != nil {
		return snapshot, err
	}
	s := spec{Config: k.Targets[request.TargetName()], Image: k.Env.Image}
	if s.Image == "" {
		return snapshot, api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	clean, _ := request.(api.CacheCleanRequest)
	switch scan, scanning := request.(api.CacheScanRequest); {
	case scanning:
		s.Nodes, err = liveNodes(ctx, builders, scan.Nodes)
	case savedID(clean) == "":
		s.Nodes, err = liveNodes(ctx, builders, clean.Nodes)
	default:
		s.Nodes, err = savedNodes(ctx, k.Env.Ledger, clean)
	}
	if err != nil {
		return snapshot, err
	}
	snapshot = activities.Snapshot{
		Namespace: builders.Namespace, ReadOnly: clean.DryRun || request.Workflow() == api.WorkflowCacheScan,
		Subject: corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: builders.Namespace, Name: builders.Namespace},
	}
	return activities.With(snapshot, s, newReport(clean.DryRun, len(s.Nodes)))
}

// liveNodes returns at least one node.
func liveNodes(ctx context.Context, builders builder.Builders, wanted []string) ([]string, error) {
	nodes, err := builders.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	nodes, missing := narrow(nodes, wanted)
	switch {
	case missing != "":
		return nil, api.Refused("node %s has no live builder %s", missing, builders)
	case len(nodes) == 0:
		return nil, api.Refused("there is no live builder %s; only a builder's spec says where the cache is", builders)
	case len(nodes) > api.MaxCacheNodes:
		return nil, api.Refused("%d nodes have builders, and one operation visits at most %d; name some with --node, or split the target",
			len(nodes), api.MaxCacheNodes)
	}
	return nodes, nil
}

// narrow returns the wanted ones of some sorted nodes, or all of them, or else one that is not there.
func narrow(nodes, wanted []string) (_ []string, missing string) {
	if len(wanted) == 0 {
		return nodes, ""
	}
	for _, name := range wanted {
		if _, ok := slices.BinarySearch(nodes, name); !ok {
			return nil, name
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(wanted))), ""
}

// Restore reports on the nodes of an operation that was canceled or lost its workflow, once they have ended.
func (k *Kind) Restore(ctx context.Context, op *activities.Operation) error {
	if op.Ending == nil || op.Ending.Cause != api.CauseCanceled {
		return nil
	}
	_, err := gather(ctx, k.Env.Ledger, op)
	return err
}
