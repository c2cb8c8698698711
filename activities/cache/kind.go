package cache

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

// Kind holds the cache targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is what a scan or a clean stores when it starts, and uses until it ends.
type spec struct {
	Config Config   `json:"config"`
	Image  string   `json:"image"`
	Nodes  []string `json:"nodes"`
}

func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) builders(target string) (kubecache.Builders, error) {
	config, err := activities.TargetConfig(KindName, target, k.Targets)
	if err != nil {
		return kubecache.Builders{}, err
	}
	return config.builders(k.Env.Cluster)
}

// Diagnose checks only the first node, because the builders on the other nodes are usually made from the same pod template.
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
	cache := &kubecache.Cache{Builders: builders, Node: nodes[0], Root: location.Path()}
	err = cache.Certify(ctx, "")
	if err == nil {
		err = cache.CertifyCronJobs(ctx)
	}
	if kube.IsWaiting(err) {
		return api.Refused("a clean of node %s would wait: %v", nodes[0], err)
	}
	return err
}

type parentPlan = activities.Plan[spec, api.CacheReport]

func (k *Kind) planScan(ctx context.Context, r api.CacheScanRequest) (parentPlan, error) {
	plan, builders, err := k.newPlan(r.Target, true)
	if err != nil {
		return plan, err
	}
	plan.Spec.Nodes, err = liveNodes(ctx, builders, r.Nodes)
	plan.Report = newReport(false, len(plan.Spec.Nodes))
	return plan, err
}

func (k *Kind) planClean(ctx context.Context, r api.CacheCleanRequest) (parentPlan, error) {
	plan, builders, err := k.newPlan(r.Target, r.DryRun)
	if err != nil {
		return plan, err
	}
	minAge, err := k.minAge(ctx, r)
	if err != nil {
		return plan, err
	}
	plan.Applied = withMinAge(r, minAge)
	if savedID(r) == "" {
		plan.Spec.Nodes, err = liveNodes(ctx, builders, r.Nodes)
	} else {
		plan.Spec.Nodes, err = savedNodes(ctx, k.Env.Ledger, r, minAge)
	}
	plan.Report = newReport(r.DryRun, len(plan.Spec.Nodes))
	return plan, err
}

// newPlan returns the part of a plan that a scan and a clean share. It has no locks, because each node's child
// operation takes its own.
func (k *Kind) newPlan(target string, readOnly bool) (parentPlan, kubecache.Builders, error) {
	builders, err := k.builders(target)
	if err == nil && k.Env.Image == "" {
		err = api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	subject := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: builders.Namespace, Name: builders.Namespace}
	snapshot := activities.Snapshot{Namespace: builders.Namespace, ReadOnly: readOnly, Subject: subject}
	return parentPlan{Snapshot: snapshot, Spec: spec{Config: k.Targets[target], Image: k.Env.Image}}, builders, err
}

// liveNodes returns the nodes that have a live builder, or only the wanted ones. It refuses if there are none.
func liveNodes(ctx context.Context, builders kubecache.Builders, wanted []string) ([]string, error) {
	nodes, err := builders.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	nodes, missing := narrow(nodes, wanted)
	switch {
	case missing != "":
		return nil, api.Refused("node %s has no live builder pod that matches %s", missing, builders)
	case len(nodes) == 0:
		return nil, api.Refused("there is no live builder pod that matches %s, and the cache's path is read from such a pod; "+
			"start one, or correct the target's selector", builders)
	case len(nodes) > api.MaxCacheNodes:
		return nil, api.Refused("%d nodes have builders, and one operation visits at most %d; "+
			"choose some with --node NAME, or split the target in two",
			len(nodes), api.MaxCacheNodes)
	}
	return nodes, nil
}

// narrow returns the wanted nodes, or all nodes if none is named. If a wanted node is not in nodes, which must be
// sorted, it returns that name as missing instead.
func narrow(nodes, wanted []string) (_ []string, missing string) {
	if len(wanted) == 0 {
		return nodes, ""
	}
	for _, name := range wanted {
		_, ok := slices.BinarySearch(nodes, name)
		if !ok {
			return nil, name
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(wanted))), ""
}

// Restore writes the report of an operation that was canceled or that lost its workflow, and so skipped CacheGather. It
// first waits for the child operations to end.
func (k *Kind) Restore(ctx context.Context, op *activities.Operation) error {
	if op.Ending == nil || op.Ending.Cause != api.CauseCanceled {
		return nil
	}
	_, err := gather(ctx, k.Env.Ledger, op)
	return err
}
