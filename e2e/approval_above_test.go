//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestApprovalExemptsOnlyASmallCollectionWithTheTargetsSettings(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	configure := func(settings ...string) {
		b.KillWorkers()
		target := strings.Replace(registry.PlainTarget(settings...), "{", "{approval: {count: 1, above: {tags: 1}}, ", 1)
		b.StartWorker(fmt.Sprintf("targets: {demo: %s}\n", target), "registry")
	}
	nightly := api.RegistryGCRequest{Target: "demo"}
	waits := func(request api.RegistryGCRequest, why string) {
		t.Helper()
		id := b.Begin(request)
		require.Contains(t, strings.Join(people.proposal(id).Details, "\n"), why)
		require.NoError(t, b.Client.Cancel(b.Ctx, id))
	}

	// An exemption is no yes, so without a rule the untagged image stays.
	planned := registry.Garbage("app:v1")
	configure("undoWindow: 1d")
	require.NoError(t, b.AwaitEnd(b.Begin(nightly)).Err())
	require.NoError(t, registry.Pull("app@"+planned.String(), planned))

	registry.Garbage("app:v2")
	configure("undoWindow: 1d", "untaggedAfter: 1d", "judgeByPushes: true")
	waits(api.RegistryGCRequest{Target: "demo", MinAge: new(api.Duration)}, "only a collection with the target's own settings")
	waits(nightly, "untagged images come to 2, and approval.above exempts 1")
	people.approve(b.Begin(nightly))

	// What turns into garbage after the plan stays, also if the worker dies in between.
	planned = registry.Garbage("app:v3")
	proposed := b.Hold(bed.After("Propose"))
	id := b.Begin(nightly)
	proposed.Reached()
	later := registry.Garbage("app:v4")
	b.KillWorkers()
	b.AddWorker()
	result := b.AwaitEnd(id)
	require.NoError(t, result.Err())
	require.True(t, result.Exempt)
	require.Error(t, registry.Pull("app@"+planned.String(), planned))
	require.True(t, registry.Stores(planned), "it is set aside")

	b.Drydock("registry", "gc", "demo", "--dry-run", "--min-age", "1h", "--id", "foreign").Expect(0)
	waits(api.RegistryGCRequest{Target: "demo", Plan: "foreign"}, "only a collection with the target's own settings")
	require.NoError(t, registry.Pull("app@"+later.String(), later))
	b.Drydock("status", id).Expect(0, "approval.above exempts a run this small")
}
