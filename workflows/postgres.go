package workflows

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
)

var postgresWorkflows = []any{
	PostgresRestore, PostgresUndo, PostgresDiscard, PostgresBackups, PostgresPart, PostgresExpire, PostgresState, PostgresDrills,
}

// postgresActivities is a nil pointer whose methods name the activities for Temporal. They are never called through it.
var postgresActivities *postgres.Activities

// PostgresRestore restores a database from its backups. It takes an api.PostgresRestoreRequest.
func PostgresRestore(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).restorePostgres)
}

// PostgresUndo puts back the old data that a restore has kept. It takes an api.PostgresUndoRequest. Its steps are those of a
// restore, with other executors.
func PostgresUndo(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).restorePostgres)
}

// PostgresBackups lists a target's backups. It takes an api.PostgresBackupsRequest.
func PostgresBackups(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

func (op *operation) restorePostgres(ctx workflow.Context) error {
	checks, err := op.runPostgresParts(ctx, api.PostgresStepCheck, enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL)
	if err != nil {
		return err
	}
	var proceed bool
	err = execute(ctx, "Judge the checks", postgresActivities.PostgresChecked, checks).Get(ctx, &proceed)
	if err != nil || !proceed {
		return err
	}
	ending := op.runJob(ctx)

	// Once the data may have been swapped, the remaining steps must run even if the workflow is canceled or terminated.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if ending != nil && (!concludesPostgres(ctx) || !op.stopPostgresExecutor(ctx, ending)) {
		return ending
	}
	standbys, err := op.runPostgresParts(ctx, api.PostgresStepStandbys, enumspb.PARENT_CLOSE_POLICY_ABANDON)
	if err != nil {
		return err
	}
	var expiry *api.PostgresExpiry
	err = execute(ctx, "Complete the report", postgresActivities.PostgresRestored, standbys).Get(ctx, &expiry)
	if expiry != nil && !concludesPostgres(ctx) {
		op.startTimer(ctx, api.WorkflowPostgresExpire, *expiry)
	}
	return cmp.Or(ending, err)
}

// concludesPostgres is false for a restore that an earlier release began. That release set the timer for the old data
// before the members were started, and did not wait for them.
func concludesPostgres(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "postgres-conclude", workflow.DefaultVersion, 1) == 1
}

// stopPostgresExecutor stops the executor (the Job's pod) of a restore that is ending early. It reports whether the
// executor has ended and its result is stored. The executor may have swapped the data before it was told to stop.
func (op *operation) stopPostgresExecutor(ctx workflow.Context, why error) bool {
	if op.status.Step != api.StepGrant && op.status.Step != api.StepAwait {
		return false
	}
	op.enter(ctx, api.PostgresStepStop)
	var ended bool
	input := activities.EndInput{ID: op.status.ID, Why: cause(why)}
	err := execute(ctx, "Stop the executor", postgresActivities.PostgresStopExecutor, input).Get(ctx, &ended)
	if err != nil || !ended {
		return false
	}
	var seen activities.Awaited
	read := activities.AwaitInput{ID: op.status.ID, GrantedAt: workflow.Now(ctx), Slice: time.Minute}
	err = execute(ctx, "Read the executor's result", shared.Await, read).Get(ctx, &seen)
	return err == nil && seen.Terminated
}

// concludePostgres runs after the restore step of every restore and undo, including one that recovery has taken over. If
// the data was swapped, it sets the timer that discards the old data, and waits for the database's pods.
func (op *operation) concludePostgres(ctx workflow.Context, verdict *api.Error) *api.Error {
	if !concludesPostgres(ctx) {
		return verdict
	}
	var swapped *postgres.Swapped
	err := execute(ctx, "Find out whether the data was swapped", postgresActivities.PostgresSwapped, op.status.ID).Get(ctx, &swapped)
	if err != nil || swapped == nil {
		return cmp.Or(verdict, cause(err))
	}
	if swapped.Expiry != nil {
		op.startTimer(ctx, api.WorkflowPostgresExpire, *swapped.Expiry)
	}
	if verdict != nil {
		return verdict
	}
	return cause(op.awaitPostgresMembers(ctx, swapped.ReadyTimeout))
}

func (op *operation) awaitPostgresMembers(ctx workflow.Context, timeout api.Duration) error {
	op.status.Activity = api.Activity{Waiting: "the database's pods have " + timeout.String() + " to serve the restored data"}
	op.enter(ctx, api.PostgresStepMembers)
	// The activity enforces the timeout itself, and its heartbeat shows that it is alive, so Temporal's limit can be
	// generous.
	waiting := workflow.WithStartToCloseTimeout(ctx, timeout.Std()+time.Hour)
	looks := postgres.Ended{ID: op.status.ID}
	err := execute(waiting, "Wait for the members", postgresActivities.PostgresAwaitMembers, op.status.ID).Get(ctx, &looks.Parts)
	if err != nil {
		return err
	}
	awaitChildren(ctx, startPostgresParts(ctx, looks.Parts, enumspb.PARENT_CLOSE_POLICY_ABANDON))
	return execute(ctx, "Judge whether they serve the restored data", postgresActivities.PostgresServed, looks).Get(ctx, nil)
}

// PostgresDiscard removes the data that restores have set aside. It takes an api.PostgresDiscardRequest.
func PostgresDiscard(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		parts, err := op.runPostgresParts(ctx, api.PostgresStepDiscard, enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL)
		if len(parts.Parts) == 0 {
			return err
		}
		// The report must list what was removed even if the operation was canceled.
		always, _ := workflow.NewDisconnectedContext(ctx)
		return execute(always, "Add up what was removed", postgresActivities.PostgresDiscarded, parts).Get(always, nil)
	})
}

// PostgresPart is a child operation of a restore or a discard. It runs one Job on one volume.
func PostgresPart(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// runPostgresParts runs the child operations of a step in parallel and waits for them. Their results are in the ledger,
// where the caller's next activity reads them.
func (op *operation) runPostgresParts(ctx workflow.Context, step api.Step, ifTerminated enumspb.ParentClosePolicy) (postgres.Ended, error) {
	ended := postgres.Ended{ID: op.status.ID}
	err := execute(ctx, "Find the volumes to visit", postgresActivities.PostgresParts, op.status.ID, step).Get(ctx, &ended.Parts)
	if err != nil || len(ended.Parts) == 0 {
		return ended, err
	}
	children := startPostgresParts(ctx, ended.Parts, ifTerminated)
	var ids []string
	for _, part := range ended.Parts {
		ids = append(ids, part.ID)
	}
	op.status.Activity = api.Activity{Waiting: "operation " + strings.Join(ids, ", ")}
	op.enter(ctx, step)
	awaitChildren(ctx, children)
	op.see(ctx, api.Activity{})
	return ended, ctx.Err()
}

func startPostgresParts(
	ctx workflow.Context, parts []postgres.Part, ifTerminated enumspb.ParentClosePolicy,
) (children []workflow.ChildWorkflowFuture) {
	for _, part := range parts {
		options := workflow.ChildWorkflowOptions{WorkflowID: part.ID, ParentClosePolicy: ifTerminated, WaitForCancellation: true}
		children = append(children,
			workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), api.WorkflowPostgresPart, part.Request))
	}
	return children
}

func awaitChildren(ctx workflow.Context, children []workflow.ChildWorkflowFuture) {
	for _, child := range children {
		_ = child.Get(ctx, nil) // The next activity reads the child's result from the ledger.
	}
}

// PostgresExpire waits until the old data of one restore is due, and then discards it. The cancel signal keeps the
// data, and so does an undo that has failed to put it back.
func PostgresExpire(ctx workflow.Context, expiry api.PostgresExpiry) error {
	if !waitUntil(ctx, expiry.At) {
		return ctx.Err()
	}
	if workflow.GetVersion(ctx, "undo-keeps-old-data", workflow.DefaultVersion, 1) == 1 {
		asked := execute(workflow.WithActivityOptions(ctx, patiently()), "Find out whether an undo needs the old data",
			postgresActivities.PostgresStillWanted, expiry)
		var wanted bool
		if !awaitUnlessCanceled(ctx, asked) {
			return ctx.Err()
		}
		if err := asked.Get(ctx, &wanted); err != nil || wanted {
			return err
		}
	}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: activities.ChildID(expiry.Operation, "discard"), ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	request := api.PostgresDiscardRequest{Target: expiry.Target, Operations: []string{expiry.Operation}}
	return workflow.ExecuteChildWorkflow(ctx, PostgresDiscard, request).Get(ctx, nil)
}

// PostgresDrills returns a page of the ledger's drills, newest first.
func PostgresDrills(ctx workflow.Context, request api.ListRequest) (api.Page[api.PostgresDrill], error) {
	return once[api.Page[api.PostgresDrill]](ctx, "Read the ledger", postgresActivities.ReadPostgresDrills, request)
}

// PostgresState returns the state of a target's latest restore.
func PostgresState(ctx workflow.Context, target string) (api.PostgresState, error) {
	return once[api.PostgresState](ctx, "Read the ledger", postgresActivities.ReadPostgresState, target)
}
