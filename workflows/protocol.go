package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// runJob runs the first five steps of the protocol. The sixth, restore, is run by operate after every operation.
func (op *operation) runJob(ctx workflow.Context) error {
	for _, step := range []struct {
		name     api.Step
		summary  string
		activity any
	}{
		{api.StepDrain, "Close admission and certify the writers", shared.Drain},
		{api.StepSubmit, "Create the Job, suspended", shared.Submit},
		{api.StepVerify, "Compare the Job and its pod with the live source", shared.Verify},
		{api.StepGrant, "Check once more and let the one pod run", shared.Grant},
	} {
		op.enter(ctx, step.name)
		if err := op.do(ctx, step.summary, step.activity); err != nil {
			return err
		}
	}
	return op.await(ctx)
}

// await watches the executor with a series of short activities, because only an activity's result can update the status
// query and the first page in Temporal's UI.
func (op *operation) await(ctx workflow.Context) error {
	op.status.Executor = api.ExecutorWaiting
	op.enter(ctx, api.StepAwait)
	granted := workflow.Now(ctx)
	for {
		waited := workflow.Now(ctx).Sub(granted)
		input := activities.AwaitInput{
			ID: op.status.ID, GrantedAt: granted, Slice: slice(waited), Refresh: max(5*time.Second, waited/4), Known: op.status.Activity,
		}
		var seen activities.Awaited
		if err := execute(ctx, op.withProgress("Watch the executor"), shared.Await, input).Get(ctx, &seen); err != nil {
			return err
		}
		op.see(ctx, seen.Activity)
		if seen.Terminated {
			return nil
		}
	}
}

// slice returns how long one such activity lasts. It grows with the time waited, so that a wait of weeks fits in one
// history.
func slice(waited time.Duration) time.Duration {
	if waited < time.Hour {
		return time.Minute
	}
	return 10 * time.Minute
}
