//go:build e2e && faults

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryIsDrivenByTheGoExamples(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Start("go", "build", "-C", filepath.Join(bed.Root(t), "examples/go"), "-buildvcs=false", "-o", b.Dir, "./...").Wait().Expect(0)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	b.StartWorker(registry.Config(), "registry")

	hold := b.Hold(bed.Before("Grant"))
	late := b.Start(filepath.Join(b.Dir, "follow"), "-window", "30s")
	id := hold.Reached()
	b.Eventually(func() error { return holds(b.Returned(id, "Revoke") > 0, "the example has canceled") })
	hold.Release()
	late.Wait().Expect(1, "grant\n", id+" canceled and freed 0 bytes")
	require.True(t, registry.Stores(garbage))

	b.Start(filepath.Join(b.Dir, "child"))
	b.Start("temporal", "workflow", "execute", "--type", "Housekeeping", "--task-queue", "housekeeping", "--workflow-id", "parent", "--input", `"demo"`, "-o", "json").
		Wait().Expect(0, `"result": 1`)
	b.Drydock("list").Expect(0, "workflow parent")
	b.Start(filepath.Join(b.Dir, "follow")).Wait().Expect(0, "succeeded and freed 0 bytes")
}
