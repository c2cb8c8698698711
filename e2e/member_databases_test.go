//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
)

func TestMemberValkeyLosesNoKeyWithItsClaimThoughTheWorkerIsKilled(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3}).Valkey()
	mb.Guard(db)
	at, leaving := db.Form().Addresses(), db.Member(0)
	writer := mb.Write(t, mb.ValkeyKeys(t, at...))
	id := mb.Ask(t, at[0], "CLUSTER", "MYID")

	db.Drydock("member", "retire", "db", "db-0").Expect(3, "Verdict on db-0: move", "holds 5461 slots", "PVC data-db-0 and pod db-0 would be deleted", "pass --yes")
	db.Drydock("member", "retire", "db", "db-7", "--yes").Expect(3, "db-7 does not exist")
	db.Drydock("doctor").Expect(0)
	require.True(t, leaving.ClaimKept())

	mb.Ask(t, at[0], "DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", "1")
	leaving.DeleteClaim()
	mb.Says(t, at[0], "waiting-to-pause", "CLUSTER", "GETSLOTMIGRATIONS")
	db.KillWorkers()
	leaving.DeletePod()
	writer.More()
	beforeRelease := db.Hold(bed.Before("MemberRelease"))
	db.AddWorker()
	db.AwaitStatus(leaving.Operation(1), func(s api.Status) bool { return s.Progress != nil && s.Progress.Total == 5461 })
	mb.Ask(t, at[0], "DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", "0")

	beforeRelease.Reached()
	require.Contains(t, mb.Ask(t, at[0], "INFO", "commandstats"), "cmdstat_cluster|migrateslots:calls=1,")
	beforeRelease.Release()
	report := leaving.Retired(1)
	require.Equal(t, id, report.Member)
	require.NotContains(t, mb.Ask(t, at[1], "CLUSTER", "NODES"), id)

	// The replacement joins by the commands that the report gives.
	db.NewVolume(0)
	db.Ready()
	fresh := db.Addresses()[0]
	mb.Ask(t, fresh, "PING")
	commands := strings.Split(strings.NewReplacer("NEW:PORT", fresh, "OTHER:PORT", at[1]).Replace(report.Next), `"`)
	smallShare := " --cluster-weight " + mb.Ask(t, fresh, "CLUSTER", "MYID") + "=0.02"
	for _, command := range []string{commands[1], commands[3] + smallShare} {
		mb.Eventually(t, func() error {
			_, err := mb.ValkeyCLI(strings.Fields(command)[1:]...)
			return err
		})
		mb.Says(t, fresh, "cluster_state:ok", "CLUSTER", "INFO")
		mb.Says(t, at[2], fresh, "CLUSTER", "NODES")
	}
	require.Regexp(t, `myself,master .* connected \d`, mb.Ask(t, fresh, "CLUSTER", "NODES"), "it owns slots")
	writer.LostNothing(mb.ValkeyKeys(t, at[1]))
	db.NeverRevealed(mb.Password)
}

func TestMemberEtcdLosesNoKeyWithItsLeadersClaim(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3}).Etcd()
	mb.Guard(db)
	at := db.Addresses()
	writer := mb.Write(t, mb.EtcdKeys(t, at...))
	db.WriteFile("founded", "")
	leader := memberEtcdLeader(t, at)
	leaving, other := db.Member(leader), at[(leader+1)%3]

	leaving.DeleteClaim()
	report := leaving.Retired(1)
	require.Equal(t, api.MemberRemove, report.Action)
	list, err := mb.EtcdClient(t, other).MemberList(db.Ctx)
	require.NoError(t, err)
	require.Len(t, list.Members, 2)

	// The replacement joins by the command that the report gives.
	command := strings.Fields(strings.Split(report.Next, `"`)[1])
	db.Eventually(func() error {
		added := db.Start(bed.Tool("bin/"+command[0]), append(command[1:], "--endpoints", other)...).Wait()
		return holds(added.Status == 0, added.Stderr)
	})
	db.NewVolume(leader)
	db.Ready()
	writer.LostNothing(mb.EtcdKeys(t, db.Addresses()[leader]))
}

func memberEtcdLeader(t *testing.T, at []string) (leader int) {
	client := mb.EtcdClient(t, at...)
	mb.Eventually(t, func() error {
		for leader = range at {
			if status, err := client.Status(t.Context(), at[leader]); err == nil && status.Leader == status.Header.MemberId {
				return nil
			}
		}
		return fmt.Errorf("none of %s leads", at)
	})
	return leader
}
