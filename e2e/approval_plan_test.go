//go:build e2e && faults

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestApprovalOfAConfirmedCollectionTakesNoThirdScan(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	planned := registry.Garbage("app:v1")
	b.StartWorker(withRules(registry, "approval: {count: 1}"), "registry")

	b.Drydock("registry", "gc", "demo", "--id", "gc", "--keep-last", "5", "--yes", "--detach").Expect(0)
	proposal := people.proposal("gc")
	require.Equal(t, "gc.plan", proposal.Plan)
	require.Len(t, proposal.Details, 1)
	require.Contains(t, proposal.Details[0], planned.String())
	later := registry.Garbage("app:v2")
	people.approve("gc")

	require.Equal(t, []bool{false, true}, []bool{registry.Stores(planned), registry.Stores(later)})
	b.Drydock("status", "gc.review").Expect(2, "there is no operation")
}
