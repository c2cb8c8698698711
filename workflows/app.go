package workflows

import (
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
)

var appWorkflows = []any{AppRecord, AppReconcile, AppPreview, AppDelete, AppUpload}

const kindApp = "apps"

// apps only names activities. It is never called.
var apps *app.Activities

// AppRecord adds objects to an app's inventory. It takes an api.AppRecordRequest.
func AppRecord(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, kindApp, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		return op.do(ctx, "Look the objects up and record them", apps.AppRecordRows)
	})
}

// AppReconcile drops the inventory's rows whose objects are gone. It takes an api.AppReconcileRequest.
func AppReconcile(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, kindApp, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		return op.do(ctx, "Compare the inventory with the cluster", apps.AppReconcileRows)
	})
}

// AppPreview plans an app's deletion. It takes an api.AppPreviewRequest.
func AppPreview(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, kindApp, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		return op.do(ctx, "Make the plan", apps.AppPlan)
	})
}

// AppDelete deletes an app, a wave at a time. It takes an api.AppDeleteRequest.
func AppDelete(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, kindApp, request, func(op *operation, ctx workflow.Context) error {
		op.enter(ctx, api.StepVerify)
		var waves int
		if err := execute(ctx, "Plan, and grant the plan if it has consent", apps.AppPlan, op.status.ID).Get(ctx, &waves); err != nil {
			return err
		}
		op.enter(ctx, api.StepGrant)
		op.enter(ctx, api.StepAwait)
		// A wave keeps its own time, and its heartbeat shows that it is alive.
		ctx = workflow.WithStartToCloseTimeout(ctx, 30*24*time.Hour)
		for wave := 1; wave <= waves; wave++ {
			op.see(ctx, api.Activity{Progress: &api.Progress{Phase: "waves", Done: int64(wave - 1), Total: int64(waves)}})
			summary := fmt.Sprintf("Check again and delete wave %d of %d", wave, waves)
			if err := execute(ctx, summary, apps.AppDeleteWave, app.WaveInput{ID: op.status.ID, Wave: wave}).Get(ctx, nil); err != nil {
				return err
			}
		}
		op.see(ctx, api.Activity{})
		return op.do(ctx, "Check that no object is unknown", apps.AppCheckComplete)
	})
}

// AppUpload stores a part of a long list of objects, and returns its name for api.AppSource.
func AppUpload(ctx workflow.Context, request json.RawMessage) (string, error) {
	return once[string](ctx, "Store the references", apps.AppStoreChunk, request)
}
