//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

var postgresWorlds sync.Map

func postgresOf(t *trial) *postgresWorld {
	w, _ := postgresWorlds.Load(t.Bed)
	return w.(*postgresWorld)
}

// The first Grant activity belongs to the check's child operation. PostgresRestored runs just after the swap.
func TestPostgresFaultMatrix(t *testing.T) {
	runMatrix(t, func(b *bed.Bed) subject {
		w := postgresAlone(b)
		postgresWorlds.Store(b, w)
		return subject{request: w.request(), judge: func(result api.RawResult) {
			if result.Outcome == api.OutcomeSucceeded {
				w.awaitRows("db-0", postgresRestored)
				require.Equal(b.T, postgresOld, w.shelvedRows())
				require.Equal(b.T, api.PostgresBootstrapped, w.state("db").State)
			} else {
				w.awaitRows("db-0", postgresOld)
				require.Contains(b.T, []api.PostgresPhase{"", api.PostgresFailed}, w.state("db").State)
			}
			w.requireClear()
		}}
	}, slices.Concat(commonRows("Grant", "PostgresRestored"), postgresStepRows(), postgresExecutorRows))
}

// postgresStepRows inject faults into the restore's own steps, which come after the steps of its check.
func postgresStepRows() (rows []row) {
	hold := func(t *trial, moment bed.Moment) {
		t.beginAndHold(bed.Before("PostgresChecked"))
		next := t.Hold(moment)
		t.hold.Release()
		t.hold = next
		t.hold.Reached()
	}
	for _, moment := range []bed.Moment{bed.After("Drain"), bed.After("Grant"), bed.After("Restore")} {
		rows = append(rows, row{name: "worker killed " + moment.String() + " of the restore", outcomes: succeeded, inject: func(t *trial) {
			hold(t, moment)
			t.KillWorkers()
			t.AddWorker()
		}})
	}
	return append(rows, row{name: "terminate with the database stopped", outcomes: canceled, inject: func(t *trial) {
		hold(t, bed.After("Drain"))
		terminate(t)
	}}, row{name: "reset after the swap", outcomes: succeeded, inject: func(t *trial) {
		t.beginAndHold(bed.Before("PostgresRestored"))
		temporalCLI(t, "reset", "--type", "FirstWorkflowTask", "--reason", "by the test")
	}})
}

// postgresVerifying starts a restore, and returns while its executor is waiting in the verification just before the
// swap.
func postgresVerifying(t *trial) *postgresWorld {
	w := postgresOf(t)
	t.proceed = w.hold()
	t.begin()
	w.awaitPhase(t.id, postgres.PhaseVerify)
	return w
}

var postgresExecutorRows = []row{
	{name: "no worker while the executor swaps", outcomes: succeeded, inject: func(t *trial) {
		postgresVerifying(t)
		t.KillWorkers()
		t.proceed()
		t.Eventually(func() error { return holds(kube.Terminated(new(t.Executor(t.id))) != nil, "the executor has ended") })
		t.AddWorker()
	}},
	{name: "executor killed before the swap", outcomes: failed, inject: func(t *trial) {
		postgresVerifying(t).signalExecutor(t.id, syscall.SIGKILL)
		require.Nil(t.T, t.AwaitEnd(t.id).Attention)
	}},
	{name: "executor killed in the swap", outcomes: failed, attention: true, inject: func(t *trial) {
		w := postgresVerifying(t)
		// A named pipe at this path makes the swap's first write block, because nothing reads it.
		pipe := filepath.Join(w.shelved()[0], "drydock-restore.new")
		require.NoError(t.T, syscall.Mkfifo(pipe, 0o666))
		require.NoError(t.T, os.Chmod(pipe, 0o666))
		t.proceed()
		w.awaitPhase(t.id, postgres.PhaseSwap)
		w.signalExecutor(t.id, syscall.SIGKILL)
		stuck := t.AwaitEnd(t.id)
		require.NotNil(t.T, stuck.Attention, stuck.String())
		require.Contains(t.T, stuck.Attention.Reason, "the old or the restored database")
		require.Empty(t.T, t.Pods("app=db"))
		require.Equal(t.T, postgresRestored, w.shelvedRows())
	}},
	{name: "Job deleted while its pod lingers", outcomes: failed, inject: func(t *trial) {
		w := postgresVerifying(t)
		w.signalExecutor(t.id, syscall.SIGSTOP)
		t.Kubectl("delete", "job", kube.Name(t.id), "--wait=false")
		require.Empty(t.T, t.AwaitStatus(t.id, func(s api.Status) bool { return s.Step != api.StepAwait && s.Waiting != "" }).Outcome)
		require.Equal(t.T, api.PostgresBootstrapping, w.state("db").State)
		require.Empty(t.T, t.Pods("app=db"))
		w.signalExecutor(t.id, syscall.SIGCONT)
		t.AwaitEnd(t.id)
		require.Empty(t.T, w.shelved())
	}},
	{name: "a person recovers directly", outcomes: canceled, inject: func(t *trial) {
		w := postgresVerifying(t)
		t.KillWorkers()
		t.Drydock("recover", "--direct", "db", "--namespace", t.Namespace).Expect(0)
		w.awaitRows("db-0", postgresOld)
		t.AddWorker()
	}},
}
