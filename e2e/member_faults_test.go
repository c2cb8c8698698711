//go:build e2e && faults

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
)

func TestMemberRemovingTheTargetRemovesItsFinalizers(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	removed := (&mb.Set{Bed: b, Name: "removed", Replicas: 1}).Idle("backend: valkey")
	unguarded := (&mb.Set{Bed: b, Name: "unguarded", Replicas: 1, Bare: true}).Idle("backend: valkey")
	kept := (&mb.Set{Bed: b, Name: "kept", Replicas: 1, Bare: true}).Idle("backend: valkey")
	mb.Guard(removed, unguarded, kept)
	b.KillWorkers()
	held := removed.Member(0)
	held.DeletePod()
	b.StartWorker("targets:\n"+unguarded.Target("guard: false")+kept.Target(""), "members")
	unguarded.AwaitGuarded(false)
	held.AwaitGone()
	removed.Ready()
	removed.AwaitGuarded(false)
	kept.AwaitGuarded(true)
}

func TestMemberClaimDeletedDuringAPlainRestartIsNoticed(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 2}
	memberArango(db, 1)
	m, hold := db.Member(0), db.Hold(bed.Before("MemberRelease"))
	m.DeletePod()
	hold.Reached()
	m.DeleteClaim()
	hold.Release()
	require.False(t, m.Result(1, api.OutcomeRefused).Released)
	m.Retired(2)
}

func TestMemberDeletingTheNamespaceMovesNothingAndEnds(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 2}
	cluster := memberArango(db, 1)
	m := db.Member(0)
	db.Kubectl("delete", "namespace", db.Namespace, "--timeout", "4m")
	require.Contains(t, m.Result(1, api.OutcomeSucceeded).Reason, "whole workload")
	require.Empty(t, cluster.Jobs())
}

func TestMemberIsNotHeldAfterTheChartIsUninstalled(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	own := *b
	own.Namespace += "-db"
	b.CreateNamespace(own.Namespace)
	db := (&mb.Set{Bed: &own, Name: "db", Replicas: 2}).Idle("backend: valkey")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	installChart(b, fmt.Sprintf("image: %q\ntemporal: {bundled: {image: %q}}\ntargets:\n%s", bed.DrydockImage(t), temporal, db.Target("")))
	db.Ready()
	db.AwaitGuarded(true)

	// No Valkey server answers in this pod, so its retirement is refused and it keeps the finalizer.
	held := db.Member(0)
	held.DeleteClaim()
	held.DeletePod()
	db.Eventually(func() error {
		return holds(db.Kubectl("get", "events", "--field-selector", "reason=MemberRefused", "--output", "name") != "", "it is refused")
	})
	require.True(t, held.Serves())
	b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--wait").Wait().Expect(0)
	db.AwaitGuarded(false)
	held.AwaitGone()
}

func TestMemberMoveThatCannotBeStoppedNeedsAPerson(t *testing.T) {
	t.Parallel()
	db := &mb.Set{Bed: bed.New(t), Name: "db", Replicas: 2, Bare: true}
	cluster := memberArango(db, 1)
	cluster.With(func(s *at.State) { s.Slow = true })
	id := db.Begin(api.MemberRetireRequest{Target: "db", Pod: "db-0"})
	memberAwaitJobs(db, cluster, "Pending")
	cluster.With(func(s *at.State) { s.Maintenance = true })
	require.NoError(t, db.Client.Cancel(db.Ctx, id))
	require.Contains(t, db.AwaitEnd(id).Attention.Reason, "maintenance mode")

	cluster.With(func(s *at.State) { s.Maintenance = false })
	db.AwaitStatus(id, func(s api.Status) bool { return s.Outcome == api.OutcomeCanceled })
	memberAwaitJobs(db, cluster, "Failed")
	require.True(t, db.Member(0).ClaimKept())
}
