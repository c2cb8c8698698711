//go:build e2e && nodes

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
)

func TestMemberDrainOfEachNodeInTurnLosesNoWrite(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	machines := b.Machines()
	valkey := (&mb.Set{Bed: b, Name: "valkey", Replicas: 3}).Valkey()
	etcd := (&mb.Set{Bed: b, Name: "etcd", Replicas: 3}).Etcd()
	mb.Guard(valkey, etcd)
	valkey.Form()
	// Every pod is replaced, so the clients know only a Service.
	valkeyService, etcdService := valkey.Service(), etcd.Service()
	valkeyWriter, etcdWriter := mb.Write(t, mb.ValkeyKeys(t, valkeyService)), mb.Write(t, mb.EtcdKeys(t, etcdService))
	b.WriteFile("founded", "")

	for _, node := range machines {
		v, e := memberOrdinalOn(valkey, node), memberOrdinalOn(etcd, node)
		primary, voter := valkey.Member(v), etcd.Member(e)
		disks := []string{node.Path(b.VolumePath(primary.Claim.Name)), node.Path(b.VolumePath(voter.Claim.Name))}
		valkeyPeer, etcdPeer := valkey.Addresses()[(v+1)%3], etcd.Addresses()[(e+1)%3]

		node.Cordon()
		// The provisioner's short-lived pods have no controller, so the drain needs --force.
		b.Kubectl("drain", node.Name, "--delete-emptydir-data", "--force", "--timeout", "4m")
		addNode, addMember := memberNextCommand(primary.Retired(1).Next), memberNextCommand(voter.Retired(1).Next)
		valkeyWriter.More()
		etcdWriter.More()
		for _, disk := range disks {
			b.Eventually(func() error {
				_, err := os.Stat(disk)
				return holds(os.IsNotExist(err), disk+" is erased")
			})
		}

		// The replacements get empty volumes on the same node, and join by the commands that the reports give.
		b.Eventually(func() error {
			added := b.Start(bed.Tool("bin/etcdctl"), append(strings.Fields(addMember)[1:], "--endpoints", etcdPeer)...).Wait()
			return holds(added.Status == 0, added.Stderr)
		})
		node.Uncordon()
		valkey.Ready()
		etcd.Ready()
		fresh := valkey.Addresses()[v]
		mb.Ask(t, fresh, "PING")
		mb.Eventually(t, func() error {
			_, err := mb.ValkeyCLI(strings.Fields(strings.NewReplacer("NEW:PORT", fresh, "OTHER:PORT", valkeyPeer).Replace(addNode))[1:]...)
			return err
		})
		for _, address := range valkey.Addresses() {
			mb.Says(t, address, "cluster_state:ok", "CLUSTER", "INFO")
			mb.Says(t, address, mb.Ask(t, fresh, "CLUSTER", "MYID"), "CLUSTER", "NODES")
		}
		joined := mb.EtcdKeys(t, etcd.Addresses()[e])
		mb.Eventually(t, func() error {
			_, err := joined.Missing(nil)
			return err
		})
		valkey.AwaitGuarded(true)
		etcd.AwaitGuarded(true)
	}
	valkeyWriter.LostNothing(mb.ValkeyKeys(t, valkey.Addresses()...))
	etcdWriter.LostNothing(mb.EtcdKeys(t, etcd.Addresses()...))
}

func memberOrdinalOn(db *mb.Set, node bed.Machine) int {
	db.T.Helper()
	i := slices.IndexFunc(db.Pods("app="+db.Name), func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
	require.GreaterOrEqual(db.T, i, 0, "%s has no member on %s", db.Name, node.Name)
	return i
}

// memberNextCommand returns the first command that a report's next step quotes.
func memberNextCommand(next string) string { return strings.Split(next, `"`)[1] }
