package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/api"
)

var jobWorkflows = []any{JobRun}

// jobActivities is a nil pointer whose methods name activities for Temporal. They are never called through it.
var jobActivities *job.Activities

// JobRun runs the user's own Job while the target's workloads are stopped. It takes an api.JobRunRequest.
func JobRun(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, func(op *operation, ctx workflow.Context) error {
		var r api.JobRunRequest
		// The Open activity has already decoded the request strictly. A dry run ends here, because the Take activity
		// has made its checks and stored its report.
		err := json.Unmarshal(op.request, &r)
		if err != nil || r.DryRun {
			return err
		}
		if err := op.runJob(ctx); err != nil {
			return err
		}
		return op.do(ctx, "Keep the Job's termination message", jobActivities.JobReport)
	})
}
