package postgres

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

const week = api.Duration(7 * 24 * time.Hour)

// withRestore returns a kind whose ledger has the restore "r" of target "db", which keeps its old data until a time.
func withRestore(t *testing.T, until time.Time) (*Kind, *activities.Operation) {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	report, err := json.Marshal(api.PostgresRestoreReport{Kept: []api.PostgresCopy{{Operation: "r", Until: until}}})
	require.NoError(t, err)
	status := api.Status{ID: "r", Operation: api.WorkflowPostgresRestore, Outcome: api.OutcomeSucceeded, FinishedAt: time.Now()}
	row, err := l.Add(t.Context(), ledger.Operation{
		ID: "r", Workflow: status.Operation, Target: "db", PodUID: "pod", Report: report, Status: &status,
	})
	require.NoError(t, err)
	rules := &policy.Book{Targets: map[string]policy.Rules{"db": {Limits: policy.Limits{UndoWindow: week}}}}
	return &Kind{Env: activities.Env{Ledger: l, Rules: rules}}, &activities.Operation{Operation: row}
}

func TestOnlyATimerThatIsDueInheritsTheRestoresApproval(t *testing.T) {
	past, timer := time.Now().Add(-time.Minute), api.PostgresDiscardRequest{Target: "db", Operations: []string{"r"}}
	for name, c := range map[string]struct {
		until    time.Time
		id       string
		request  api.PostgresDiscardRequest
		inherits bool
	}{
		"due":            {past, "r.discard", timer, true},
		"early":          {time.Now().Add(time.Hour), "r.discard", timer, false},
		"no timer":       {time.Time{}, "r.discard", timer, false},
		"another ID":     {past, "mine", timer, false},
		"all old data":   {past, "r.discard", api.PostgresDiscardRequest{Target: "db"}, false},
		"more old data":  {past, "r.discard", api.PostgresDiscardRequest{Target: "db", Operations: []string{"r", "s"}}, false},
		"another target": {past, "r.discard", api.PostgresDiscardRequest{Target: "other", Operations: []string{"r"}}, false},
	} {
		k, _ := withRestore(t, c.until)
		review, err := k.Operations().Review(t.Context(), c.id, c.request)
		require.NoError(t, err)
		require.Equal(t, c.inherits, review.Parent == "r", name)
		require.Equal(t, c.inherits, review.DryRun == nil, name)
	}
}

func TestUndoWindowKeepsTheOldDataFromEveryRequest(t *testing.T) {
	hour := api.Duration(time.Hour)
	for _, r := range []api.PostgresRestoreRequest{{KeepOld: &hour}, {Overwrite: true}} {
		_, err := keepOld(t.Context(), r, Config{}, week)
		require.ErrorContains(t, err, "limits.undoWindow")
	}
	for configured, want := range map[api.Duration]api.Duration{0: 0, hour: week, 2 * week: 2 * week} {
		kept, err := keepOld(t.Context(), api.PostgresRestoreRequest{}, Config{KeepOld: configured}, week)
		require.NoError(t, err)
		require.Equal(t, want, kept)
	}

	k, restore := withRestore(t, time.Time{})
	require.ErrorContains(t, k.checkUndoWindow(t.Context(), api.PostgresDiscardRequest{Target: "db"}), "keeps the old data of restore r")
	require.NoError(t, k.checkUndoWindow(t.Context(), api.PostgresDiscardRequest{Target: "db", Operations: []string{"earlier"}}))
	free, err := k.Release(t.Context(), restore)
	require.NoError(t, err)
	require.False(t, free, "pruning would lift the limit")
}
