package workflows

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// ListOperations returns a page of the ledger's operations, newest first.
func ListOperations(ctx workflow.Context, request api.ListRequest) (api.Page[api.Status], error) {
	return once[api.Page[api.Status]](ctx, "Read the ledger", shared.ReadOperations, request)
}

// GetOperation returns an operation's result from the ledger, which keeps it after Temporal has deleted the history.
func GetOperation(ctx workflow.Context, id string) (api.RawResult, error) {
	return once[api.RawResult](ctx, "Read the ledger", shared.ReadOperation, id)
}

// GetRequest returns an operation's request from the ledger, so that a client can repeat it.
func GetRequest(ctx workflow.Context, id string) (json.RawMessage, error) {
	return once[json.RawMessage](ctx, "Read the ledger", shared.ReadRequest, id)
}

// ListItems returns a page of a list that is too long for an operation's result, such as the tags that it removed.
func ListItems(ctx workflow.Context, request api.ItemsRequest) (api.Page[json.RawMessage], error) {
	return once[api.Page[json.RawMessage]](ctx, "Read the ledger", shared.ReadItems, request)
}

// GetLog returns the log of an operation's executor, encrypted for the caller.
func GetLog(ctx workflow.Context, request api.LogRequest) ([]byte, error) {
	return once[[]byte](ctx, "Read the log", shared.ReadLog, request)
}

// FollowLog returns the next part of an executor's log, encrypted for the caller. Each part is a workflow of its own, so no
// history grows with the log, and nothing goes on running after a follower has left.
func FollowLog(ctx workflow.Context, request api.FollowLogRequest) (api.LogPart, error) {
	return once[api.LogPart](ctx, "Wait for more of the log", shared.ReadLogPart, request)
}

// ListTargets returns the worker's targets.
func ListTargets(ctx workflow.Context) ([]api.Target, error) {
	return once[[]api.Target](ctx, "Read the configuration and the ledger", shared.ReadTargets)
}

// GetCluster says which cluster the workers act on.
func GetCluster(ctx workflow.Context) (api.Cluster, error) {
	return once[api.Cluster](ctx, "Identify the cluster", shared.ReadCluster)
}

// Diagnose returns what a worker finds when it checks itself and its targets.
func Diagnose(ctx workflow.Context) ([]api.Finding, error) {
	return once[[]api.Finding](ctx, "Check the ledger, the cluster and the targets", shared.DiagnoseWorker)
}

// CheckSchedule fails if a run of the schedule would be refused now, other than for its time.
func CheckSchedule(ctx workflow.Context, schedule api.Schedule) error {
	_, err := once[struct{}](ctx, "Validate the request", shared.CheckScheduled, schedule)
	return err
}

// once is the body of a workflow that runs one short activity. A caller is waiting for the answer, so the retries are
// limited.
func once[Output any](ctx workflow.Context, summary string, activity any, input ...any) (output Output, err error) {
	options := patiently()
	options.ScheduleToCloseTimeout, options.RetryPolicy.MaximumAttempts = 2*time.Minute, 5
	err = execute(workflow.WithActivityOptions(ctx, options), summary, activity, input...).Get(ctx, &output)
	inner, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok && !api.Cause(inner.Type()).Known() {
		err = errors.New(inner.Message())
	}
	return output, failure(cause(err))
}
