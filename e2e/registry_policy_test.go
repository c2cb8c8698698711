//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// collectRaw starts a collection as any Temporal client would, with a request in JSON.
func collectRaw(b *bed.Bed, id, request string) (result api.Result[api.RegistryGCReport]) {
	b.T.Helper()
	options := client.StartWorkflowOptions{ID: id, TaskQueue: api.DefaultTaskQueue}
	run, err := b.Temporal.ExecuteWorkflow(b.Ctx, options, api.WorkflowRegistryGC, json.RawMessage(request))
	require.NoError(b.T, err)
	require.NoError(b.T, run.Get(b.Ctx, &result))
	return result
}

func TestRegistryPolicyIsPlannedRepeatedAndListed(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config("retention: [{tags: ['pr-.*'], olderThan: 2d}, {tags: ['main-.*'], keepLast: 2}, {keepTags: ['^v[0-9]']}]"), "registry")
	for _, tag := range []string{"app:v1", "app:pr-1", "app:main-1", "app:main-2", "app:main-3", "old:1", "old:v1"} {
		require.NoError(t, reg.Push(tag))
	}
	ageInOrder(t, reg, "v1", "pr-1", "main-1", "main-2", "main-3")

	b.Drydock("registry", "gc", "demo", "--id", "wide", "--dry-run", "--repo", "old", "--abandoned-after", "3d").Expect(0, "gc --plan wide",
		"expire 2 tags that this request does not select, in app", "unused for 3d17h", "target.retention[1]: tags main-.*, keepLast 2")
	narrow := collectRaw(b, "narrow", `{"target": "demo", "dryRun": true, "only": true, "retention": [{"repos": ["old"], "abandonedAfter": "3d"}]}`)
	require.True(t, narrow.DryRun && narrow.Report.DryRun)
	b.Drydock("status", "narrow").Expect(0, "RegistryGC (dry run)", "Tags that would go:\n  old:1 ")
	b.Drydock("targets").Expect(0, "RegistryGC (dry run) succeeded")

	b.Drydock("registry", "gc", "--plan", "narrow", "--stop").Expect(3, "down for pulls and pushes", "--yes")
	b.Drydock("registry", "gc", "--plan", "narrow", "--id", "real", "--yes").Expect(0, "Removed 1 tag")
	reg.Forget("old:1")
	reg.PullAll(t)
	b.Drydock("status", "real").Expect(0, "Tags that were removed:\n  old:1 ", "retention[0]: abandonedAfter 3d")
	b.Drydock("status", "real", "-o", "json").Expect(0, `"expiredTags"`)
	b.Drydock("registry", "gc", "--plan", "real").Expect(2, "is not a dry run")

	page, err := b.Client.List(b.Ctx, api.ListRequest{})
	require.NoError(t, err)
	for _, op := range page.Items {
		require.Equal(t, op.ID != "real", op.DryRun, op.ID)
	}
	events := b.Kubectl("get", "events", "--field-selector", "reason=OperationSucceeded", "--output", "jsonpath={.items[*].message}")
	require.Contains(t, events, "RegistryGC narrow (dry run) on target")
	require.Contains(t, events, "RegistryGC real on target")
}
