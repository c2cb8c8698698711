//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryDeleteNamesTheWorkloadsAndCanBeExplainedAndUndone(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config(), "registry")
	require.NoError(t, reg.Push("app:v1"))
	image := reg.Digest("app:v1")
	b.Apply(idleWorkload("Deployment", reg.Address+"/app:v1") + idleWorkload("CronJob", reg.Address+"/app:v1"))

	b.Drydock("registry", "delete", "demo", "app:v1", "--yes").
		Expect(3, "Deployment "+b.Namespace+"/idle", "CronJob "+b.Namespace+"/idle", "add --in-use")
	require.NoError(t, reg.Pull("app:v1", image))

	b.Drydock("registry", "delete", "demo", "app:v1", "--in-use", "--yes", "--id", "removal").
		Expect(0, "Deleted 1 tag", "newest push", "drydock registry undo demo --operation removal")
	require.ErrorContains(t, reg.Pull("app:v1", image), "MANIFEST_UNKNOWN")
	b.Drydock("registry", "why", "demo", "app:v1").Expect(0, "removal", "registry delete")

	b.Drydock("registry", "undo", "demo", "--operation", "removal").Expect(0)
	reg.PullAll(t)
}

func TestRegistryDeleteNeedsApprovalAndKeepsToItsPlanAndTheLimits(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	require.NoError(t, reg.Push("old:v1"))
	require.NoError(t, reg.Push("old:v2"))
	reg.Age()
	b.StartWorker(withRules(reg, "approval: {count: 1}, limits: {undoWindow: 1d}"), "registry")
	b.Drydock("registry", "delete", "demo", "old:v1", "--now", "--dry-run").Expect(3, "limits.undoWindow")

	id := b.Begin(api.RegistryDeleteRequest{Target: "demo", Repos: []string{"old"}})
	proposal := people.proposal(id)
	require.Contains(t, proposal.Summary, "Delete 2 tags and 2 manifests")
	require.Contains(t, strings.Join(proposal.Details, "\n"), "tag old:v1@"+reg.Digest("old:v1").String())
	b.Start("temporal", "workflow", "execute", "--task-queue", api.DefaultTaskQueue, "--type", api.WorkflowRegistryDelete, "--input",
		fmt.Sprintf(`{"target": "demo", "refs": ["old:v1"], "dryRun": true, "plan": %q}`, proposal.Plan)).
		Wait().Expect(1, "no plan for this one")
	require.NoError(t, reg.Push("old:v2"))
	result, err := api.As[api.RegistryDeleteReport](people.approve(id))

	require.NoError(t, err)
	require.EqualValues(t, 1, result.Report.Removed.Tags)
	require.ErrorContains(t, reg.Pull("old:v1", reg.Digest("old:v1")), "MANIFEST_UNKNOWN")
	require.NoError(t, reg.Pull("old:v2", reg.Digest("old:v2")))
}

func TestRegistryDeleteErasesAnImageFromABucketUnderPushes(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart})
	b.StartWorker(reg.Config(), "registry")
	base := storetest.Layer("base")
	leaked, other := storetest.Image("secret", base), storetest.Image("other", base)
	// The image is so young that the deletion has to wait for the end of its margin.
	reg.Bucket.Old(api.ErasureMargin.Std()-30*time.Second, "team/web", "leaked", leaked)
	reg.Bucket.Old(time.Hour, "team/web", "v1", other)
	stop := busyClients(reg, 1)

	b.Drydock("registry", "delete", "demo", "team/web:leaked", "--now", "--yes").Expect(0, "for good", base.Digest)

	require.NoError(t, stop())
	for _, c := range leaked.All() {
		require.Equal(t, c.Digest == base.Digest, reg.Bucket.Has(storetest.BlobDir(c.Digest)+"/data"))
	}
	reg.Bucket.Served().Lacks("team/web", "leaked")
	reg.Bucket.Served().Pulls("team/web", "v1", other)
	reg.PullAll(t)
}
