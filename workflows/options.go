// Package workflows is the deterministic code: the wrapper that every operation shares, the protocol
// that runs a Job, and one file for each kind of target.
package workflows

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// All returns every workflow function, to be registered under its own name.
func All() []any {
	general := []any{Recover, EndAbandoned, ListOperations, GetOperation, ListItems, ListTargets, Diagnose, CheckSchedule}
	return slices.Concat(general, registryWorkflows, cacheWorkflows, appWorkflows, memberWorkflows, postgresWorkflows, jobWorkflows)
}

// shared only names activities. It is never called.
var shared *activities.Activities

// patiently retries an activity until it succeeds or gives a cause. The heartbeat notices a dead worker.
func patiently() workflow.ActivityOptions {
	return workflow.ActivityOptions{
		StartToCloseTimeout: 30 * time.Minute,
		HeartbeatTimeout:    10 * time.Second,
		WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 200 * time.Millisecond, MaximumInterval: 10 * time.Second,
			NonRetryableErrorTypes: []string{
				string(api.CauseFailed), string(api.CauseBadInput), string(api.CauseRefused),
				string(api.CauseCanceled), string(api.CauseNeedsAttention),
			},
		},
	}
}

// execute starts an activity with the context's options, and a summary for Temporal's UI.
func execute(ctx workflow.Context, summary string, activity any, input ...any) workflow.Future {
	options := workflow.GetActivityOptions(ctx)
	options.Summary = summary
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, input...)
}

// cause reads an api.Error back from the error of an activity or of a child workflow.
func cause(err error) *api.Error {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && api.Cause(failure.Type()).Known() {
		known := &api.Error{Cause: api.Cause(failure.Type()), Message: failure.Message()}
		_ = failure.Details(&known.Code) // Most errors have no details, or details that are not a code.
		return known
	}
	if temporal.IsCanceledError(err) {
		return errCanceled
	}
	return api.AsError(err)
}

var errCanceled = &api.Error{Cause: api.CauseCanceled, Message: "the operation was canceled"}

// failure is how a workflow reports an error: typed by its cause, and never retried.
func failure(err *api.Error, details ...any) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(err.Message, string(err.Cause), nil, details...)
}
