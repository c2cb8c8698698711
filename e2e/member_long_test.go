//go:build e2e && faults

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
)

// This test covers four databases with one drain, because no other test can run while the only node is cordoned.
func TestMemberDrain(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	valkey := (&mb.Set{Bed: b, Name: "valkey", Replicas: 2}).Valkey()
	etcd := (&mb.Set{Bed: b, Name: "etcd", Replicas: 3}).Etcd()
	unguarded := (&mb.Set{Bed: b, Name: "unguarded", Replicas: 2, Bare: true}).Valkey()
	networked := (&mb.Set{Bed: b, Name: "networked", Replicas: 1, ChangeVolume: memberOnAnyNode}).Idle("backend: valkey")
	mb.Guard(valkey, etcd, networked)
	valkeyWriter := mb.Write(t, mb.ValkeyKeys(t, valkey.Form().Addresses()...))
	unguardedWriter := mb.Write(t, mb.ValkeyKeys(t, unguarded.Form().Addresses()...))
	etcdWriter := mb.Write(t, mb.EtcdKeys(t, etcd.Addresses()...))
	primary, voter, restarting, lost := valkey.Member(0), etcd.Member(0), networked.Member(0), unguarded.Member(0)

	t.Cleanup(func() { b.Kubectl("uncordon", bed.Node) })
	b.Kubectl("drain", bed.Node, "--delete-emptydir-data", "--timeout", "3m", "--pod-selector", "bed="+b.Namespace+",apps.kubernetes.io/pod-index=0")
	// The node's disks are removed, and the same node then plays the part of its replacement.
	unguardedKeys := unguardedWriter.Stop()
	lost.DeleteClaim()
	unguarded.NewVolume(0)
	b.Kubectl("uncordon", bed.Node)

	require.True(t, primary.Retired(1).ClaimDeleted)
	valkeyWriter.LostNothing(mb.ValkeyKeys(t, valkey.Addresses()...))
	require.True(t, voter.Retired(1).ClaimDeleted)
	etcdWriter.LostNothing(mb.EtcdKeys(t, etcd.Addresses()...))

	require.Contains(t, restarting.Result(1, api.OutcomeSucceeded).Reason, "plain restart")
	require.True(t, restarting.ClaimKept())

	// In the database that Drydock does not guard, that disk held the only copy of half the keys.
	unguarded.Ready()
	stored := map[string]bool{}
	for _, address := range unguarded.Addresses() {
		for key := range strings.FieldsSeq(mb.Ask(t, address, "KEYS", "*")) {
			stored[key] = true
		}
	}
	missing := slices.DeleteFunc(slices.Clone(unguardedKeys), func(key string) bool { return stored[key] })
	require.NotEmpty(t, stored)
	require.NotEmpty(t, missing)
	t.Logf("without Drydock, %d of %d acknowledged keys were lost", len(missing), len(unguardedKeys))
}

func TestMemberTwoAtOnceGoOneAtATimeAndTheSecondIsJudgedAfresh(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3}
	cluster := memberArango(db, 2)
	db.AddWorker()
	cluster.With(func(s *at.State) { s.Slow, s.LoseAnswer = true, true })
	first, second, restarting := db.Member(0), db.Member(1), db.Member(2)

	for _, m := range []mb.Member{first, second} {
		m.DeleteClaim()
		m.DeletePod()
		memberAwaitJobs(db, cluster, "Pending")
	}
	memberAwaitWaiting(db, second.Operation(1), "is held by operation "+first.Operation(1))

	restarting.DeletePod()
	require.Contains(t, restarting.Result(1, api.OutcomeSucceeded).Reason, "plain restart", "it does not queue")
	restarting.AwaitGone()
	require.True(t, restarting.ClaimKept())
	require.True(t, first.Serves() && second.Serves(), "the hook keeps them")

	cluster.With(func(s *at.State) { s.Slow = false })
	first.Retired(1)
	memberAwaitWaiting(db, second.Operation(1), "its data needs 2, and 1 can take it")
	require.Contains(t, db.Kubectl("get", "events", "--field-selector", "reason=MemberRefused"), "pod/db-1")
	require.True(t, second.Serves())
	db.Drydock("member", "retire", "db", "db-1", "--yes").Expect(3, "too few members would remain")
	require.Len(t, cluster.Jobs(), 1)

	cluster.With(func(s *at.State) {
		require.Nil(t, s.Server(at.DBServer(0)), "it is removed from the cluster")
		s.Servers = append(s.Servers, &at.Server{ID: "PRMR-new", ShortName: "DBServer0009", Role: "DBServer", Status: "GOOD"})
	})
	second.Retired(1)
	db.NeverRevealed(at.Secret)
	db.NothingLeft()
}

func TestMemberCancelStopsTheMove(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 2}
	cluster := memberArango(db, 1)
	cluster.With(func(s *at.State) { s.Slow = true })
	m := db.Member(0)
	temporal := func(args ...string) bed.Output {
		return db.Start("temporal", slices.Concat([]string{"workflow"}, args, []string{"--workflow-id", "by-hand"})...).Wait()
	}

	temporal("start", "--type", "MemberRetire", "--task-queue", "drydock", "--input", `{"target": "db", "pod": "db-0"}`).Expect(0)
	memberAwaitJobs(db, cluster, "Pending")
	temporal("query", "--name", "status").Expect(0, `"step":"move"`)
	temporal("signal", "--name", "cancel").Expect(0)
	require.Equal(t, api.OutcomeCanceled, db.AwaitEnd("by-hand").Outcome)
	require.Equal(t, "Failed", cluster.Jobs()[0].Status)
	require.True(t, m.ClaimKept() && m.Serves())

	// After a person cancels, the guard starts no new operation until the trigger changes or the member stops.
	m.DeleteClaim()
	memberAwaitJobs(db, cluster, "Failed Pending")
	db.Drydock("cancel", m.Operation(1))
	m.Result(1, api.OutcomeCanceled)
	other := db.Member(1)
	other.DeletePod()
	other.AwaitGone()
	other.Result(1, api.OutcomeSucceeded)
	require.Len(t, cluster.Jobs(), 2)
	require.True(t, m.Serves())

	// A failed move deletes nothing, and the guard tries again.
	cluster.With(func(s *at.State) { s.Slow, s.Broken = false, true })
	afterFailure := db.Hold(bed.Before("Restore"))
	m.DeletePod()
	db.Eventually(func() error {
		return holds(len(cluster.Jobs()) == 3 && cluster.Jobs()[2].Status == "Failed", "the third job has failed")
	})
	afterFailure.Reached()
	cluster.With(func(s *at.State) { s.Broken = false })
	afterFailure.Release()
	require.False(t, m.Result(2, api.OutcomeFailed).Released)
	m.Retired(3)
}
