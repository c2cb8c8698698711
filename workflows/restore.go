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

// restore returns once admission is back, however long that needs a person.
func (op *operation) restore(ctx workflow.Context, why *api.Error) (verdict activities.Verdict, err error) {
	input := activities.EndInput{ID: op.status.ID, Why: why}
	for {
		op.status.Attention = nil
		op.enter(ctx, api.StepRestore)
		err := execute(ctx, "Prove that the executor ended, and restore admission", shared.Restore, input).Get(ctx, &verdict)
		stuck, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || stuck.Details(&op.status.Attention) != nil {
			return verdict, err
		}
		resolutions := workflow.GetSignalChannel(ctx, api.SignalResolve)
		for resolutions.ReceiveAsync(nil) { // a decision made before the question is no answer to it
		}
		op.enter(ctx, api.StepNeedsAttention)
		op.notify(ctx)
		if input.Resolution = op.awaitPerson(ctx, resolutions); input.Resolution != nil {
			op.status.Resolution = input.Resolution
		}
	}
}

// awaitPerson returns a person's resolution, or nil if the cause went away by itself, as when a silent
// node reports again. Temporal's retries, which add nothing to the history, keep looking for that.
func (op *operation) awaitPerson(ctx workflow.Context, resolutions workflow.ReceiveChannel) (resolution *api.Resolution) {
	options := patiently()
	options.WaitForCancellation = false
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 2 * time.Second, MaximumInterval: time.Minute}
	looking, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer stop()
	workflow.NewSelector(ctx).
		AddFuture(execute(looking, "Look again until the cause is gone", shared.Restore, activities.EndInput{ID: op.status.ID}), func(workflow.Future) {}).
		AddReceive(resolutions, func(c workflow.ReceiveChannel, _ bool) {
			var payload json.RawMessage
			c.ReceiveAsync(&payload)
			resolution = readResolution(payload)
			// The question in the status has not changed since it was asked, whatever has been found since.
			resolution.Objections = cmp.Or(resolution.Objections, op.status.Attention.Objections)
		}).
		Select(ctx)
	return resolution
}

// readResolution takes a Resolution, a bare reason, or nothing: Temporal drops a signal that does not
// decode, and the sender would never know.
func readResolution(payload json.RawMessage) *api.Resolution {
	var r api.Resolution
	if json.Unmarshal(payload, &r) != nil {
		_ = json.Unmarshal(payload, &r.Reason) // neither shape: the defaults below apply
	}
	return &api.Resolution{
		By:         fmt.Sprintf("%.200s", cmp.Or(r.By, "unknown")),
		Reason:     fmt.Sprintf("%.2000s", cmp.Or(r.Reason, "none given")),
		Objections: fmt.Sprintf("%.200s", r.Objections),
	}
}
