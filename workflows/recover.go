package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// Recover ends the operations that lost their workflow. A Schedule runs it every minute.
func Recover(ctx workflow.Context) (found api.Recovery, err error) {
	options := patiently()
	options.ScheduleToCloseTimeout = 10 * time.Minute
	err = execute(workflow.WithActivityOptions(ctx, options), "Look for operations without a workflow", shared.RecoverAbandoned).
		Get(ctx, &found)
	return found, err
}

// EndAbandoned ends an operation as a cancellation would have. It runs under that operation's ID.
func EndAbandoned(ctx workflow.Context) (api.RawResult, error) {
	adopt := func(ctx workflow.Context) workflow.Future {
		return execute(ctx, "Take the operation over", shared.Adopt, workflow.GetInfo(ctx).WorkflowExecution.ID)
	}
	return new(operation).run(ctx, adopt, func(workflow.Context) error {
		return api.Errorf(api.CauseCanceled, "its workflow was terminated, timed out or lost, and recovery ended it")
	})
}
