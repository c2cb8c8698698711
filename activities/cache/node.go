package cache

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube/builder"
)

// NodeKind is the part of a scan or clean on one node. It has no configuration: its parent's snapshot
// and request say what to do, and a live builder says where.
type NodeKind struct{ Env activities.Env }

// nodeSpec is the kind's part of a snapshot.
type nodeSpec struct {
	Config   Config           `json:"config"`
	Image    string           `json:"image"`
	Parent   string           `json:"parent"`
	Scan     bool             `json:"scan,omitempty"`
	Source   api.CacheSource  `json:"source"`
	Location builder.Location `json:"location"`
}

// Decode implements activities.Kind.
func (*NodeKind) Decode(workflow string, data []byte) (api.Request, error) {
	if workflow != api.WorkflowCacheNode {
		return nil, api.BadInput("%s is not a workflow of a cache's node", workflow)
	}
	return api.Decode[api.CacheNodeRequest](data)
}

// Namespace implements activities.Kind. No target is of this kind.
func (*NodeKind) Namespace(string) string { return "" }

// Diagnose implements activities.Kind. No target is of this kind.
func (*NodeKind) Diagnose(_ context.Context, target string) error {
	return activities.UnknownTarget[Config](NodeKindName, target, nil)
}

// Plan implements activities.Kind.
func (k *NodeKind) Plan(ctx context.Context, request api.Request) (snapshot activities.Snapshot, err error) {
	r, _ := request.(api.CacheNodeRequest) // Decode made it
	parent, whole, err := k.parent(ctx, r)
	if err != nil {
		return snapshot, err
	}
	s := nodeSpec{Config: whole.Config, Image: whole.Image, Parent: parent.ID, Scan: parent.Workflow == api.WorkflowCacheScan}
	var clean api.CacheCleanRequest
	if !s.Scan {
		if clean, err = api.Decode[api.CacheCleanRequest](parent.Request); err != nil {
			return snapshot, err
		}
	}
	if savedID(clean) == "" {
		s.Source, s.Location, err = k.liveSource(ctx, s.Config, r.Node)
	} else {
		s.Source, s.Location, err = k.savedSource(ctx, clean, r.Node)
	}
	if err != nil {
		return snapshot, err
	}
	snapshot = activities.Snapshot{
		Namespace: s.Config.Namespace, Timeouts: s.Config.Timeouts, Quiet: true, ReadOnly: parent.Plan.ReadOnly, Subject: parent.Plan.Subject,
	}
	if !snapshot.ReadOnly {
		// An executor mounts the whole volume, so two on sub-paths of one would each stop the other as a writer.
		snapshot.Locks = []string{
			activities.TargetLock(r.Target) + " on node " + r.Node,
			"directory " + s.Source.HostPath + " of node " + r.Node, "directory " + s.Location.Volume + " of node " + r.Node,
		}
	}
	return activities.With(snapshot, s, api.CacheNodeReport{CacheFigures: newReport(clean.DryRun, 0).CacheFigures, Source: s.Source})
}

// parent returns the running operation that has this node to visit.
func (k *NodeKind) parent(ctx context.Context, r api.CacheNodeRequest) (_ *activities.Operation, s spec, _ error) {
	parent, err := activities.Load(ctx, k.Env.Ledger, r.Parent)
	if errors.Is(err, ledger.ErrNotFound) || (err == nil && (parent.Kind != KindName || parent.Target != r.Target || parent.Snapshot == nil)) {
		return nil, s, api.BadInput("%s is no scan or clean of target %s; start %s or %s, which start this workflow for each node",
			r.Parent, r.Target, api.WorkflowCacheScan, api.WorkflowCacheClean)
	}
	if err == nil {
		s, err = specOf[spec](parent)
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
		return api.Errorf(api.CauseCanceled, "operation %s, of which this is a part, has ended", parent.ID)
	}
	return nil
}

func (k *NodeKind) liveSource(ctx context.Context, config Config, name string) (source api.CacheSource, location builder.Location, err error) {
	builders, err := config.builders(k.Env.Cluster)
	if err != nil {
		return source, location, err
	}
	var pod *corev1.Pod
	if pod, location, err = builders.Source(ctx, name); err != nil {
		return source, location, err
	}
	uid, err := nodeUID(ctx, k.Env.Cluster, name)
	return api.CacheSource{Node: name, NodeUID: uid, Pod: pod.Name, PodUID: string(pod.UID), HostPath: location.Path()}, location, err
}

// savedSource is the one that the saved list was made from. The steps hold the live one against it.
func (k *NodeKind) savedSource(ctx context.Context, clean api.CacheCleanRequest, node string) (api.CacheSource, builder.Location, error) {
	var s nodeSpec
	p, err := k.savedPart(ctx, clean, node)
	if err == nil {
		s, err = specOf[nodeSpec](p.op)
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
		err = api.Refused("%s has no list for this node: %v", saved.ID, p.problem)
	}
	return p, err
}

// Bind implements activities.JobKind.
func (k *NodeKind) Bind(op *activities.Operation) (activities.Target, error) {
	s, err := specOf[nodeSpec](op)
	if err != nil {
		return nil, err
	}
	builders, err := s.Config.builders(k.Env.Cluster)
	return &target{nodeSpec: s, kind: k, op: op, cache: &builder.Cache{Builders: builders, Node: s.Source.Node, Root: s.Source.HostPath}}, err
}
