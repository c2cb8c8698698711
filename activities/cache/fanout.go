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
// Meanwhile its heartbeats say what a part is waiting for.
func (f *FanOut) CacheWatchNodes(ctx context.Context, in WatchInput) (stuck []int, err error) {
	visits, err := f.CacheListNodes(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	nodes := map[string]string{}
	for _, node := range visits.Nodes {
		nodes[api.CacheNodeID(in.ID, node)] = node
	}
	err = activities.Until(ctx, 0, func(ctx context.Context) error {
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
		return kube.Waiting("%s", f.holdUp(ctx, unfinished, nodes))
	})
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

// holdUp says what the oldest part is waiting for, if it has been a while, or returns "".
func (f *FanOut) holdUp(ctx context.Context, parts []api.Status, nodes map[string]string) string {
	for _, part := range slices.Backward(parts) {
		if part.Attention == nil && time.Since(part.StartedAt) > 3*time.Second && f.Env.Temporal != nil {
			live, err := starter.New(f.Env.Temporal, starter.Options{TaskQueue: f.Env.TaskQueue}).Status(ctx, part.ID)
			if err != nil || live.Waiting == "" {
				return ""
			}
			return "node " + nodes[part.ID] + ": " + live.Waiting
		}
	}
	return ""
}
