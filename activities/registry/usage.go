package registry

import (
	"context"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/growth"
)

func (t *target) usageInput(ctx context.Context, r api.RegistryUsageRequest) (options registry.UsageOptions, err error) {
	options = registry.UsageOptions{Repos: r.Repos, KeepUntagged: r.KeepUntagged || t.Config.KeepUntagged, Since: r.Since}
	if r.Since > 0 {
		options.Earlier, err = earlierUsage(ctx, t.kind.Env.Ledger, r, time.UnixMilli(t.op.StartedAt))
	}
	return options, err
}

// earlierUsage returns the measurement that a request compares the store with, or nil if the ledger has none.
func earlierUsage(ctx context.Context, l *ledger.Ledger, r api.RegistryUsageRequest, now time.Time) (*growth.Measurement, error) {
	runs, err := l.UsageRuns(ctx, r.Target)
	starts := make([]time.Time, len(runs))
	for i, run := range runs {
		starts[i] = time.UnixMilli(run.StartedAt)
	}
	i := growth.Baseline(starts, now, r.Since.Std())
	if i < 0 {
		return nil, err
	}
	// If the operation was pruned just now, this error has no cause, so the next attempt chooses another.
	row, err := l.Get(ctx, runs[i].ID)
	if err != nil {
		return nil, err
	}
	report, err := activities.ReportOf[api.RegistryUsageReport](&activities.Operation{Operation: row})
	if err == nil && report.RepositoriesOmitted+report.PrefixesOmitted > 0 {
		err = addStoredRows(ctx, l, row.ID, &report)
	}
	return new(growth.Of(report, starts[i])), err
}

// addStoredRows completes a report from its operation's list. Once that list has been dropped, the report's own rows, which
// are the largest, have to do.
func addStoredRows(ctx context.Context, l *ledger.Ledger, id string, report *api.RegistryUsageReport) error {
	items, err := ledger.Items[api.RegistryUsageItem](l, id).Values(ctx)
	if err != nil && api.CauseOf(err) != api.CauseRefused {
		return err
	}
	missing := len(report.Repositories) + len(report.Prefixes) + int(report.RepositoriesOmitted+report.PrefixesOmitted) - len(items)
	if missing > 0 {
		return nil
	}
	*report = api.RegistryUsageReport{Totals: report.Totals}
	for _, item := range items {
		if item.Repository != nil {
			report.Repositories = append(report.Repositories, *item.Repository)
		} else if item.Prefix != nil {
			report.Prefixes = append(report.Prefixes, *item.Prefix)
		}
	}
	return nil
}
