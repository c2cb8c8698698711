package workflows

import (
	"encoding/json"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/api"
)

var cacheWorkflows = []any{CacheScan, CacheClean, CacheNode}

// cacheActivities is a nil pointer whose methods name activities for Temporal. They are never called through it.
var cacheActivities *cache.Activities

// CacheScan measures a cache on every node. It takes an api.CacheScanRequest.
func CacheScan(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).visitCacheNodes)
}

// CacheClean removes entries of a cache on every node. It takes an api.CacheCleanRequest.
func CacheClean(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).visitCacheNodes)
}

// CacheNode is the child workflow that CacheScan and CacheClean start for each node. It takes an api.CacheNodeRequest.
func CacheNode(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// visitCacheNodes runs a child workflow for each node, a few at a time. It reads the children's results from the ledger
// afterwards, so a child that was terminated is counted like any other.
func (op *operation) visitCacheNodes(ctx workflow.Context) error {
	var visits cache.Visits
	if err := execute(ctx, "List the nodes", cacheActivities.CacheListNodes, op.status.ID).Get(ctx, &visits); err != nil {
		return err
	}
	op.enter(ctx, api.StepAwait)
	f := &cacheFanOut{op: op, Visits: visits, events: workflow.NewSelector(ctx), running: map[int]bool{}}
	// After a cancellation the loop still waits for the running children, so the watch must not be canceled with it.
	watching, stop := workflow.NewDisconnectedContext(ctx)
	for f.watch(watching); ; f.events.Select(ctx) {
		for ctx.Err() == nil && f.started < len(f.Nodes) && len(f.running) < f.Parallel {
			f.start(ctx)
		}
		op.see(ctx, api.Activity{Progress: &api.Progress{Phase: "nodes", Done: int64(f.started - len(f.running)), Total: int64(len(f.Nodes))}})
		if len(f.running) == 0 {
			break
		}
	}
	stop()
	if ctx.Err() != nil {
		return ctx.Err() // The restore step reports what the nodes did until now.
	}
	return op.do(ctx, "Gather the nodes' results", cacheActivities.CacheGather)
}

// cacheFanOut tracks the child workflows of one operation. It identifies a node by its index in Nodes.
type cacheFanOut struct {
	cache.Visits
	op      *operation
	events  workflow.Selector
	started int
	running map[int]bool
	stuck   cache.NodeSet
}

func (f *cacheFanOut) start(ctx workflow.Context) {
	i, status := f.started, f.op.status
	f.started, f.running[i] = i+1, true
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:    api.CacheNodeID(status.ID, f.Nodes[i]),
		StaticSummary: fmt.Sprintf("Node %s (%d of %d)", f.Nodes[i], i+1, len(f.Nodes)),
		// Children are canceled rather than terminated, because a terminated workflow would skip its restore step.
		ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL, WaitForCancellation: true,
	})
	child := workflow.ExecuteChildWorkflow(ctx, api.WorkflowCacheNode, api.CacheNodeRequest{
		Target: status.Target, Parent: status.ID, Node: f.Nodes[i],
	})
	f.events.AddFuture(child, func(workflow.Future) { delete(f.running, i) })
}

// watch stops counting a child that waits for a person as running, so that the next node can start. That child
// continues on its own.
func (f *cacheFanOut) watch(ctx workflow.Context) {
	options := patiently()
	options.StartToCloseTimeout, options.WaitForCancellation = 30*24*time.Hour, false
	input := cache.WatchInput{ID: f.op.status.ID, Known: f.stuck}
	watch := execute(workflow.WithActivityOptions(ctx, options), "Watch for nodes that need attention", cacheActivities.CacheWatchNodes, input)
	f.events.AddFuture(watch, func(watch workflow.Future) {
		var stuck []int
		if watch.Get(ctx, &stuck) != nil {
			return
		}
		for _, i := range stuck {
			f.stuck = f.stuck.With(i)
			delete(f.running, i)
		}
		f.watch(ctx)
	})
}
