package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
)

// undoSilence is how long an undo waits, at least, for a sign of "drydock app undo" before it unlocks the app.
const undoSilence = 10 * time.Minute

// AppUndo holds an app while "drydock app undo" creates its saved objects, and then lets go of its volumes. It takes an
// api.AppUndoRequest.
func AppUndo(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		var begun bool
		err := execute(ctx, "Find the deletion, and stop its timer", appActivities.AppUndoBegin, op.status.ID).Get(ctx, &begun)
		if err != nil || !begun {
			return err
		}
		op.enter(ctx, api.StepAwait)
		outcome, err := op.awaitObjects(ctx)
		if err != nil {
			return err
		}
		input := app.UndoInput{ID: op.status.ID, Outcome: *outcome}
		return execute(ctx, "Put the reclaim policies and the inventory back", appActivities.AppUndoEnd, input).Get(ctx, nil)
	})
}

// awaitObjects waits until the CLI says that it has ended. If that is killed, the same command can take its place.
func (op *operation) awaitObjects(ctx workflow.Context) (outcome *api.AppUndoOutcome, err error) {
	command := "drydock app undo " + op.status.Target
	op.see(ctx, api.Activity{Waiting: "waiting for " + command + ", which creates the objects with its user's kubeconfig"})
	ctx, stop := workflow.WithCancel(ctx)
	defer stop()
	heard, timer := false, workflow.NewTimer(ctx, undoSilence)
	for outcome == nil && err == nil {
		// Signals come first, because those that arrived while no worker ran are older than the timer.
		workflow.NewSelector(ctx).
			AddReceive(workflow.GetSignalChannel(ctx, api.SignalAppUndo), func(c workflow.ReceiveChannel, _ bool) {
				var signal api.AppUndoSignal
				c.ReceiveAsync(&signal)
				heard, outcome = true, signal.Outcome
				op.see(ctx, api.Activity{Progress: signal.Progress})
			}).
			AddFuture(timer, func(workflow.Future) {
				err = timer.Get(ctx, nil)
				if err == nil && !heard {
					err = api.Failed("nothing has created objects for %s; the purge stays stopped, so run %s to continue",
						api.Duration(undoSilence), command)
				}
				if err == nil {
					heard, timer = false, workflow.NewTimer(ctx, undoSilence)
				}
			}).
			Select(ctx)
	}
	return outcome, err
}
