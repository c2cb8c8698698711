package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// FanOut is the activities of an operation that visits many nodes.
type FanOut struct{ Env activities.Env }

// Visits are the nodes of one operation.
type Visits struct {
	Nodes    []string `json:"nodes"`
	Parallel int      `json:"parallel"`
}

// CacheListNodes returns the nodes that the operation's snapshot fixed.
func (f *FanOut) CacheListNodes(ctx context.Context, id string) (Visits, error) {
	op, err := activities.Load(ctx, f.Env.Ledger, id)
	if err != nil {
		return Visits{}, err
	}
	s, err := specOf[spec](op)
	return Visits{Nodes: s.Nodes, Parallel: cmp.Or(s.Config.Parallel, defaultParallel)}, err
}

// CacheGather stores the operation's report and list, and fails if a node did not succeed.
func (f *FanOut) CacheGather(ctx context.Context, id string) error {
	op, err := activities.Load(ctx, f.Env.Ledger, id)
	if err != nil {
		return err
	}
	report, err := gather(ctx, f.Env.Ledger, op)
	if err != nil {
		return err
	}
	return verdict(report)
}

// NodeSet is a set of an operation's nodes, by their position. It stays small in a history.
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

// WatchInput is one wait for a node to need attention.
type WatchInput struct {
	ID string `json:"id"`
	// Known are the nodes that the workflow has stopped waiting for.
	Known NodeSet `json:"known,omitempty"`
}

// CacheWatchNodes returns the positions of the nodes that newly need attention, once there are any.
// Meanwhile its heartbeats carry news of the parts.
func (f *FanOut) CacheWatchNodes(ctx context.Context, in WatchInput) (stuck []int, err error) {
	visits, err := f.CacheListNodes(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	nodes := map[string]string{}
	for _, node := range visits.Nodes {
		nodes[api.CacheNodeID(in.ID, node)] = node
	}
	err = kube.Until(ctx, 0, func(ctx context.Context) error {
		unfinished, err := f.unfinished(ctx, nodes)
		if err != nil {
			return err
		}
		for _, part := range unfinished {
			if i := slices.Index(visits.Nodes, nodes[part.ID]); part.Attention != nil && !in.Known.Has(i) {
				stuck = append(stuck, i)
			}
		}
		if stuck != nil {
			return nil
		}
		news := f.news(ctx, unfinished, nodes)
		activities.Report(ctx, func(a *api.Activity) { *a = news })
		return kube.Waiting("no node needs attention")
	})
	if ctx.Err() != nil {
		return nil, nil //nolint:nilerr // every operation ends its watch this way, which is no error to log
	}
	return stuck, err
}

// unfinished returns the running ones of these operations, newest first.
func (f *FanOut) unfinished(ctx context.Context, ids map[string]string) (parts []api.Status, err error) {
	for request := (api.ListRequest{Running: true}); ; {
		page, err := f.Env.Ledger.List(ctx, request)
		if err != nil {
			return nil, err
		}
		parts = append(parts, slices.DeleteFunc(page.Items, func(s api.Status) bool { return ids[s.ID] == "" })...)
		if request.After = page.Next; page.Next == "" {
			return parts, nil
		}
	}
}

// news is what the parent's status shows in place of its count of nodes: why the oldest part is held
// up, or how far the only one is.
func (f *FanOut) news(ctx context.Context, parts []api.Status, nodes map[string]string) api.Activity {
	parts = slices.DeleteFunc(parts, func(part api.Status) bool { return part.Attention != nil })
	if len(parts) == 0 || f.Env.Temporal == nil {
		return api.Activity{}
	}
	oldest := parts[len(parts)-1]
	live, err := starter.New(f.Env.Temporal, starter.Options{TaskQueue: f.Env.TaskQueue}).Status(ctx, oldest.ID)
	switch {
	case err != nil:
	// Every executor waits a moment for its pod.
	case live.Waiting != "" && (live.Step == api.StepDrain || time.Since(oldest.StartedAt) > 30*time.Second):
		return api.Activity{Waiting: "node " + nodes[oldest.ID] + ": " + live.Waiting}
	case len(nodes) == 1:
		return api.Activity{Progress: live.Progress}
	}
	return api.Activity{}
}
