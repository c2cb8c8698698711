//go:build e2e && faults

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryIsReopenedWhenTheLedgerIsLost(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	c := newCollection(b)
	trial := &trial{Bed: b, subject: c.subject()}
	collections.Store(b, c)
	trial.begin()
	awaitWitness(trial)

	b.KillWorkers()
	files, err := filepath.Glob(filepath.Join(b.Dir, "drydock.db*"))
	require.NoError(t, err)
	for _, file := range files {
		require.NoError(t, os.Remove(file))
	}
	b.AddWorker()
	result := b.AwaitEnd(trial.id)
	require.Contains(t, result.Message, "not in the ledger")
	b.Drydock("recover").Expect(0)
	result.Executor = api.ExecutorUnknown
	trial.judge(result)
	b.NothingLeft()

	// The epochs (fencing numbers) of a new ledger must be higher than those that the lost ledger left on objects in
	// the cluster.
	trial.goOn()
	b.Drydock("registry", "gc", "demo").Expect(0)
}

func TestRegistryOperationKeepsTheConfigurationThatItBeganWith(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	b.StartWorker(registry.Config(), "registry")
	hold := b.Hold(bed.Before("Submit"))
	id := b.Begin(api.RegistryGCRequest{Target: "demo"})
	hold.Reached()

	b.KillWorkers()
	b.StartWorker("image: localhost/absent:1\ntargets: {}\n", "registry")
	require.NoError(t, b.AwaitEnd(id).Err())
	require.False(t, registry.Stores(garbage))
	b.NothingLeft()
}
