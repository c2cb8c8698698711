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
	timer, cancel := workflow.NewTimer(ctx, at.Sub(workflow.Now(ctx))), workflow.GetSignalChannel(ctx, api.SignalCancel)
	workflow.NewSelector(ctx).
		AddFuture(timer, func(workflow.Future) { due = timer.Get(ctx, nil) == nil }).
		AddReceive(cancel, func(workflow.ReceiveChannel, bool) { cancel.Receive(ctx, nil) }).
		Select(ctx)
	return due
}
