package postgres

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
)

// planBackups plans a Job that, like a drill, needs only the repository and the database's image.
func (k *Kind) planBackups(
	ctx context.Context, r api.PostgresBackupsRequest,
) (plan activities.Plan[spec, api.PostgresBackupsReport], err error) {
	asDrill := api.PostgresRestoreRequest{Target: r.Target, Drill: true}
	config, _, err := k.pair(asDrill)
	if err != nil {
		return plan, err
	}
	site, err := k.survey(ctx, config, true)
	if err != nil {
		return plan, err
	}
	s, err := k.readingSpec(ctx, site, asDrill, config)
	if err != nil {
		return plan, err
	}
	s.Job, s.Standbys = site.place(jobSpec{Task: taskBackups}, s.Backups), nil
	plan.Snapshot, plan.Spec, plan.Report = site.snapshot(), s, postgres.NewBackupsReport()
	plan.ReadOnly = true
	return plan, nil
}

// ReadPostgresDrills returns a page of the ledger's drills, newest first.
func (a *Activities) ReadPostgresDrills(ctx context.Context, request api.ListRequest) (drills api.Page[api.PostgresDrill], err error) {
	if request.Target != "" {
		if _, err := activities.TargetConfig(KindName, request.Target, a.Kind.Targets); err != nil {
			return drills, err
		}
	}
	request.Drills = true
	page, err := a.Kind.Env.Ledger.List(ctx, request)
	if err != nil {
		return drills, err
	}
	drills = api.Page[api.PostgresDrill]{Items: []api.PostgresDrill{}, Next: page.Next}
	for _, status := range page.Items {
		op, err := a.Kind.Env.Ledger.Get(ctx, status.ID)
		if err != nil {
			return drills, err
		}
		result, err := api.As[api.PostgresRestoreReport](op.Result())
		if err != nil {
			return drills, err
		}
		drills.Items = append(drills.Items, drillOf(result))
	}
	return drills, nil
}

func drillOf(result api.Result[api.PostgresRestoreReport]) api.PostgresDrill {
	r := result.Report
	drill := api.PostgresDrill{
		ID: result.ID, Target: result.Target, StartedAt: result.StartedAt, Outcome: result.Outcome, Message: result.Message, Backup: r.Backup,
	}
	if r.Reached != nil {
		drill.DataAge = &r.Reached.Age
	}
	if r.Took.Verify > 0 {
		drill.TimeToRestore = new(r.Took.Restore + r.Took.Recover + r.Took.Verify)
	}
	return drill
}
