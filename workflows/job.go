package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/api"
)

var jobWorkflows = []any{JobRun}

// JobRun runs a target's own Job while its workloads are stopped. It takes an api.JobRunRequest.
func JobRun(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, "job", request, func(op *operation, ctx workflow.Context) error {
		var r api.JobRunRequest
		// Taking the target has made a dry run's checks and its report.
		if err := json.Unmarshal(op.request, &r); err != nil || r.DryRun {
			return err
		}
		if err := op.runJob(ctx); err != nil {
			return err
		}
		var reports *job.Reports // only names the activity
		return op.do(ctx, "Keep the Job's termination message", reports.JobReport)
	})
}
