//go:build e2e && faults

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/internal/member/valkey"
)

func memberEnded(db *mb.Set, id string, outcome api.Outcome) api.Result[api.MemberReport] {
	db.T.Helper()
	result, err := api.As[api.MemberReport](db.AwaitEnd(id))
	require.NoError(db.T, err)
	require.Equal(db.T, outcome, result.Outcome, result.String())
	return result
}

func memberAwaitReplace(db *mb.Set, id string) {
	db.T.Helper()
	status := db.AwaitStatus(id, func(s api.Status) bool { return s.Step == api.StepMemberReplace || s.Outcome != "" })
	require.Empty(db.T, status.Outcome, status.String())
}

func TestMemberValkeyReplacementTakesItsSlotsBackThoughTheWorkerIsKilled(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3}).Valkey()
	mb.Guard(db)
	at := db.Form().Addresses()
	writer := mb.Write(t, mb.ValkeyKeys(t, at...))
	db.Drydock("member", "retire", "db", "db-0", "--replace", "--dry-run").Expect(0, "would then be joined")

	id := db.Begin(api.MemberRetireRequest{Target: "db", Pod: "db-0", Replace: new(true)})
	memberAwaitReplace(db, id)
	mb.Ask(t, at[1], "DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", "1")
	db.NewVolume(0)
	mb.Says(t, at[1], "waiting-to-pause", "CLUSTER", "GETSLOTMIGRATIONS")
	db.KillWorkers()
	writer.More()
	db.AddWorker()
	memberAwaitWaiting(db, id, "slots are being moved to it")
	mb.Ask(t, at[1], "DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", "0")

	report, fresh := memberEnded(db, id, api.OutcomeSucceeded).Report, db.Addresses()[0]
	require.Equal(t, &api.MemberReplacement{Member: mb.Ask(t, fresh, "CLUSTER", "MYID"), As: "a primary with 5461 slots"}, report.Replacement)
	require.Empty(t, report.Next)
	require.Regexp(t, report.Replacement.Member+` .* connected 0-5460(\n|$)`, mb.Ask(t, at[2], "CLUSTER", "NODES"))
	require.Contains(t, mb.Ask(t, at[1], "INFO", "commandstats"), "cmdstat_cluster|migrateslots:calls=1,")
	writer.LostNothing(mb.ValkeyKeys(t, fresh))
	db.NeverRevealed(mb.Password)

	// A StatefulSet that is scaled down has no replacement to wait for.
	id = db.Begin(api.MemberRetireRequest{Target: "db", Pod: "db-2", Replace: new(true)})
	memberAwaitWaiting(db, id, "its pod is not scheduled")
	db.Kubectl("scale", "statefulset/db", "--replicas", "2")
	require.Contains(t, fmt.Sprint(memberEnded(db, id, api.OutcomeSucceeded).Report.Warnings), "No replacement was joined")
}

func TestMemberReplacementThatNeverComesMakesWayForTheNextMember(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3, Replace: true}).Valkey()
	mb.Guard(db)
	at, first, second := db.Form().Addresses(), db.Member(0), db.Member(1)
	writer := mb.Write(t, mb.ValkeyKeys(t, at...))

	first.DeleteClaim()
	memberAwaitReplace(db, first.Operation(1))
	second.DeleteClaim()
	failed := memberEnded(db, first.Operation(1), api.OutcomeFailed)
	require.Contains(t, failed.Message, "its pod is not scheduled, and pod db-1 could wait no longer")
	require.Contains(t, failed.Report.Next, "add-node")

	memberAwaitReplace(db, second.Operation(1))
	db.Drydock("cancel", second.Operation(1)).Expect(0)
	require.True(t, memberEnded(db, second.Operation(1), api.OutcomeCanceled).Report.CleanedOut)
	writer.LostNothing(mb.ValkeyKeys(t, at[2]))
}

func TestMemberEtcdReplacementIsPromotedThoughTheWorkerIsKilledAndALearnerIsRetired(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3, Replace: true}).Etcd()
	mb.Guard(db)
	at := db.Addresses()
	writer, admin := mb.Write(t, mb.EtcdKeys(t, at...)), mb.EtcdClient(t, at[1])
	db.WriteFile("founded", "")
	awaitRoles := func(voters, learners int) {
		db.Eventually(func() error {
			list, err := admin.MemberList(db.Ctx)
			if err != nil {
				return err
			}
			roles := map[bool]int{}
			for _, m := range list.Members {
				roles[m.IsLearner]++
			}
			return holds(roles[false] == voters && roles[true] == learners, fmt.Sprint(list.Members))
		})
	}

	leaving := db.Member(0)
	leaving.DeleteClaim()
	awaitRoles(2, 1)
	db.KillWorkers()
	db.NewVolume(0)
	db.Ready()
	writer.More()
	awaitRoles(2, 1)
	db.AddWorker()
	require.Equal(t, "a voting member", leaving.Retired(1).Replacement.As)
	awaitRoles(3, 0)

	// The replacement of a canceled operation stays a learner.
	id := db.Begin(api.MemberRetireRequest{Target: "db", Pod: "db-0"})
	awaitRoles(2, 1)
	db.Drydock("cancel", id).Expect(0)
	memberEnded(db, id, api.OutcomeCanceled)
	db.NewVolume(0)
	db.Ready()
	db.Eventually(func() error {
		verdict := db.Drydock("member", "retire", "db", "db-0", "--dry-run")
		return holds(strings.Contains(verdict.Stdout, "it is a learner"), verdict.Stdout+verdict.Stderr)
	})
	learner := db.Member(0)
	report := bed.Result[api.MemberReport](db.Drydock("member", "retire", "db", "db-0", "--replace=false", "--yes", "-o", "json").Expect(0)).Report
	require.Equal(t, api.MemberLearner, report.Role)
	require.False(t, learner.ClaimKept())
	awaitRoles(2, 0)
	writer.LostNothing(mb.EtcdKeys(t, at[1:]...))
}

func TestMemberEtcdLosesNoSecondVoterWhileAReplacementIsMissing(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3, Replace: true}).Etcd()
	mb.Guard(db)
	at, first, second := db.Addresses(), db.Member(0), db.Member(1)
	writer := mb.Write(t, mb.EtcdKeys(t, at...))
	db.WriteFile("founded", "")

	first.DeleteClaim()
	memberAwaitReplace(db, first.Operation(1))
	second.DeleteClaim()
	memberAwaitWaiting(db, second.Operation(1), "the guard removes no further voting member")
	db.Eventually(func() error {
		doctor := db.Drydock("doctor")
		return holds(doctor.Status != 0 && strings.Contains(doctor.Stdout, "a replacement is missing"), doctor.Stdout+doctor.Stderr)
	})
	require.True(t, second.Serves())

	db.NewVolume(0)
	require.Equal(t, "a voting member", first.Retired(1).Replacement.As)
	memberAwaitReplace(db, second.Operation(1))
	db.NewVolume(1)
	require.Equal(t, "a voting member", second.Retired(1).Replacement.As)
	db.Drydock("doctor").Expect(0)
	writer.LostNothing(mb.EtcdKeys(t, db.Addresses()...))
}

func TestMemberValkeyFunctionsAndUsersReachWhoeverGetsTheSlots(t *testing.T) {
	t.Parallel()
	db := mb.LocalValkey(t, 3, 3)
	load := func(server int, name string) {
		code := fmt.Sprintf("#!lua name=%s\nserver.register_function('%[1]s', function() return '%[1]s' end)", name)
		mb.Ask(t, db.Plain[server], "FUNCTION", "LOAD", code)
	}
	for server, address := range db.Plain {
		load(server, "everywhere")
		mb.Ask(t, address, "ACL", "SETUSER", "shop", "on", ">"+mb.Password, "~*", "+fcall", "(~cart:* +get)")
	}
	load(0, "only_here")
	mb.Ask(t, db.Plain[1], "ACL", "SETUSER", "local", "on", "nopass")
	leaving := valkey.New(db.Access(0))
	retired, err := leaving.Inspect(t.Context())
	require.NoError(t, err)

	memberEmpty(t, leaving, retired.Identity)
	for _, heir := range db.Plain[1:] {
		require.Contains(t, mb.Ask(t, heir, "FUNCTION", "LIST"), "only_here")
	}
	db.Processes[0].Kill()
	fresh := db.AddValkey()
	require.Equal(t, "a primary with 5461 slots", memberJoin(t, valkey.New(db.Access(fresh)), retired))

	functions := mb.Ask(t, db.Plain[fresh], "FUNCTION", "LIST")
	require.Contains(t, functions, "everywhere")
	require.Equal(t, mb.Ask(t, db.Plain[2], "ACL", "LIST"), mb.Ask(t, db.Plain[fresh], "ACL", "LIST"))
	// The key b is in slot 3300, which was the retired member's.
	require.Equal(t, "only_here", mb.Ask(t, db.Plain[fresh], "--user", "shop", "FCALL", "only_here", "1", "b"))
}

func memberJoin(t *testing.T, b member.Backend, retired member.Standing) (as string) {
	t.Helper()
	mb.Eventually(t, func() error {
		j, err := b.(member.Joiner).Join(t.Context(), retired)
		if j.Joined != nil {
			as = j.Joined.As
		}
		return errors.Join(err, holds(j.Joined != nil, j.Waiting))
	})
	return as
}

func TestMemberValkeyReplacementTakesThePlaceThatWasLeft(t *testing.T) {
	t.Parallel()
	db := mb.LocalValkey(t, 2, 2)
	writer := mb.Write(t, mb.ValkeyKeys(t, db.Plain...))
	join := func(retired member.Standing) string {
		return memberJoin(t, valkey.New(db.Access(db.AddValkey())), retired)
	}
	second := mb.Ask(t, db.Plain[1], "CLUSTER", "MYID")

	require.Equal(t, "a primary with 5460 slots", join(member.Standing{}))
	require.Equal(t, "a replica of "+second, join(member.Standing{Seat: member.Seat{Peer: second, Replica: true}}))
	require.NotContains(t, join(member.Standing{}), second, "a spare goes to a primary without a replica")

	// A primary that fails over is replaced by a replica of its heir.
	primary := valkey.New(db.Access(1))
	retired, err := primary.Inspect(t.Context())
	require.NoError(t, err)
	memberEmpty(t, primary, retired.Identity)
	db.Processes[1].Kill()
	require.Equal(t, "a replica of "+mb.Ask(t, db.Plain[3], "CLUSTER", "MYID"), join(retired))
	writer.LostNothing(mb.ValkeyKeys(t, db.Plain[0]))
}

func TestMemberValkeyServerWithDataOfItsOwnIsNeverJoined(t *testing.T) {
	t.Parallel()
	db := mb.LocalValkey(t, 1, 1)
	retired := member.Standing{Seat: member.Seat{Peer: mb.Ask(t, db.Plain[0], "CLUSTER", "MYID"), Replica: true}}
	stranger := db.AddValkey()
	mb.Ask(t, db.Plain[stranger], "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	mb.Ask(t, db.Plain[stranger], "SET", "own", "key")

	_, err := valkey.New(db.Access(stranger)).(member.Joiner).Join(t.Context(), retired)

	require.ErrorContains(t, err, "owns slots of a cluster of its own")
	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	require.Contains(t, mb.Ask(t, db.Plain[stranger], "CLUSTER", "INFO"), "cluster_known_nodes:1")
}
