//go:build e2e && faults

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

func TestPostgresRestoreOfADamagedBackupLeavesTheOldDatabaseServing(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	running := w.podUID("db-0")
	w.Drydock("postgres", "restore", "db", "--yes", "--to", "2001-01-01T00:00:00Z").Expect(2, "the earliest time that can be reached is 20")
	require.Equal(t, running, w.podUID("db-0"), "the check stopped the database")

	w.site.DamageBackup(w.Backup)
	result := w.restore(1, "db")
	require.Equal(t, api.PostgresUnchanged, result.Report.Data)
	w.awaitRows("db-0", postgresOld)
	state := w.state("db")
	require.Equal(t, api.PostgresFailed, state.State)
	require.Regexp(t, "restoring backup "+w.Backup+".*ERROR", state.Message)
	require.Empty(t, w.shelved())
	w.requireClear()
}

func TestPostgresRestoreIsStartedQueriedAndCanceledWithTheTemporalCLI(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	w.server("db", 1)
	w.start(w.target("db", "repository: {claim: backups, temporaryHost: true}"))
	w.awaitRows("db-0", postgresOld)
	temporal := func(args ...string) bed.Output {
		return w.Start("temporal", append([]string{"workflow"}, append(args, "--workflow-id", "by-hand")...)...).Wait()
	}
	w.hold()
	temporal("start", "--type", "PostgresRestore", "--task-queue", "drydock", "--input", `{"target": "db", "to": "`+w.LSN+`", "keepOld": "7d"}`).Expect(0)
	w.awaitPhase("by-hand", postgres.PhaseVerify)
	require.NotContains(t, w.Kubectl("get", "pod", w.Executor("by-hand").Name, "--output", "jsonpath={..claimName}"), "backups", "it reads through the host")
	temporal("query", "--type", "status").Expect(0, `"step":"await"`)
	temporal("signal", "--name", "cancel").Expect(0)

	require.Equal(t, api.OutcomeCanceled, w.AwaitEnd("by-hand").Outcome)
	w.awaitRows("db-0", postgresOld)
	require.Empty(t, w.shelved())
	w.requireClear()
}

func TestPostgresRestoreOfAPatroniClusterEndsWithALeaderAStandbyAndFailover(t *testing.T) {
	t.Parallel()
	w := postgresPair(bed.New(t), false)
	settings := w.annotation("configmap/db-config", "config")

	stopped := w.Hold(bed.Before("PostgresRestored"))
	id := w.Begin(w.request())
	stopped.Reached()
	require.Contains(t, w.annotation("configmap/db-config", "config"), `"pause":true`)
	stopped.Release()
	result, err := api.As[api.PostgresRestoreReport](w.AwaitEnd(id))
	require.NoError(t, err)
	require.Equal(t, api.OutcomeSucceeded, result.Outcome, result.String())
	require.Len(t, result.Report.Kept, 2)
	rows, err := w.sql("db-1", pgtest.Rows)
	require.NoError(t, err, "the restore succeeded before the standby served")
	require.Equal(t, postgresRestored, rows)
	require.JSONEq(t, settings, w.annotation("configmap/db-config", "config"))
	w.requireStreaming("db-0", "db-1", postgresRestored)
	require.Equal(t, "db-0", w.annotation("configmap/db-leader", "leader"))
	w.requireClear()

	// With ordinals that start at 1 the StatefulSet does not recreate db-0, so the leader cannot return before the
	// failover.
	w.Kubectl("patch", "statefulset/db", "--patch", `{"spec":{"replicas":1,"ordinals":{"start":1}}}`)
	w.awaitAnswer("db-1", "SELECT pg_is_in_recovery()", "f")
	w.awaitRows("db-1", postgresRestored)
}
