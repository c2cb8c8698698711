//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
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

// memberOnAnyNode changes a volume so that every node can mount it, as with a shared filesystem.
func memberOnAnyNode(volume *corev1.PersistentVolume) {
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: volume.Spec.HostPath.Path}}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}}},
	}}}}
}
