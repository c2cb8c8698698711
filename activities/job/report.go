package job

import (
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

func (s spec) report(dryRun bool, states []stop.State) api.JobRunReport {
	report := api.JobRunReport{
		DryRun: dryRun, Namespace: s.Set.Namespace, After: s.After.ID, Workloads: []api.JobWorkload{}, Claims: s.Set.Claims,
		Parameters: s.Parameters, FailureIsSafe: s.FailureIsSafe, Warnings: []api.Warning{},
	}
	for _, state := range states {
		workload := api.JobWorkload{Kind: string(state.Kind), Name: state.Name}
		if state.Kind == stop.CronJob {
			workload.Suspended = &state.Suspended
		} else {
			workload.Replicas = &state.Replicas
		}
		report.Workloads = append(report.Workloads, workload)
	}
	for _, container := range kube.Containers(&s.Template.Spec) {
		if !slices.Contains(report.Images, container.Image) {
			report.Images = append(report.Images, container.Image)
		}
	}
	return report
}

// Activities holds the activity that completes the report after the Job has run.
type Activities struct{ Ledger *ledger.Ledger }

// JobReport adds the Job's termination message to the report, with the replica counts that were recorded when the
// workloads were stopped.
func (a *Activities) JobReport(ctx context.Context, id string) error {
	op, s, err := activities.LoadSpec[spec](ctx, a.Ledger, id)
	if err != nil || op.Termination == nil {
		return err
	}
	states, err := activities.AdmissionOf[[]stop.State](op)
	if err != nil {
		return err
	}
	report := s.report(false, states)
	report.Output = strings.TrimSpace(op.Termination.Message)
	return activities.SetReport(ctx, a.Ledger, id, report)
}
