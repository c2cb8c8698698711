package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// Activities holds the activities of a scan or a clean, which starts one child operation for each node.
type Activities struct{ Env activities.Env }

// Visits lists the nodes that an operation visits, and says how many of them it works on at once.
type Visits struct {
	Nodes    []string `json:"nodes"`
	Parallel int      `json:"parallel"`
}

// CacheListNodes returns the nodes that were chosen when the operation began.
func (a *Activities) CacheListNodes(ctx context.Context, id string) (Visits, error) {
	_, s, err := activities.LoadSpec[spec](ctx, a.Env.Ledger, id)
	return Visits{Nodes: s.Nodes, Parallel: cmp.Or(s.Config.Parallel, defaultParallel)}, err
}

// CacheGather combines the nodes' results into the operation's report and list of entries. It fails if a node did not
// succeed.
func (a *Activities) CacheGather(ctx context.Context, id string) error {
	op, err := activities.Load(ctx, a.Env.Ledger, id)
	if err != nil {
		return err
	}
	report, err := gather(ctx, a.Env.Ledger, op)
	if err != nil {
		return err
	}
	if report.DryRun {
		err = checkCaps(op.Plan.Rules.Limits.Caps, report)
	}
	return cmp.Or(err, verdict(report))
}

// NodeSet is a set of indexes into Visits.Nodes. It is a bitmap, so that it takes little room in a workflow's history.
type NodeSet []byte

// Has reports whether node i is in the set.
func (s NodeSet) Has(i int) bool { return i/8 < len(s) && s[i/8]&(1<<(i%8)) != 0 }

// With returns the set with node i added.
func (s NodeSet) With(i int) NodeSet {
	grown := make(NodeSet, max(len(s), i/8+1))
	copy(grown, s)
	grown[i/8] |= 1 << (i % 8)
	return grown
}

// WatchInput is the input of CacheWatchNodes.
type WatchInput struct {
	ID string `json:"id"`
	// Known are the nodes that were already reported as needing attention.
	Known NodeSet `json:"known,omitempty"`
}

// CacheWatchNodes waits until more nodes need a person's attention, and returns their indexes. While it waits, its
// heartbeats report what the child operations are doing.
func (a *Activities) CacheWatchNodes(ctx context.Context, in WatchInput) (stuck []int, err error) {
	visits, err := a.CacheListNodes(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	nodes := map[string]string{}
	for _, node := range visits.Nodes {
		nodes[api.CacheNodeID(in.ID, node)] = node
	}
	err = kube.Until(ctx, 0, func(ctx context.Context) error {
		unfinished, err := a.unfinished(ctx, nodes)
		if err != nil {
			return err
		}
		for _, part := range unfinished {
			i := slices.Index(visits.Nodes, nodes[part.ID])
			if part.Attention != nil && !in.Known.Has(i) {
				stuck = append(stuck, i)
			}
		}
		if stuck != nil {
			return nil
		}
		news := a.news(ctx, unfinished, nodes, visits.Nodes)
		activities.Report(ctx, func(shown *api.Activity) { *shown = news })
		return kube.Waiting("no node needs attention")
	})
	if ctx.Err() != nil {
		return nil, nil //nolint:nilerr // every operation cancels its watch at the end, and that should not be logged as an error
	}
	return stuck, err
}

// unfinished returns the status of each running operation whose ID is a key of ids, newest first.
func (a *Activities) unfinished(ctx context.Context, ids map[string]string) (parts []api.Status, err error) {
	parts, err = a.Env.Ledger.Running(ctx)
	return slices.DeleteFunc(parts, func(s api.Status) bool { return ids[s.ID] == "" }), err
}

// news returns what the parent's status shows instead of its count of finished nodes: what the oldest running child is
// waiting for, or else that child's progress.
func (a *Activities) news(ctx context.Context, parts []api.Status, nodes map[string]string, order []string) api.Activity {
	parts = slices.DeleteFunc(parts, func(part api.Status) bool { return part.Attention != nil })
	if len(parts) == 0 || a.Env.Temporal == nil {
		return api.Activity{}
	}
	oldest := parts[len(parts)-1]
	live, err := starter.New(a.Env.Temporal, starter.Options{TaskQueue: a.Env.TaskQueue}).Status(ctx, oldest.ID)
	switch {
	case err != nil:
	// Every child waits briefly for its pod to start, so that wait is shown only once it has become long.
	case live.Waiting != "" && (live.Step == api.StepDrain || time.Since(oldest.StartedAt) > 30*time.Second):
		return api.Activity{Waiting: "node " + nodes[oldest.ID] + ": " + live.Waiting}
	case len(nodes) == 1:
		return api.Activity{Progress: live.Progress}
	case live.Progress != nil:
		node, p := nodes[oldest.ID], *live.Progress
		p.Phase = fmt.Sprintf("node %s (%d of %d): %s", node, slices.Index(order, node)+1, len(order), p.Phase)
		return api.Activity{Progress: &p}
	}
	return api.Activity{}
}
