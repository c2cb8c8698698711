//go:build e2e && faults

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestCacheCleanShowsItsRateAndEstimateWhileItRuns(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	w.entry("big", 30, "1", "2", "deep/3")
	trap := w.trap("big/deep")
	id := w.Begin(cacheClean)
	trap.catch(cacheRemoving)

	w.AwaitStatus(id, func(s api.Status) bool {
		return s.Progress != nil && s.Progress.Phase == "removing" && s.Progress.SecondsLeft > 0
	})
	require.Regexp(t, `removing 2/5 files, [\d.]+/(s|min|h), about \w+ left`, w.Drydock("status", id).Expect(0).Stdout)
	// Temporal's UI shows the heartbeat's JSON as it is.
	workflow, err := w.Temporal.DescribeWorkflow(w.Ctx, id, "")
	require.NoError(t, err)
	described := workflow.RawResponse
	require.Len(t, described.GetPendingActivities(), 1)
	require.Contains(t, string(described.GetPendingActivities()[0].GetHeartbeatDetails().GetPayloads()[0].GetData()),
		`"summary":"removing 2/5 files, `)

	trap.remove()
	require.NoError(t, w.AwaitEnd(id).Err())
}
