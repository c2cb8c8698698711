//go:build e2e && faults

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
)

func TestPostgresUndoPutsTheOldDataBackAndItsBackupsLeadToIt(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	w.Kubectl("label", "namespace", w.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w.server("db", 0)
	w.start(w.target("db", "keepOld: 30d"))
	granted := w.Hold(bed.After("Grant"))
	backups := w.Start("drydock", "postgres", "backups", "db")
	granted.Reached()
	w.KillWorkers()
	w.AddWorker()
	t.Log(backups.Wait().Expect(0, w.Backup, "can reach these times").Stdout)
	w.Drydock("postgres", "drills").Expect(0, "No drill was found")
	w.Drydock("postgres", "undo", "db", "--yes").Expect(3, "the ledger has no restore")
	w.Drydock("schedule", "create", "undo", "--cron", "@daily", "--workflow", "PostgresUndo", "--target", "db").
		Expect(2, "without confirmation")

	w.Kubectl("scale", "statefulset/db", "--replicas", "1")
	w.answer("db-0", "INSERT INTO orders VALUES (5)")
	w.restore(0, "db", "--id", "restore-42", "--to", w.Time)
	w.answer("db-0", "INSERT INTO orders VALUES (9)")
	t.Log(w.Drydock("postgres", "undo", "db").Expect(3, "set aside by restore-42", "The undo can go ahead", "pass --yes").Stderr)

	swapped := w.Hold(bed.Before("PostgresRestored"))
	command := w.Start("drydock", "postgres", "undo", "db", "--id", "undo-43", "--yes")
	swapped.Reached()
	w.KillWorkers()
	w.AddWorker()
	t.Log(command.Wait().Expect(0, "continues on timeline 3", "has its old data back").Stdout)
	w.awaitRows("db-0", "1,2,3,4,5")
	require.Equal(t, api.PostgresBootstrapped, w.state("db").State)
	w.Drydock("postgres", "undo", "db", "--yes").Expect(3, "--operation undo-43")

	// This is the restore's timer, as if it were due now.
	w.Start("temporal", "workflow", "execute", "--task-queue", api.DefaultTaskQueue, "--type", api.WorkflowPostgresExpire,
		"--input", `{"target": "db", "operation": "restore-42"}`).Wait().Expect(0)
	require.Equal(t, "1,2,9", w.shelvedRows())

	require.Contains(t, w.restore(0, "db", "--drill", "--id", "drill-44").Report.Passed, "leads to the live database")
	listed := w.Drydock("postgres", "drills", "db", "--since", "1d", "-o", "json").Expect(0)
	drills := bed.JSON[struct{ Drills []api.PostgresDrill }](listed).Drills
	require.Len(t, drills, 1)
	require.Equal(t, api.OutcomeSucceeded, drills[0].Outcome)
	require.Positive(t, *drills[0].DataAge)
	require.Positive(t, *drills[0].TimeToRestore)
	t.Log(w.Drydock("postgres", "drills").Expect(0, "drill-44", "TIME TO RESTORE").Stdout)
	t.Log(w.Drydock("postgres", "backups", "db").Expect(0, "with --timeline 2").Stdout)
	w.requireClear()
}

func TestPostgresUndoOfPatroniSurvivesASwitchoverAndALostWorkflow(t *testing.T) {
	t.Parallel()
	w := postgresPair(bed.New(t), false)
	w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: db-failover, labels: {app: db, cluster-name: db},
		annotations: {leader: db-0, member: db-1}}}`)
	w.awaitAnswer("db-1", "SELECT pg_is_in_recovery()", "f")
	w.requireStreaming("db-1", "db-0", postgresOld)
	w.answer("db-1", "INSERT INTO orders VALUES (5)")
	w.restore(0, "db", "--to", w.Backup)
	w.requireStreaming("db-0", "db-1", "1")

	checked := w.Hold(bed.Before("PostgresChecked"))
	id := w.Begin(api.PostgresUndoRequest{Target: "db"})
	checked.Reached()
	swapped := w.Hold(bed.Before("PostgresParts"))
	checked.Release()
	swapped.Reached()
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Ctx, id, "", "by the test"))
	w.Drydock("recover")
	stuck := w.AwaitEnd(id)
	require.NotNil(t, stuck.Attention, stuck.String())
	require.Contains(t, stuck.Attention.Reason, "starts only the first member")
	require.Empty(t, w.Pods("app=db"))
	w.Drydock("resolve", id, "--reason", "as the message says")
	w.AwaitStatus(id, func(s api.Status) bool { return s.Outcome != "" })
	w.awaitRows("db-0", "1,2,3,4,5")
	require.Len(t, w.Pods("app=db"), 1)

	t.Log(w.Drydock("postgres", "undo", "db", "--yes").Expect(0, "only makes the standbys clone it", "data-db-1").Stdout)
	w.Kubectl("scale", "statefulset/db", "--replicas", "2")
	w.requireStreaming("db-0", "db-1", "1,2,3,4,5")

	t.Log(w.Drydock("postgres", "undo", "db", "--operation", id, "--yes").Expect(0).Stdout)
	w.requireStreaming("db-0", "db-1", "1")
	w.requireClear()
}

func TestPostgresUndoWhoseExecutorIsKilledKeepsTheOldDataPastItsTimer(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	w.restore(0, "db", "--id", "restore", "--to", w.Time)
	checked := w.Hold(bed.Before("PostgresChecked"))
	id := w.Begin(api.PostgresUndoRequest{Target: "db"})
	checked.Reached()
	timer := w.Start("temporal", "workflow", "execute", "--task-queue", api.DefaultTaskQueue, "--type", api.WorkflowPostgresExpire,
		"--input", `{"target": "db", "operation": "restore"}`)

	// The executor cannot copy this file for as long as this process holds a lease on it.
	leased, err := os.Create(filepath.Join(w.shelved()[0], "notes"))
	require.NoError(t, errors.Join(err, leased.Chmod(0o666)))
	_, err = unix.FcntlInt(leased.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	require.NoError(t, err)
	checked.Release()
	w.awaitPhase(id, postgres.PhaseOldData)
	w.signalExecutor(id, syscall.SIGKILL)
	require.Equal(t, api.OutcomeFailed, w.AwaitEnd(id).Outcome)
	require.NoError(t, leased.Close())
	timer.Wait().Expect(0)
	w.awaitRows("db-0", postgresRestored)

	w.Drydock("postgres", "undo", "db", "--yes").Expect(0)
	w.awaitRows("db-0", postgresOld)
	require.Equal(t, postgresRestored, w.shelvedRows())
	w.requireClear()
}
