package workflows

import (
	"encoding/json"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
)

// postgresActivities only names activities. It is never called.
var postgresActivities *postgres.Activities

// PostgresRestore restores a database from its backups. It takes an api.PostgresRestoreRequest.
func PostgresRestore(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, postgres.Name, request, (*operation).restorePostgres)
}

func (op *operation) restorePostgres(ctx workflow.Context) error {
	checks, err := op.runPostgresParts(ctx, api.PostgresStepCheck, enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL)
	if err != nil {
		return err
	}
	var proceed bool
	if err := execute(ctx, "Judge the checks", postgresActivities.PostgresChecked, checks).Get(ctx, &proceed); err != nil || !proceed {
		return err
	}
	if err := op.runJob(ctx); err != nil {
		return err
	}

	// Past the swap the only way out is forward, also for a workflow that is canceled or terminated.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	standbys, err := op.runPostgresParts(ctx, api.PostgresStepStandbys, enumspb.PARENT_CLOSE_POLICY_ABANDON)
	if err != nil {
		return err
	}
	var expiry *api.PostgresExpiry
	if err := execute(ctx, "Complete the report", postgresActivities.PostgresRestored, standbys).Get(ctx, &expiry); err != nil || expiry == nil {
		return err
	}
	timer := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: postgres.ChildID(op.status.ID, "expire"), ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON,
	})
	if err := workflow.ExecuteChildWorkflow(timer, PostgresExpire, *expiry).GetChildWorkflowExecution().Get(ctx, nil); err != nil {
		workflow.GetLogger(ctx).Warn("no new timer was set for the old data", "error", err)
	}
	return nil
}

// PostgresDiscard removes the data that restores have set aside. It takes an api.PostgresDiscardRequest.
func PostgresDiscard(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, postgres.Name, request, func(op *operation, ctx workflow.Context) error {
		parts, err := op.runPostgresParts(ctx, api.PostgresStepDiscard, enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL)
		if len(parts.Parts) == 0 {
			return err
		}
		// What was removed is reported after a cancellation too.
		always, _ := workflow.NewDisconnectedContext(ctx)
		return execute(always, "Add up what was removed", postgresActivities.PostgresDiscarded, parts).Get(always, nil)
	})
}

// PostgresPart runs one Job of a restore or a discard, on one volume.
func PostgresPart(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, postgres.Name, request, (*operation).runJob)
}

// runPostgresParts runs the child operations of a step side by side. The ledger has how each one ended.
func (op *operation) runPostgresParts(ctx workflow.Context, step api.Step, ifTerminated enumspb.ParentClosePolicy) (postgres.Ended, error) {
	ended := postgres.Ended{ID: op.status.ID}
	err := execute(ctx, "Find the volumes to visit", postgresActivities.PostgresParts, op.status.ID).Get(ctx, &ended.Parts)
	if err != nil || len(ended.Parts) == 0 {
		return ended, err
	}
	var children []workflow.ChildWorkflowFuture
	var ids []string
	for _, part := range ended.Parts {
		options := workflow.ChildWorkflowOptions{WorkflowID: part.ID, ParentClosePolicy: ifTerminated, WaitForCancellation: true}
		children = append(children, workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), PostgresPart, part.Request))
		ids = append(ids, part.ID)
	}
	op.status.Activity = api.Activity{Waiting: "operation " + strings.Join(ids, ", ")}
	op.enter(ctx, step)
	for _, child := range children {
		_ = child.Get(ctx, nil) // the next activity judges it
	}
	op.see(ctx, api.Activity{})
	return ended, ctx.Err()
}

// PostgresExpire discards the old data of one restore at its time, unless the cancel signal comes first.
func PostgresExpire(ctx workflow.Context, expiry api.PostgresExpiry) error {
	var due bool
	workflow.NewSelector(ctx).
		AddFuture(workflow.NewTimer(ctx, expiry.At.Sub(workflow.Now(ctx))), func(timer workflow.Future) { due = timer.Get(ctx, nil) == nil }).
		AddReceive(workflow.GetSignalChannel(ctx, api.SignalCancel), func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, nil) }).
		Select(ctx)
	if !due {
		return ctx.Err()
	}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: postgres.ChildID(expiry.Operation, "discard"), ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	request := api.PostgresDiscardRequest{Target: expiry.Target, Operations: []string{expiry.Operation}}
	return workflow.ExecuteChildWorkflow(ctx, PostgresDiscard, request).Get(ctx, nil)
}

// PostgresState returns what the ledger knows of a target.
func PostgresState(ctx workflow.Context, target string) (api.PostgresState, error) {
	return once[api.PostgresState](ctx, "Read the ledger", postgresActivities.ReadPostgresState, target)
}
