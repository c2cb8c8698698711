//go:build e2e && faults

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

var realTemporal = bed.Options{RealTemporal: true}

// startThreeWorkers starts workers that share a ledger in PostgreSQL, and returns the one that was started last.
func startThreeWorkers(b *bed.Bed, config string) *bed.Process {
	b.PostgresLedger()
	b.StartWorker(config, "registry")
	b.AddWorker()
	last := b.AddWorker()
	awaitWorkers(b, 3)
	return last
}

func awaitWorkers(b *bed.Bed, count int) {
	b.Eventually(func() error {
		workers, err := b.Client.Workers(b.Ctx)
		return errors.Join(err, holds(len(workers) == count, fmt.Sprintf("%d workers poll, but these do: %v", count, workers)))
	})
}

// restartTemporal kills the server, and lets the operation go as far as it can without it.
func restartTemporal(t *trial) {
	t.KillTemporal()
	t.goOn()
	t.StartTemporal()
}

func TestRealTemporalFaultMatrix(t *testing.T) {
	rows := []row{{name: "the server is killed while the executor runs", inject: func(t *trial) {
		t.begin()
		awaitWitness(t)
		t.KillTemporal()
		t.goOn()
		t.Eventually(func() error {
			return holds(t.Executor(t.id).Status.Phase == corev1.PodSucceeded, "the executor has ended")
		})
		require.False(t.T, collectionOf(t).registry.AdmissionOpen())
		t.StartTemporal()
		awaitWorkers(t.Bed, 3)
	}}, {name: "the server and all workers are killed after Drain", inject: func(t *trial) {
		t.beginAndHold(bed.After("Drain"))
		t.KillWorkers()
		restartTemporal(t)
		for range 3 {
			t.AddWorker()
		}
	}}}
	// The server never hears that the activity succeeded, so any of the three workers may get to repeat it.
	for _, moment := range []bed.Moment{bed.After("Grant"), bed.After("Restore")} {
		rows = append(rows, row{name: "the server is killed " + moment.String(), inject: func(t *trial) {
			t.beginAndHold(moment)
			restartTemporal(t)
		}})
	}
	for i := range rows {
		rows[i].options, rows[i].outcomes = realTemporal, succeeded
	}
	runMatrix(t, func(b *bed.Bed) subject {
		c := witnessed(b, bed.RegistryOptions{})
		collections.Store(b, c)
		startThreeWorkers(b, c.registry.Config("timeouts: {start: 10m}"))
		return c.subject()
	}, rows)
}

func TestRealTemporalKeepsSchedulesListsAndCommandsThroughACrash(t *testing.T) {
	t.Parallel()
	b := bed.New(t, realTemporal)
	registry := b.Registry(bed.RegistryOptions{})
	const schedule = `{schedules: [{name: yearly, cron: "0 3 1 1 *", workflow: RegistryGC}], `
	lost := startThreeWorkers(b, "targets: {demo: "+strings.Replace(registry.Target(), "{", schedule, 1)+"}")
	b.Drydock("doctor").Expect(0)

	// A command that waits for an online collection outlives the server and one of the workers.
	garbage, hold := registry.Garbage("app:v1"), b.Hold(bed.Before("Grant"))
	command := b.Start("drydock", "registry", "gc", "demo", "--yes", "--id", "typed", "-o", "json")
	hold.Reached()
	b.KillTemporal()
	lost.Kill()
	hold.Release()
	require.NoError(t, registry.Push("while:down"))
	b.StartTemporal()
	require.EqualValues(t, 1, bed.Result[api.RegistryGCReport](command.Wait().Expect(0)).Report.Removed.Manifests)
	require.False(t, registry.Stores(garbage))

	// The three workers made one schedule between them, and it still runs.
	garbage = registry.Garbage("app:v2")
	b.Start("temporal", "schedule", "trigger", "--schedule-id", "drydock/demo.yearly").Wait().Expect(0)
	var scheduled string
	b.Eventually(func() error {
		listed := bed.JSON[struct{ Schedules []api.ScheduleStatus }](b.Drydock("schedule", "list", "-o", "json").Expect(0)).Schedules
		if len(listed) == 1 {
			scheduled = listed[0].LastID
		}
		return holds(scheduled != "", fmt.Sprint("the one schedule has run: ", listed))
	})
	require.NoError(t, b.AwaitEnd(scheduled).Err())
	require.False(t, registry.Stores(garbage))

	b.Drydock("list").Expect(0, "typed", scheduled)
	b.Eventually(func() error {
		const query = "DrydockTarget='demo' AND DrydockKind='registry' AND DrydockStep='done'"
		words := strings.Fields(b.Start("temporal", "workflow", "list", "--query", query).Wait().Expect(0).Stdout)
		return holds(slices.Contains(words, "typed") && slices.Contains(words, scheduled), "both are found by their search attributes")
	})
	registry.PullAll(t)
	b.NothingLeft()
}
