package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// enter moves the status on to a step.
func (op *operation) enter(ctx workflow.Context, step api.Step) {
	op.status.Step = step
	op.status.Steps = append(op.status.Steps, api.StepTime{Step: step, StartedAt: workflow.Now(ctx).UTC()})
	op.publish(ctx)
}

// see copies what a long-running activity last reported into the status.
func (op *operation) see(ctx workflow.Context, activity api.Activity) {
	op.status.Activity = activity
	workflow.SetCurrentDetails(ctx, op.status.String())
}

func (op *operation) end(ctx workflow.Context, err *api.Error) {
	op.status.Step, op.status.Attention, op.status.FinishedAt = api.StepDone, nil, workflow.Now(ctx).UTC()
	if err != nil {
		op.status.Cause, op.status.Message = err.Cause, err.Message
	}
	op.status.Outcome = op.status.Cause.Outcome()
}

// publish shows the step in Temporal's UI and lists.
func (op *operation) publish(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, op.status.String())
	op.index(ctx, keyword(api.AttributeStep, string(op.status.Step)))
}

func (op *operation) index(ctx workflow.Context, attributes ...temporal.SearchAttributeUpdate) {
	if !op.indexed {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, attributes...); err != nil {
		workflow.GetLogger(ctx).Warn("could not set search attributes", "error", err)
	}
}

func keyword(name, value string) temporal.SearchAttributeUpdate {
	return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
}

// notify tries briefly to deliver the operation's events. Those that fail stay in the ledger, and the Recover workflow
// retries them.
func (op *operation) notify(ctx workflow.Context) {
	ctx = workflow.WithScheduleToCloseTimeout(ctx, 5*time.Second)
	if err := op.do(ctx, "Send the event", shared.Notify); err != nil {
		workflow.GetLogger(ctx).Warn("could not deliver the operation's event; recovery will try again", "error", err)
	}
}

// requester returns who started the workflow according to its memo, or else the ID of its parent workflow.
func requester(info *workflow.Info) string {
	var name string
	if payload := info.Memo.GetFields()[api.MemoRequester]; payload != nil {
		// A memo that is not a string is ignored.
		_ = converter.GetDefaultDataConverter().FromPayload(payload, &name)
	}
	if name == "" && info.ParentWorkflowExecution != nil {
		name = "workflow " + info.ParentWorkflowExecution.ID
	}
	return fmt.Sprintf("%.200s", name)
}
