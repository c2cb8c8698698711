package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/starter"
)

// ScheduleHealth is what a schedule has left undone. Nobody watches its runs, so metrics and "drydock doctor" report it.
type ScheduleHealth struct {
	api.ScheduleStatus
	// Setback is the status of the latest run, if that was refused or failed. Skipped runs and dry runs do not count.
	Setback *api.Status
	// Withheld is what the latest successful collection left in place for lack of a rule or of evidence.
	Withheld []api.Withheld
}

// ScheduleHealths covers the schedules that Temporal has now, whether they come from the configuration or from a person.
func ScheduleHealths(ctx context.Context, env Env) ([]ScheduleHealth, error) {
	schedules, err := starter.New(env.Temporal, starter.Options{TaskQueue: env.TaskQueue}).Schedules(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]ScheduleHealth, len(schedules))
	for i, schedule := range schedules {
		all[i].ScheduleStatus = schedule
		if all[i].Setback, err = setback(ctx, env, schedule); err != nil {
			return nil, err
		}
		if all[i].Withheld, err = withheld(ctx, env.Ledger, schedule); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func setback(ctx context.Context, env Env, schedule api.ScheduleStatus) (*api.Status, error) {
	if schedule.Paused {
		return nil, nil
	}
	status, err := unrecorded(ctx, env, schedule.LastID)
	if status != nil || err != nil {
		return status, err
	}
	op, err := env.Ledger.LastRun(ctx, schedule, api.OutcomeSucceeded, api.OutcomeFailed, api.OutcomeRefused)
	if err != nil || op == nil || op.Outcome == api.OutcomeSucceeded || op.DryRun() {
		return nil, err
	}
	return op.Status, nil
}

// unrecorded returns a status for a run that ended without entering the ledger. That happens to a request that the worker
// does not accept, such as one that was stored by an older version.
func unrecorded(ctx context.Context, env Env, id string) (*api.Status, error) {
	if id == "" {
		return nil, nil
	}
	if _, err := env.Ledger.Get(ctx, id); !errors.Is(err, ledger.ErrNotFound) {
		return nil, err
	}
	switch err := env.Ledger.CheckNotPruned(ctx, id); {
	case api.CauseOf(err) == api.CauseBadInput:
		return nil, nil
	case err != nil:
		return nil, err
	}
	status := &api.Status{ID: id, Outcome: api.OutcomeRefused, Message: "the worker did not accept its request"}
	described, err := env.Temporal.DescribeWorkflow(ctx, id, "")
	if _, forgotten := errors.AsType[*serviceerror.NotFound](err); forgotten {
		return status, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading run %s from Temporal: %w", id, err)
	}
	if described.Status != enumspb.WORKFLOW_EXECUTION_STATUS_FAILED {
		return nil, nil
	}
	result, err := starter.New(env.Temporal, starter.Options{TaskQueue: env.TaskQueue}).Status(ctx, id)
	if err == nil {
		status.Message = result.Message
	}
	return status, nil
}

func withheld(ctx context.Context, l *ledger.Ledger, schedule api.ScheduleStatus) ([]api.Withheld, error) {
	if schedule.Workflow != api.WorkflowRegistryGC {
		return nil, nil
	}
	op, err := l.LastRun(ctx, schedule, api.OutcomeSucceeded)
	if err != nil || op == nil || op.DryRun() {
		return nil, err
	}
	result, err := api.As[api.RegistryGCReport](op.Result())
	return result.Report.Withheld, err
}

func (a *Activities) scheduleFindings(ctx context.Context) (findings []api.Finding) {
	if a.Temporal == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	all, err := ScheduleHealths(ctx, a.Env)
	if err != nil {
		return []api.Finding{{Check: "schedules", Problem: err.Error(), Remedy: "check that the worker may list Temporal's schedules"}}
	}
	for _, schedule := range all {
		findings = append(findings, schedule.findings()...)
	}
	return findings
}

func (h ScheduleHealth) findings() (findings []api.Finding) {
	check := "schedule " + h.Name
	if run := h.Setback; run != nil {
		findings = append(findings, api.Finding{
			Check: check, Problem: fmt.Sprintf("its latest run, %s, has the outcome %s: %s", run.ID, run.Outcome, run.Message),
			Remedy: "fix that, or correct the schedule; this finding stays until one of its runs succeeds",
		})
	}
	for _, w := range h.Withheld {
		findings = append(findings, api.Finding{
			Check: check, Problem: "its latest collection withheld space: " + w.Message,
			Remedy: "put that setting into target " + h.Target + " or into the schedule's request; this finding stays until the next run",
		})
	}
	if findings == nil {
		return []api.Finding{{Check: check}}
	}
	return findings
}
