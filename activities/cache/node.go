package cache

import (
	"context"
	"errors"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

// NodeKind is the kind of the child operation, or part, that scans or cleans one node. It has no configuration of its
// own: the parent operation says what to do, and a builder pod's spec says where the cache is.
type NodeKind struct{ Env activities.Env }

// nodeSpec is what a part stores when it starts, and uses until it ends.
type nodeSpec struct {
	Config   Config             `json:"config"`
	Image    string             `json:"image"`
	Parent   string             `json:"parent"`
	Scan     bool               `json:"scan,omitempty"`
	Source   api.CacheSource    `json:"source"`
	Location kubecache.Location `json:"location"`
}

// Namespace returns "", because no configured target has this kind.
func (*NodeKind) Namespace(string) string { return "" }

// Diagnose always fails, because no configured target has this kind.
func (*NodeKind) Diagnose(_ context.Context, target string) error {
	return activities.UnknownTarget[Config](NodeKindName, target, nil)
}

func (k *NodeKind) planNode(ctx context.Context, r api.CacheNodeRequest) (plan activities.Plan[nodeSpec, api.CacheNodeReport], err error) {
	parent, whole, err := k.parent(ctx, r)
	if err != nil {
		return plan, err
	}
	s := nodeSpec{Config: whole.Config, Image: whole.Image, Parent: parent.ID, Scan: parent.Workflow == api.WorkflowCacheScan}
	var clean api.CacheCleanRequest
	if !s.Scan {
		if clean, err = activities.RequestOf[api.CacheCleanRequest](parent); err != nil {
			return plan, err
		}
	}
	if savedID(clean) == "" {
		s.Source, s.Location, err = k.liveSource(ctx, s.Config, r.Node)
	} else {
		s.Source, s.Location, err = k.savedSource(ctx, clean, r.Node)
	}
	if err != nil {
		return plan, err
	}
	plan.Snapshot = activities.Snapshot{
		Namespace: s.Config.Namespace, Timeouts: s.Config.Timeouts, Quiet: true, ReadOnly: parent.Plan.ReadOnly, Subject: parent.Plan.Subject,
	}
	if !plan.ReadOnly {
		// The volume is locked as well as the cache's directory. An executor pod mounts the whole volume, so two
		// executors that clean different sub-paths of it would each be stopped because the other can write there.
		plan.Locks = []string{
			activities.TargetLock(r.Target) + " on node " + r.Node,
			"directory " + s.Source.HostPath + " of node " + r.Node, "directory " + s.Location.Volume + " of node " + r.Node,
		}
	}
	plan.Spec = s
	plan.Report = api.CacheNodeReport{CacheFigures: newReport(clean.DryRun, 0).CacheFigures, Source: s.Source}
	return plan, nil
}

// parent loads the scan or clean that the request names, and checks that it is still running and visits this node.
func (k *NodeKind) parent(ctx context.Context, r api.CacheNodeRequest) (_ *activities.Operation, s spec, _ error) {
	parent, err := activities.Load(ctx, k.Env.Ledger, r.Parent)
	if errors.Is(err, ledger.ErrNotFound) || (err == nil && (parent.Kind != KindName || parent.Target != r.Target || parent.Snapshot == nil)) {
		return nil, s, api.BadInput("operation %s is not a scan or a clean of target %s; "+
			"start %s or %s instead, which run this workflow for each node",
			r.Parent, r.Target, api.WorkflowCacheScan, api.WorkflowCacheClean)
	}
	if err == nil {
		s, err = activities.SpecOf[spec](parent)
	}
	if err != nil {
		return nil, s, err
	}
	if !slices.Contains(s.Nodes, r.Node) {
		return nil, s, api.BadInput("operation %s does not visit node %s", parent.ID, r.Node)
	}
	return parent, s, stillActive(parent)
}

func stillActive(parent *activities.Operation) error {
	if parent.Phase != ledger.Active {
		return api.Errorf(api.CauseCanceled, "the parent operation %s has ended", parent.ID)
	}
	return nil
}

func (k *NodeKind) liveSource(
	ctx context.Context, config Config, name string,
) (source api.CacheSource, location kubecache.Location, err error) {
	builders, err := config.builders(k.Env.Cluster)
	if err != nil {
		return source, location, err
	}
	pod, location, err := builders.Source(ctx, name)
	if err != nil {
		return source, location, err
	}
	uid, err := nodeUID(ctx, k.Env.Cluster, name)
	return api.CacheSource{Node: name, NodeUID: uid, Pod: pod.Name, PodUID: string(pod.UID), HostPath: location.Path()}, location, err
}

// savedSource returns the node, builder and directory that a saved scan or dry run read. The clean is later refused if
// the live ones differ.
func (k *NodeKind) savedSource(ctx context.Context, clean api.CacheCleanRequest, node string) (api.CacheSource, kubecache.Location, error) {
	var s nodeSpec
	p, err := k.savedPart(ctx, clean, node)
	if err == nil {
		s, err = activities.SpecOf[nodeSpec](p.op)
	}
	return s.Source, s.Location, err
}

func (k *NodeKind) savedPart(ctx context.Context, clean api.CacheCleanRequest, node string) (part, error) {
	saved, err := loadSaved(ctx, k.Env.Ledger, clean)
	if err != nil {
		return part{}, err
	}
	p, err := loadPart(ctx, k.Env.Ledger, saved, node)
	if err == nil && p.problem != nil {
		err = api.Refused("operation %s saved no list of entries for node %s: %v", saved.ID, node, p.problem)
	}
	return p, err
}

func (k *NodeKind) bind(op *activities.Operation, s nodeSpec) (activities.Target, error) {
	builders, err := s.Config.builders(k.Env.Cluster)
	return &target{
		nodeSpec: s, kind: k, op: op, cache: &kubecache.Cache{Builders: builders, Node: s.Source.Node, Root: s.Source.HostPath},
	}, err
}
