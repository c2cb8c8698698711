package workflows

import (
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// operation is the state of one operation's workflow.
type operation struct {
	status api.Status
	// request is the workflow's input without its override. Open has validated it.
	request json.RawMessage
	// indexed is set if the namespace has Drydock's search attributes.
	indexed bool
	// dryRun is set if the operation must make a plan first.
	dryRun *activities.DryRun
}

// operate wraps every operation. It validates the request, waits for approval if the target needs it, locks the target,
// and runs work until that ends or is canceled. Whatever happened, it then runs the restore step and stores the result.
func operate(ctx workflow.Context, request json.RawMessage, work func(*operation, workflow.Context) error) (api.RawResult, error) {
	info := workflow.GetInfo(ctx)
	input := activities.OpenInput{
		ID: info.WorkflowExecution.ID, Run: info.FirstRunID, Workflow: info.WorkflowType.Name,
		Kind:      activities.Lookup(info.WorkflowType.Name).Kind,
		Requester: requester(info), Request: request, StartedAt: workflow.Now(ctx), Due: due(ctx),
	}
	if len(request) > api.MaxRequestBytes {
		return api.RawResult{}, failure(api.AsError(api.RequestTooLarge(len(request))))
	}
	own, _, _ := api.CutOverride(request) // Open reports a malformed override.
	op := &operation{request: own}
	open := func(ctx workflow.Context) workflow.Future {
		return execute(ctx, "Validate the request", shared.Open, input)
	}
	return op.run(ctx, open, func(ctx workflow.Context) error {
		if op.dryRun != nil {
			proceed, err := op.planFirst(ctx)
			if err != nil || !proceed {
				return err
			}
		}
		if err := op.do(ctx, "Take the target", shared.Take); err != nil {
			return err
		}
		return work(op, ctx)
	})
}

func (op *operation) run(
	ctx workflow.Context, open func(workflow.Context) workflow.Future, work func(workflow.Context) error,
) (api.RawResult, error) {
	ctx = workflow.WithActivityOptions(ctx, patiently())
	// An operation that is in the ledger must always be restored, so opening and restoring use a context that cannot be
	// canceled.
	always, _ := workflow.NewDisconnectedContext(ctx)
	if err := op.open(always, open); err != nil {
		return api.RawResult{}, err
	}
	why := cause(work(op.cancelable(ctx, always)))
	verdict, err := op.restore(always, why)
	if err != nil {
		return api.RawResult{}, err
	}
	if conclude := conclusions[op.status.Operation]; conclude != nil {
		verdict.Error = conclude(op, always, verdict.Error)
	}
	return op.finish(always, verdict)
}

func (op *operation) open(ctx workflow.Context, open func(workflow.Context) workflow.Future) error {
	info := workflow.GetInfo(ctx)
	op.status = api.Status{ID: info.WorkflowExecution.ID, Operation: info.WorkflowType.Name}
	op.enter(ctx, api.StepStart)
	if err := workflow.SetQueryHandler(ctx, api.QueryStatus, func() (api.Status, error) { return op.status, nil }); err != nil {
		return err
	}
	var opened activities.Opened
	if err := open(ctx).Get(ctx, &opened); err != nil {
		op.end(ctx, cause(err))
		result := api.RawResult{Status: op.status}
		earlier, ok := errors.AsType[*temporal.ApplicationError](err)
		if ok && earlier.HasDetails() {
			// If the earlier run's result cannot be read, this run's status is returned instead.
			_ = earlier.Details(&result)
		}
		return failure(cause(err), result)
	}
	opened.Status.Step, opened.Status.Steps = op.status.Step, op.status.Steps
	op.status, op.indexed, op.dryRun = opened.Status, opened.SearchAttributes, opened.DryRun
	op.index(ctx, keyword(api.AttributeTarget, op.status.Target), keyword(api.AttributeKind, opened.Kind))
	return nil
}

// cancelable returns a context that ends with the cancel signal or with Temporal's own cancellation. Either one also
// revokes the grant at once, because a running activity learns of a cancellation only with its next heartbeat.
func (op *operation) cancelable(ctx, always workflow.Context) workflow.Context {
	cancelable, cancel := workflow.WithCancel(ctx)
	workflow.Go(always, func(always workflow.Context) {
		workflow.NewSelector(always).
			AddReceive(workflow.GetSignalChannel(always, api.SignalCancel), func(c workflow.ReceiveChannel, _ bool) {
				var payload json.RawMessage
				c.ReceiveAsync(&payload)
				op.status.CanceledBy = canceler(payload)
			}).
			AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) {}).
			Select(always)
		cancel()
		execute(always, "Revoke the grant", shared.Revoke, activities.EndInput{ID: op.status.ID, Why: errCanceled})
	})
	return cancelable
}

// do runs an activity that takes the operation's ID and returns only an error.
func (op *operation) do(ctx workflow.Context, summary string, activity any) error {
	return execute(ctx, summary, activity, op.status.ID).Get(ctx, nil)
}

func (op *operation) finish(ctx workflow.Context, verdict activities.Verdict) (api.RawResult, error) {
	final := *op
	final.status.Activity = api.Activity{Executor: verdict.Executor}
	final.status.Resolution, final.status.FiguresUnknown = verdict.Resolution, verdict.FiguresUnknown
	final.status.FreeBytesBefore, final.status.FreeBytesAfter = verdict.FreeBytesBefore, verdict.FreeBytesAfter
	final.end(ctx, verdict.Error)

	// The status query shows the outcome only after this activity has unlocked the target, so a client that sees it can
	// start the next operation at once.
	var result api.RawResult
	if err := execute(ctx, "Store the result and free the target", shared.Finish, final.status).Get(ctx, &result); err != nil {
		return result, err
	}
	op.status = result.Status
	op.publish(ctx)
	op.notify(ctx)
	if result.Cause == api.CauseCanceled {
		return result, temporal.NewCanceledError(result)
	}
	return result, failure(api.AsError(result.Err()), result)
}
