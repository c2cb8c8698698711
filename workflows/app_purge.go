package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// purgeAgainAfter is how long the timer waits after a purge that failed, and while an undo has the saved objects.
const purgeAgainAfter = 6 * time.Hour

// concludeAppDeletion runs after the restore step of every AppDelete, including one that recovery has taken over. If the
// deletion has kept something, it sets the timer that purges that.
func (op *operation) concludeAppDeletion(ctx workflow.Context, verdict *api.Error) *api.Error {
	if workflow.GetVersion(ctx, "app-undo-window", workflow.DefaultVersion, 1) != 1 {
		return verdict
	}
	expiry := api.AppExpiry{Target: op.status.Target, Operation: op.status.ID}
	deletion, err := savedBy(ctx, expiry)
	if deletion != nil {
		expiry.At = deletion.Until
		op.startTimer(ctx, api.WorkflowAppExpire, expiry)
	}
	return cmp.Or(verdict, cause(err))
}

func savedBy(ctx workflow.Context, expiry api.AppExpiry) (deletion *api.AppSaved, err error) {
	err = execute(ctx, "Read what the deletion has kept", appActivities.AppSavedBy, expiry.Target, expiry.Operation).Get(ctx, &deletion)
	return deletion, err
}

// AppExpire waits until the undo window of one deletion has ended, and then purges what it has kept. The cancel signal keeps
// that until a person purges it.
func AppExpire(ctx workflow.Context, expiry api.AppExpiry) error {
	ctx = workflow.WithActivityOptions(ctx, patiently())
	for next := expiry.At; waitUntil(ctx, next); {
		deletion, err := savedBy(ctx, expiry)
		if deletion == nil {
			return err
		}
		now := workflow.Now(ctx)
		next = now.Add(purgeAgainAfter)
		switch {
		case deletion.State == api.AppSavedUndoing:
		case deletion.Until.After(now):
			next = deletion.Until // A later deletion has continued this one.
		case purgeExpired(ctx, expiry, now) == nil:
			return nil
		}
	}
	return ctx.Err()
}

// purgeExpired puts the time in the purge's ID, because a purge that has failed cannot run again under its own.
func purgeExpired(ctx workflow.Context, expiry api.AppExpiry, now time.Time) error {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:        activities.ChildID(expiry.Operation, "purge-"+now.UTC().Format("20060102-1504")),
		ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	request := api.AppPurgeRequest{Target: expiry.Target, Operation: expiry.Operation, Expired: true}
	return workflow.ExecuteChildWorkflow(ctx, api.WorkflowAppPurge, request).Get(ctx, nil)
}

// AppPurge removes the objects that a deletion has saved, and the volumes that it holds. It takes an api.AppPurgeRequest.
func AppPurge(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepAwait)
		return op.do(ctx, "Give up the held volumes, and remove the saved objects", appActivities.AppPurgeSaved)
	})
}
