//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryResultOutlastsItsHistory(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	registry.Garbage("app:latest")
	b.StartWorker(registry.Config(), "registry")
	gc := []string{"registry", "gc", "demo", "--id", "once", "-o", "json"}
	first := bed.Result[api.RegistryGCReport](b.Drydock(gc...).Expect(0))
	require.EqualValues(t, 1, first.Report.Removed.Manifests)
	require.Equal(t, first, bed.Result[api.RegistryGCReport](b.Drydock(gc...).Expect(0)))
	b.Drydock(append(gc, "--dry-run")...).Expect(2, "belongs to another request")

	// When a finished workflow is reset, the new run finds the stored result and runs no executor.
	garbage := registry.Garbage("app:latest")
	b.Start("temporal", "workflow", "reset", "--workflow-id", "once", "--type", "FirstWorkflowTask", "--reason", "test").Wait().Expect(0)
	require.Equal(t, first, bed.Result[api.RegistryGCReport](b.Drydock("status", "once", "--wait", "-o", "json").Expect(0)))

	b.KillWorkers()
	b.KillTemporal()
	b.StartTemporal()
	b.AddWorker()
	require.Equal(t, first, bed.Result[api.RegistryGCReport](b.Drydock("status", "once", "-o", "json").Expect(0)))
	b.Drydock("list").Expect(0, "once", "succeeded")
	b.Drydock(append(gc, "--dry-run")...).Expect(2, "belongs to another request")
	require.True(t, registry.Stores(garbage))
}
