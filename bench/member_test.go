//go:build e2e && bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// BenchmarkMemberPlainRestart alternately deletes a pod that has the finalizer and the preStop hook, and an identical
// pod that has neither. It measures the time until the old pod is gone, and until the new one runs. Drydock should add
// less than 2 s.
func BenchmarkMemberPlainRestart(b *testing.B) {
	const runs = 7
	world := bed.New(b)
	guarded := (&mb.Set{Bed: world, Name: "guarded", Replicas: 1}).Idle("backend: valkey")
	peer := (&mb.Set{Bed: world, Name: "peer", Replicas: 1, Bare: true}).Idle("")
	mb.Guard(guarded)
	gone, back := map[*mb.Set][]float64{}, map[*mb.Set][]float64{}
	for range runs * b.N {
		for _, set := range []*mb.Set{guarded, peer} {
			set.Ready()
			set.AwaitGuarded(set == guarded)
			stop, start := memberRestart(b, set)
			gone[set], back[set] = append(gone[set], stop.Seconds()), append(back[set], start.Seconds())
		}
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(gone[guarded])-median(gone[peer]), "stop-delay-s")
	b.ReportMetric(median(back[guarded])-median(back[peer]), "restart-delay-s")
	b.ReportMetric(median(back[peer]), "peer-s")
	b.ReportMetric(median(back[guarded])/median(back[peer]), "x-peer")
}

func memberRestart(b *testing.B, set *mb.Set) (gone, back time.Duration) {
	old := set.Member(0)
	began := time.Now()
	old.DeletePod()
	selector := "app=" + set.Name
	require.NoError(b, kube.Until(set.Ctx, 4*time.Minute, func(context.Context) error {
		pods := set.Pods(selector)
		if len(pods) > 0 && pods[0].UID == old.UID {
			return kube.Waiting("pod %s is still there", old.Name)
		}
		if gone = cmp.Or(gone, time.Since(began)); len(pods) == 0 || kubemember.Down(&pods[0], "") != "" {
			return kube.Waiting("the new pod %s does not run", old.Name)
		}
		return nil
	}, kube.Watching(set.Kube.CoreV1().Pods(set.Namespace), metav1.ListOptions{LabelSelector: selector})))
	return gone, time.Since(began)
}

// BenchmarkMemberValkeyRetire measures "drydock member retire" on one of three primaries, until its pod is gone. For
// comparison, valkey-cli empties the same member of an identical cluster, and deletes nothing.
func BenchmarkMemberValkeyRetire(b *testing.B) {
	const keys = 300_000
	world := bed.New(b)
	guarded := (&mb.Set{Bed: world, Name: "guarded", Replicas: 3}).Valkey()
	peer := (&mb.Set{Bed: world, Name: "peer", Replicas: 3, Bare: true}).Valkey()
	mb.Guard(guarded)
	for _, set := range []*mb.Set{guarded, peer} {
		mb.FillValkey(b, keys, set.Form().Addresses()...)
	}

	at := guarded.Addresses()
	began := time.Now()
	result := bed.Result[api.MemberReport](world.Drydock("member", "retire", "guarded", "guarded-0", "--yes", "-o", "json").Expect(0))
	own := time.Since(began)
	require.True(b, result.Report.ClaimDeleted)
	require.Equal(b, keys, valkeySize(b, at[1:]))

	at = peer.Addresses()
	weight := fmt.Sprintf("%s=0", mb.Ask(b, at[0], "CLUSTER", "MYID"))
	began = time.Now()
	_, err := mb.ValkeyCLI("--cluster", "rebalance", at[1], "--cluster-weight", weight, "--cluster-pipeline", "1000")
	other := time.Since(began)
	require.NoError(b, err)
	require.Equal(b, keys, valkeySize(b, at[1:]))

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(own.Seconds(), "drydock-s")
	b.ReportMetric(other.Seconds(), "peer-s")
	b.ReportMetric(own.Seconds()/other.Seconds(), "x-peer")
}

func valkeySize(b *testing.B, addresses []string) (total int) {
	for _, address := range addresses {
		n, err := strconv.Atoi(mb.Ask(b, address, "DBSIZE"))
		require.NoError(b, err)
		total += n
	}
	return total
}

// BenchmarkMemberValkeyReplace measures "drydock member retire --replace" on one of three primaries, under writes. The
// peer takes the same steps on an identical cluster with valkey-cli and the Kubernetes API.
func BenchmarkMemberValkeyReplace(b *testing.B) {
	const keys = 300_000
	world := bed.New(b)
	guarded := (&mb.Set{Bed: world, Name: "guarded", Replicas: 3}).Valkey()
	peer := (&mb.Set{Bed: world, Name: "peer", Replicas: 3, Bare: true}).Valkey()
	mb.Guard(guarded)
	measure := func(set *mb.Set, replace func()) time.Duration {
		mb.FillValkey(b, keys, set.Form().Addresses()...)
		set.NewVolume(0)
		writer := mb.Write(b, mb.ValkeyKeys(b, set.Addresses()...))
		began := time.Now()
		replace()
		took, at := time.Since(began), set.Addresses()
		writer.LostNothing(mb.ValkeyKeys(b, at...))
		require.GreaterOrEqual(b, valkeySize(b, at), keys+len(writer.Stop()))
		require.Greater(b, valkeySize(b, at[:1]), keys/4)
		return took
	}
	own := measure(guarded, func() { world.Drydock("member", "retire", "guarded", "guarded-0", "--replace", "--yes").Expect(0) })
	other := measure(peer, func() { valkeyReplaceByHand(b, peer) })

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(own.Seconds(), "drydock-s")
	b.ReportMetric(other.Seconds(), "peer-s")
	b.ReportMetric(own.Seconds()/other.Seconds(), "x-peer")
}

func valkeyReplaceByHand(b *testing.B, set *mb.Set) {
	at, old := set.Addresses(), set.Member(0)
	cluster := func(args ...string) {
		// valkey-cli refuses while the nodes still disagree about the step before.
		mb.Eventually(b, func() error {
			_, err := mb.ValkeyCLI(append([]string{"--cluster"}, args...)...)
			return err
		})
	}
	id := mb.Ask(b, at[0], "CLUSTER", "MYID")
	cluster("rebalance", at[1], "--cluster-weight", id+"=0", "--cluster-pipeline", "1000")
	cluster("del-node", at[1], id)
	old.DeleteClaim()
	old.DeletePod()
	old.AwaitGone()
	set.Ready()
	fresh := set.Addresses()[0]
	cluster("add-node", fresh, at[1])
	mb.Says(b, fresh, "cluster_state:ok", "CLUSTER", "INFO")
	mb.Says(b, at[2], fresh, "CLUSTER", "NODES")
	cluster("rebalance", at[1], "--cluster-use-empty-primaries", "--cluster-pipeline", "1000")
}
