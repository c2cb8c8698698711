package registry

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry/growth"
)

// addUsageRun stores a finished measurement, whose report has room for only the first of its two repositories.
func addUsageRun(t *testing.T, l *ledger.Ledger, id string, r api.RegistryUsageRequest, at time.Time, outcome api.Outcome) {
	t.Helper()
	ctx := t.Context()
	rows := []api.RepositorySpace{{Name: "large", OwnBytes: 9}, {Name: "small", OwnBytes: 1}}
	report := encoded(t, api.RegistryUsageReport{Totals: api.StoreSpace{Bytes: 10}, Repositories: rows[:1], RepositoriesOmitted: 1})
	items := []json.RawMessage{
		encoded(t, api.RegistryUsageItem{Repository: &rows[0]}), encoded(t, api.RegistryUsageItem{Repository: &rows[1]}),
	}
	must := func(_ *ledger.Operation, err error) { require.NoError(t, err) }
	must(l.Add(ctx, ledger.Operation{ID: id, Workflow: r.Workflow(), Target: r.Target, Request: encoded(t, r), StartedAt: at.UnixMilli()}))
	must(l.Take(ctx, id, []byte("{}"), report, nil))
	must(l.SetTermination(ctx, id, &executor.Termination{Ran: true}, report, items))
	must(l.Revoke(ctx, id, nil))
	must(l.BeginRestore(ctx, id))
	must(l.EndRestore(ctx, id))
	must(l.Finish(ctx, id, api.Status{Outcome: outcome, FinishedAt: at}, ledger.Record[ledger.Event]{Name: id}))
}

func TestUsageIsComparedWithAWholeMeasurementOfItsOwnTarget(t *testing.T) {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	now := time.Now().UTC().Truncate(time.Second)
	hoursAgo := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	request := api.RegistryUsageRequest{Target: "demo", Since: api.Duration(24 * time.Hour)}
	earlier := func() *growth.Measurement {
		m, err := earlierUsage(t.Context(), l, request, now)
		require.NoError(t, err)
		return m
	}
	addUsageRun(t, l, "failed", request, hoursAgo(23), api.OutcomeFailed)
	addUsageRun(t, l, "some", api.RegistryUsageRequest{Target: "demo", Repos: []string{"large"}}, hoursAgo(22), api.OutcomeSucceeded)
	addUsageRun(t, l, "elsewhere", api.RegistryUsageRequest{Target: "other"}, hoursAgo(21), api.OutcomeSucceeded)
	require.Nil(t, earlier())

	addUsageRun(t, l, "whole", request, hoursAgo(20), api.OutcomeSucceeded)
	addUsageRun(t, l, "later", request, hoursAgo(1), api.OutcomeSucceeded)
	require.Equal(t, hoursAgo(20), earlier().At)
	require.Equal(t, growth.Sizes{Bytes: map[string]int64{"large": 9, "small": 1}}, earlier().Repositories)

	require.NoError(t, l.DropList(t.Context(), "whole", "it is old"))
	require.Equal(t, growth.Sizes{Bytes: map[string]int64{"large": 9}, Partial: true}, earlier().Repositories)
}
