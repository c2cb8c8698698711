package workflows

import (
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// startTimer starts the workflow that outlives an operation, and later removes what the operation has kept.
func (op *operation) startTimer(ctx workflow.Context, name string, expiry any) {
	timer := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: activities.ChildID(op.status.ID, "expire"), ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON,
		// A timer that a person has canceled must not be set again by a workflow that takes the operation over.
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	})
	if err := workflow.ExecuteChildWorkflow(timer, name, expiry).GetChildWorkflowExecution().Get(ctx, nil); err != nil {
		workflow.GetLogger(ctx).Warn("the timer that removes what the operation has kept was not started; "+
			"an earlier workflow of this operation may have started it", "error", err)
	}
}

// waitUntil returns false if the cancel signal or Temporal's own cancellation comes first.
func waitUntil(ctx workflow.Context, at time.Time) (due bool) {
	return awaitUnlessCanceled(ctx, workflow.NewTimer(ctx, at.Sub(workflow.Now(ctx))))
}

// awaitUnlessCanceled reports whether a future became ready before the workflow was canceled or got the cancel signal.
func awaitUnlessCanceled(ctx workflow.Context, future workflow.Future) (ready bool) {
	workflow.NewSelector(ctx).
		AddFuture(future, func(workflow.Future) { ready = ctx.Err() == nil }).
		AddReceive(workflow.GetSignalChannel(ctx, api.SignalCancel), func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, nil) }).
		Select(ctx)
	return ready
}
