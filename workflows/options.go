// Package workflows holds Drydock's Temporal workflows: the wrapper that every operation shares, the steps that run a
// Job, and the workflows of each kind of target.
//
// Other programs may use this package, for example to run an operation as a child workflow. Most need only the names
// and types in package api.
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
	general := []any{
		Recover, EndAbandoned, ListOperations, GetOperation, GetRequest, GetLog, FollowLog, ListItems, ListTargets,
		Diagnose, CheckSchedule, GetCluster,
	}
	return slices.Concat(general, registryWorkflows, cacheWorkflows, appWorkflows, memberWorkflows, postgresWorkflows, jobWorkflows)
}

// conclusions holds the work that an operation has left after its restore step, by the operation's name, so that
// EndAbandoned finds it too. Each takes the operation's error so far, and returns its final one.
var conclusions = map[string]func(*operation, workflow.Context, *api.Error) *api.Error{
	api.WorkflowPostgresRestore: (*operation).concludePostgres,
	api.WorkflowPostgresUndo:    (*operation).concludePostgres,
	api.WorkflowAppDelete:       (*operation).concludeAppDeletion,
}

// shared is a nil pointer whose methods name activities for Temporal. They are never called through it.
var shared *activities.Activities

// patiently returns options that retry an activity until it succeeds or fails with an api.Cause. The heartbeat time-out
// detects a dead worker.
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
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok && api.Cause(failure.Type()).Known() {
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

// failure converts an api.Error into the workflow's error, whose type is the cause and which is never retried.
func failure(err *api.Error, details ...any) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(err.Message, string(err.Cause), nil, details...)
}
