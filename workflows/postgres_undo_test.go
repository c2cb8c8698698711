package workflows_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/workflows"
)

// restoredDatabase returns a database that operation "op" has restored, and whose checks find that operation's old data.
func restoredDatabase(t *testing.T) *database {
	d := newDatabase(t)
	require.NoError(t, d.restore().Err())
	d.ran, d.timers = nil, nil
	d.log = `{"n":1,"report":{"undoes":"op","old":{"claim":"data-db-0","primary":true,"timeline":1,"lsn":"0/100"}}}`
	return d
}

func (d *database) undo(id, request string) api.Result[api.PostgresRestoreReport] {
	return d.replace(id, workflows.PostgresUndo, request)
}

// expire runs the timer of operation "op" to its end, and reports whether it discarded the old data.
func (d *database) expire() bool {
	d.ran = nil
	d.start("op.expire")
	d.env.ExecuteWorkflow(workflows.PostgresExpire, api.PostgresExpiry{Target: "db", Operation: "op", At: d.env.Now().Add(time.Second)})
	require.NoError(d.t, d.env.GetWorkflowError())
	return len(d.ran) > 0
}

func TestPostgresUndoPutsBackTheLatestRestoresDataOnlyOnce(t *testing.T) {
	d := restoredDatabase(t)
	result := d.undo("undo", `{"target": "db"}`)
	require.NoError(t, result.Err())
	require.Contains(t, string(result.Options), `"operation":"op"`)
	require.ElementsMatch(t, []string{
		postgres.ExecutorUndoCheck, postgres.ExecutorUndoCheck, postgres.ExecutorUndo, postgres.ExecutorStandby,
		postgres.ExecutorServing, postgres.ExecutorServing, postgres.ExecutorArchived,
	}, d.ran)
	require.Equal(t, []api.PostgresExpiry{{Target: "db", Operation: "undo", At: oldDataUntil}}, d.timers)

	require.ErrorContains(t, d.undo("again", `{"target": "db"}`).Err(), "drydock postgres undo db --operation undo")
	require.True(t, d.expire(), "the standbys' copies of the old data are not needed any more")
}

func TestPostgresUndoIsRefusedWithoutOldData(t *testing.T) {
	d := newDatabase(t)
	require.ErrorContains(t, d.undo("first", `{"target": "db"}`).Err(), "the ledger has no restore")
	result := d.undo("second", `{"target": "db", "operation": "lost"}`)
	require.Equal(t, api.OutcomeRefused, result.Outcome)
	require.Contains(t, result.Message, "no member's volume has a database that operation lost set aside")
	require.NotContains(t, d.ran, postgres.ExecutorUndo)
}

func TestPostgresUndoFailsUnlessTheBackupsLeadToTheDatabase(t *testing.T) {
	d := restoredDatabase(t)
	d.failures = map[string]error{postgres.ExecutorArchived: api.Failed("the archive has no timeline 3")}
	require.ErrorContains(t, d.undo("undo", `{"target": "db"}`).Err(), "backups were not seen to lead to it: the archive has no timeline 3")
}

func TestPostgresUndoThatLeftAStandbyBehindCanBeRepeated(t *testing.T) {
	d := restoredDatabase(t)
	d.failures = map[string]error{postgres.ExecutorStandby: errors.New("the disk broke")}
	require.Error(t, d.undo("undo", `{"target": "db"}`).Err())
	d.failures = nil
	require.NoError(t, d.undo("again", `{"target": "db"}`).Err())
}

func TestPostgresTimerKeepsOldDataThatAnUndoFailedToPutBack(t *testing.T) {
	d := restoredDatabase(t)
	d.left, d.failures = api.PostgresUnchanged, map[string]error{postgres.ExecutorUndo: api.Failed("the disk broke")}
	require.Error(t, d.undo("undo", `{"target": "db"}`).Err())
	require.False(t, d.expire())
}

func TestPostgresTimerWaitsForAnUndoThatAwaitsApproval(t *testing.T) {
	d := restoredDatabase(t)
	_, err := d.kind.Env.Ledger.Add(t.Context(), ledger.Operation{
		ID: "undo", Workflow: api.WorkflowPostgresUndo, Kind: postgres.KindName, Target: "db", Request: json.RawMessage(`{"target":"db"}`),
	})
	require.NoError(t, err)
	_, err = (&postgres.Activities{Kind: d.kind}).PostgresStillWanted(t.Context(), api.PostgresExpiry{Target: "db", Operation: "op"})
	require.ErrorContains(t, err, "undo undo has not ended")
	require.Empty(t, api.CauseOf(err), "Temporal must ask again")
}

func TestPostgresDrillsListsOnlyDrills(t *testing.T) {
	d := restoredDatabase(t)
	d.left = api.PostgresUnchanged
	d.failures = map[string]error{postgres.ExecutorRestore: api.Failed("the backup is damaged")}
	d.replace("drill", workflows.PostgresRestore, `{"target": "db", "drill": true}`)
	d.start("drills")
	d.env.ExecuteWorkflow(workflows.PostgresDrills, api.ListRequest{Target: "db"})
	var page api.Page[api.PostgresDrill]
	require.NoError(t, d.env.GetWorkflowResult(&page))
	require.Len(t, page.Items, 1)
	require.Equal(t, api.PostgresDrill{
		ID: "drill", Target: "db", StartedAt: page.Items[0].StartedAt, Outcome: api.OutcomeFailed, Message: "the backup is damaged",
	}, page.Items[0])
}
