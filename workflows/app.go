package workflows

import (
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
)

var appWorkflows = []any{AppRecord, AppReconcile, AppPreview, AppDelete, AppUpload, AppUndo, AppPurge, AppExpire}

// appActivities is a nil pointer whose methods name activities for Temporal. They are never called through it.
var appActivities *app.Activities

// AppRecord adds objects to an app's inventory. It takes an api.AppRecordRequest.
func AppRecord(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return inspectApp(ctx, request, "Look the objects up and record them", appActivities.AppRecordRows)
}

// AppReconcile removes objects that no longer exist from an app's inventory. It takes an api.AppReconcileRequest.
func AppReconcile(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return inspectApp(ctx, request, "Compare the inventory with the cluster", appActivities.AppReconcileRows)
}

// AppPreview plans an app's deletion. It takes an api.AppPreviewRequest.
func AppPreview(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return inspectApp(ctx, request, "Make the plan", appActivities.AppPlan)
}

// inspectApp runs an operation that consists of one activity and changes nothing in the cluster.
func inspectApp(ctx workflow.Context, request json.RawMessage, summary string, activity any) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		return op.do(ctx, summary, activity)
	})
}

// AppDelete deletes an app in waves, each of which is confirmed gone before the next starts. It takes an
// api.AppDeleteRequest.
func AppDelete(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		var waves int
		if err := execute(ctx, "Plan, and grant the plan if it has consent", appActivities.AppPlan, op.status.ID).Get(ctx, &waves); err != nil {
			return err
		}
		op.enter(ctx, api.StepGrant)
		op.enter(ctx, api.StepAwait)
		// The activity enforces the request's own time-out, and its heartbeat detects a dead worker.
		ctx = workflow.WithStartToCloseTimeout(ctx, 30*24*time.Hour)
		for wave := 1; wave <= waves; wave++ {
			op.see(ctx, api.Activity{Progress: &api.Progress{Phase: "waves", Done: int64(wave - 1), Total: int64(waves)}})
			summary := fmt.Sprintf("Check again and delete wave %d of %d", wave, waves)
			if err := execute(ctx, summary, appActivities.AppDeleteWave, app.WaveInput{ID: op.status.ID, Wave: wave}).Get(ctx, nil); err != nil {
				return err
			}
		}
		op.see(ctx, api.Activity{})
		return op.do(ctx, "Check that no object is unknown", appActivities.AppCheckComplete)
	})
}

// AppUpload stores one part of a long list of objects, and returns the name to put in api.AppSource.Chunks.
func AppUpload(ctx workflow.Context, request json.RawMessage) (string, error) {
	return once[string](ctx, "Store the references", appActivities.AppStoreChunk, request)
}
