//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// executeByHand runs a workflow with Temporal's own CLI and a raw JSON request, and returns its result.
func executeByHand[Report any](b *bed.Bed, id, workflow, input string) api.Result[Report] {
	b.T.Helper()
	b.Start("temporal", "workflow", "execute", "--task-queue", api.DefaultTaskQueue, "--workflow-id", id, "--type", workflow, "--input", input).Wait().Expect(0)
	result, err := api.As[Report](b.AwaitEnd(id))
	require.NoError(b.T, err)
	return result
}

func TestRegistryUsageNeedsNoGateAndListsEveryRepository(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	listen := fmt.Sprint("127.0.0.1:", bed.FreePort(t))
	b.StartWorker(fmt.Sprintf("listen: %q\ntargets: {demo: %s}", listen, reg.Target()), "registry")
	reg.Garbage("team/app:v1")
	// These are more repositories than a result has room for.
	const small = 400
	store := storetest.At(t, reg.Dir)
	for i := range small {
		store.Push(fmt.Sprint("small/app-", i), "v1", storetest.Image("small"))
	}
	before := store.Snapshot("")

	full := bed.Result[api.RegistryUsageReport](b.Drydock("registry", "usage", "demo", "--id", "all", "-o", "json").Expect(0)).Report

	require.Len(t, full.Repositories, small+1)
	require.Zero(t, full.RepositoriesOmitted)
	require.Equal(t, "team/app", full.Repositories[0].Name)
	require.Positive(t, full.Repositories[0].GarbageBytes)
	require.Equal(t, store.DataBytes(), full.Totals.Bytes)
	stored, err := api.As[api.RegistryUsageReport](b.AwaitEnd("all"))
	require.NoError(t, err)
	require.Positive(t, stored.Report.RepositoriesOmitted)
	throughStarter, err := b.Client.FullUsage(b.Ctx, stored)
	require.NoError(t, err)
	require.Equal(t, full, throughStarter)
	b.Drydock("status", "all").Expect(0, "401 repositories", "PREFIX", "The volume is")

	byTag := executeByHand[api.RegistryUsageReport](b, "by-tag", api.WorkflowRegistryUsage, `{"target": "demo", "repos": ["team/app"]}`).Report
	require.Len(t, byTag.Tags, 1)
	require.Equal(t, full.Repositories[0].OwnBytes, byTag.Tags[0].OwnBytes)
	require.Equal(t, before, store.Snapshot(""))
	b.Start("curl", "--fail", "--noproxy", "*", "http://"+listen+"/metrics").Wait().Expect(0, `drydock_volume_free_bytes{target="demo"}`)
}

func TestRegistryUndoBringsBackOnlyWhatIsAskedFor(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config("undoWindow: 1d"), "registry")
	for _, tag := range []string{"app:1", "app:2", "app:3", "other:1", "other:2"} {
		require.NoError(t, reg.Push(tag))
	}
	signature := "app:sha256-" + reg.Digest("app:1").Hex + ".sig"
	require.NoError(t, reg.Push(signature))
	ageInOrder(t, reg, "1", "2", "3")
	storetest.At(t, reg.Dir).AgeTree(storetest.TagDir("other", "2"), 50*time.Hour)
	removal := requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", Retention: []api.Retention{{KeepLast: 1}}}), api.OutcomeSucceeded, "")
	require.EqualValues(t, 4, removal.Report.Removed.Tags)

	b.Drydock("registry", "undo", "demo", "--ref", "app:1").Expect(0, "Put back 2 tags", signature)
	require.NoError(t, reg.Pull("app:1", reg.Digest("app:1")))
	require.ErrorContains(t, reg.Pull("app:2", reg.Digest("app:2")), "MANIFEST_UNKNOWN")

	input := fmt.Sprintf(`{"target": "demo", "only": {"repos": ["other"], "operation": %q}}`, removal.ID)
	require.EqualValues(t, 1, executeByHand[api.RegistryUndoReport](b, "by-hand", api.WorkflowRegistryUndo, input).Report.Restored.Tags)

	list, err := api.As[api.RegistryUndoReport](b.AwaitEnd(b.Begin(api.RegistryUndoRequest{Target: "demo", List: true})))
	require.NoError(t, err)
	require.Len(t, list.Report.Images, 1)
	require.Equal(t, []string{"app:2", removal.ID}, []string{list.Report.Images[0].Ref(), list.Report.Images[0].Operation})

	purge := requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", PurgeUndo: true, Explain: "app:2"}), api.OutcomeSucceeded, "")
	require.Equal(t, list.Report.Collections[0].Bytes, purge.Report.Removed.Bytes)
	require.Contains(t, purge.Report.Explanation.Because[0], removal.ID)
	require.False(t, reg.Stores(reg.Digest("app:2")))
	reg.Forget("app:2")
	reg.PullAll(t)
}
