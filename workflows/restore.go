package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// restore returns once admission is open again. If that takes a person's decision, it waits for as long as it takes.
func (op *operation) restore(ctx workflow.Context, why *api.Error) (verdict activities.Verdict, err error) {
	input := activities.EndInput{ID: op.status.ID, Why: why}
	for {
		op.status.Attention = nil
		op.enter(ctx, api.StepRestore)
		err := execute(ctx, "Prove that the executor ended, and restore admission", shared.Restore, input).Get(ctx, &verdict)
		if err == nil {
			return op.awaitServing(ctx, verdict), nil
		}
		stuck, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || stuck.Details(&op.status.Attention) != nil {
			return verdict, err
		}
		resolutions := workflow.GetSignalChannel(ctx, api.SignalResolve)
		// Signals that arrived before the question was asked cannot be answers to it, so they are dropped.
		for resolutions.ReceiveAsync(nil) {
		}
		op.enter(ctx, api.StepNeedsAttention)
		op.notify(ctx)
		input.Resolution = op.awaitPerson(ctx, resolutions)
		if input.Resolution != nil {
			op.status.Resolution = input.Resolution
		}
	}
}

// awaitServing fails an operation whose stopped workloads do not serve again. It does not keep waiting a person who has
// just decided on an operation that failed anyway.
func (op *operation) awaitServing(ctx workflow.Context, verdict activities.Verdict) activities.Verdict {
	if !verdict.Returning || verdict.Error != nil && verdict.Resolution != nil {
		return verdict
	}
	if workflow.GetVersion(ctx, "await-serving", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return verdict
	}
	down := cause(op.do(ctx, "Wait until the stopped workloads serve", shared.AwaitServing))
	switch {
	case down == nil:
	case verdict.Error == nil:
		verdict.Error = api.AsError(api.Failed("the work was done, and %s", down.Message))
	default:
		verdict.Error = api.AsError(api.Failed("%s; also, %s", verdict.Error.Message, down.Message))
	}
	return verdict
}

// awaitPerson returns a person's resolution, or nil if the problem went away by itself, as when a silent node reports
// again. It finds that out by retrying the Restore activity, since retries add nothing to the history.
func (op *operation) awaitPerson(ctx workflow.Context, resolutions workflow.ReceiveChannel) (resolution *api.Resolution) {
	options := patiently()
	options.WaitForCancellation = false
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 2 * time.Second, MaximumInterval: time.Minute}
	looking, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer stop()
	summary := needsPerson("attention", op.status.Attention.Reason)
	retried := execute(looking, summary, shared.Restore, activities.EndInput{ID: op.status.ID})
	workflow.NewSelector(ctx).
		AddFuture(retried, func(workflow.Future) {}).
		AddReceive(resolutions, func(c workflow.ReceiveChannel, _ bool) {
			var payload json.RawMessage
			c.ReceiveAsync(&payload)
			resolution = readResolution(payload)
			// A resolution that names no objections answers the question that the status shows, and nothing that has
			// been found since.
			resolution.Objections = cmp.Or(resolution.Objections, op.status.Attention.Objections)
		}).
		Select(ctx)
	return resolution
}

// readResolution accepts a Resolution, a plain string as the reason, or no payload. It is lenient because Temporal
// drops a signal that does not decode, and the sender would never know.
func readResolution(payload json.RawMessage) *api.Resolution {
	var r api.Resolution
	if json.Unmarshal(payload, &r) != nil {
		// If the payload is not a string either, the defaults below apply.
		_ = json.Unmarshal(payload, &r.Reason)
	}
	return &api.Resolution{
		By:         fmt.Sprintf("%.200s", cmp.Or(r.By, "unknown")),
		Reason:     fmt.Sprintf("%.2000s", cmp.Or(r.Reason, "none given")),
		Objections: fmt.Sprintf("%.200s", r.Objections),
	}
}
