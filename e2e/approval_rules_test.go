//go:build e2e && faults

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestApprovalOfACloneTakesTheApproversOfBothTargets(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	people := newApprovers(w.Bed)
	w.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: staging},
rules: [{apiGroups: [drydock.io], resources: [targets], resourceNames: [staging], verbs: [approve]}]}`)
	w.Kubectl("create", "rolebinding", "staging", "--role", "staging", "--user", "eve")
	w.Volume("data-staging-0")
	w.server("db", 0)
	w.server("staging", 0)
	const approval = "    approval: {count: 1}\n"
	w.start(w.target("db")+approval, w.target("staging", postgresNoBackups...)+approval)

	id := w.Begin(api.PostgresRestoreRequest{Target: "db", Into: "staging", To: w.Time})
	people.proposal(id)
	people.as("eve", "approve", id, "--yes").Expect(0, "Room:", "1 of 1 approvals for target staging and 0 of 1 approvals for target db")
	require.Empty(t, w.state("staging").State)
	people.as("ana", "approve", id, "--yes").Expect(0)

	result := w.AwaitEnd(id)
	require.NoError(t, result.Err())
	require.ElementsMatch(t, []string{"ana", "eve"}, approvedBy(result))
}

func TestApprovalWaitsWithoutHeartbeatsYetOutlivesItsWorkerAndIsCanceledAtOnce(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	people := newApprovers(w.Bed)
	rule(w.Bed, "careful", "approval: {count: 2}")
	id := w.Begin(jobRun)
	p := people.proposal(id)
	require.Contains(t, p.Details[0], "container main runs: sh -c ")
	require.NotContains(t, p.Details[0], "hunter2")

	w.KillWorkers()
	people.write("ana", "ana", p).Expect(0)
	w.AddWorker()
	w.AwaitStatus(id, func(s api.Status) bool { return len(s.Approvals) == 1 })
	described, err := w.Temporal.DescribeWorkflow(w.Ctx, id, "")
	require.NoError(t, err)
	require.NotEmpty(t, described.RawResponse.GetPendingActivities())
	for _, pending := range described.RawResponse.GetPendingActivities() {
		require.Equal(t, 3*time.Minute, pending.GetActivityOptions().GetHeartbeatTimeout().AsDuration())
		require.Nil(t, pending.GetHeartbeatDetails())
	}

	require.NoError(t, w.Client.Cancel(w.Ctx, id))
	require.Equal(t, api.OutcomeCanceled, w.AwaitEnd(id).Outcome)
	require.Zero(t, w.runs())
}
