//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

func TestMemberNoPodHangs(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 4, Bare: true}
	cluster := memberArango(db, 1)
	unhooked, claimless, missed := db.Member(0), db.Member(1), db.Member(2)

	// Without the preStop hook, the finalizer does not keep the container running.
	cluster.With(func(s *at.State) { s.Slow = true })
	id := db.Begin(api.MemberRetireRequest{Target: "db", Pod: unhooked.Name})
	memberAwaitJobs(db, cluster, "Pending")
	unhooked.DeletePod()
	result, err := api.As[api.MemberReport](db.AwaitEnd(id))
	require.NoError(t, err)
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Contains(t, result.Report.Warnings[0].Message, "terminated before it was proved empty. Its PVC is kept")
	require.Contains(t, db.Kubectl("get", "events", "--field-selector", "reason=MemberNotEmptied"), "pod/db-0")
	unhooked.AwaitGone()
	require.True(t, unhooked.ClaimKept())
	memberAwaitJobs(db, cluster, "Failed")
	cluster.With(func(s *at.State) { s.Slow = false })

	// A restarted guard handles what it missed: a deleted pod, a PVC that is gone, and a pod whose node is gone.
	db.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: stranded, labels: {app: db}, finalizers: [%s]}
spec: {nodeName: %s-gone, containers: [{name: db, image: none}]}`, kubemember.Finalizer("db"), db.Namespace))
	db.KillWorkers()
	db.Kubectl("delete", "pod", "stranded", "--wait=false")
	missed.DeletePod()
	claimless.DeleteClaim()
	db.Kubectl("patch", "pvc", claimless.Claim.Name, "--type", "merge", "--patch", `{"metadata": {"finalizers": null}}`)
	db.AddWorker()
	missed.AwaitGone()
	require.True(t, missed.ClaimKept())
	require.False(t, claimless.Retired(1).ClaimDeleted)
	db.Eventually(func() error {
		return holds(db.Kubectl("get", "pod", "stranded", "--ignore-not-found", "--output", "jsonpath={.metadata.finalizers}") == "", "it is released")
	})

	// No data is moved when the whole workload is deleted.
	last := db.Member(3)
	db.Kubectl("delete", "statefulset", "db", "--wait=false")
	require.Contains(t, last.Result(1, api.OutcomeSucceeded).Reason, "whole workload")
	db.ReadyPods("app=db,bed", 0)
	require.True(t, last.ClaimKept())
	require.Len(t, cluster.Jobs(), 2)
}

func TestMemberClaimIsDeletedOnlyAfterTheProofAndByUID(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 2, Bare: true}
	cluster := memberArango(db, 1)
	m := db.Member(0)
	hold := db.Hold(bed.Before("MemberRelease"))
	retire := db.Start("drydock", "member", "retire", "db", m.Name, "--yes", "-o", "json")
	id := hold.Reached()

	// The ledger says CleanedOut, but the member has a shard again.
	place := func(server string) {
		cluster.With(func(s *at.State) { s.Shards[0].Plan, s.Shards[0].Current = []string{server}, []string{server} })
	}
	place(at.DBServer(0))
	hold.Release()
	db.Eventually(func() error { return holds(db.Returned(id, "MemberRelease") > 0, "the release was tried") })
	require.True(t, m.ClaimKept() && m.Serves())

	hold = db.Hold(bed.Before("MemberRelease"))
	hold.Reached()
	place(at.DBServer(1))
	m.DeleteClaim()
	db.Kubectl("patch", "pvc", m.Claim.Name, "--type", "merge", "--patch", `{"metadata": {"finalizers": null}}`)
	db.Claim(m.Claim.Name)
	namesake := db.Member(0)
	hold.Release()
	m.AwaitGone()
	require.True(t, namesake.ClaimKept())

	// The replacement pod has the same name, but must not be mistaken for the member.
	cluster.With(func(s *at.State) { s.Stopped = func(*at.Server) bool { return true } })
	require.True(t, bed.Result[api.MemberReport](retire.Wait().Expect(0)).Report.Released)
	db.Ready()
	require.True(t, namesake.ClaimKept())
}
