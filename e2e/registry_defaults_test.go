//go:build e2e && faults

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

func TestRegistryWithDefaultSettingsRemovesOnlyWhatSomebodyAllowed(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg, ungated := b.Registry(bed.RegistryOptions{}), b.Registry(bed.RegistryOptions{Name: "ungated", Ungated: true})
	require.NoError(t, reg.Push("app:old"))
	pinned, superseded := reg.Garbage("app:pinned"), reg.Garbage("app:latest")
	storetest.At(t, reg.Dir).AgeTree(storetest.TagDir("app", "old"), 72*time.Hour)
	require.NoError(t, reg.Pull("app@"+pinned.String(), pinned))
	b.StartWorker(fmt.Sprintf("targets: {demo: %s, ungated: %s}", reg.PlainTarget("minAge: 0s"), ungated.PlainTarget()), "registry")

	create := []string{"schedule", "create", "nightly", "--cron", "0 3 1 1 *", "--workflow", "RegistryGC", "--target", "demo"}
	b.Drydock(create...).Expect(2, "untaggedAfter")
	b.Drydock(append(create, "--request", `{"keepUntagged": true, "yes": true}`)...).Expect(2, "stands for a person")
	b.Drydock(append(create, "--request", `{"untaggedAfter": "30d"}`)...).Expect(0)

	byAge := api.RegistryGCRequest{Target: "demo", Retention: []api.Retention{{OlderThan: api.DefaultMinAge}}}
	result, err := api.As[api.RegistryGCReport](b.AwaitEnd(b.Begin(byAge)))
	require.NoError(t, err)
	require.NoError(t, result.Err())
	require.Zero(t, result.Report.Removed)
	require.Len(t, result.Report.Withheld, 2)
	byAge.Target, byAge.DryRun = "ungated", true
	require.ErrorContains(t, b.AwaitEnd(b.Begin(byAge)).Err(), "judgeByPushes")

	b.Drydock("registry", "gc", "demo", "--yes").Expect(0, "Removed 1 manifest")
	require.False(t, reg.Stores(superseded))
	require.NoError(t, reg.Pull("app@"+pinned.String(), pinned))

	b.Drydock("registry", "gc", "demo", "--tag", "old", "--older-than", "1d", "--yes").Expect(0, "Removed 1 tag", "set aside")
	b.Drydock("registry", "undo", "demo").Expect(0, "Put back 1 tag")
	reg.PullAll(t)
}
