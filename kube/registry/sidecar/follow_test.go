package sidecar

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

// busyGate is a fake gate that has a write in flight until finish is closed.
type busyGate struct {
	admits atomic.Bool
	finish chan struct{}
}

func (g *busyGate) Resume() { g.admits.Store(true) }

func (g *busyGate) Pause(ctx context.Context) error {
	g.admits.Store(false)
	select {
	case <-g.finish:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// follow starts a gate's Follower on node "a", and returns once the Follower is idle.
func follow(t *testing.T, d Deployment) *busyGate {
	t.Helper()
	configs := d.Cluster.CoreV1().ConfigMaps("ns")
	require.NoError(t, configs.Delete(t.Context(), "settings", metav1.DeleteOptions{}), "the fake ignores field selectors")
	gate := &busyGate{finish: make(chan struct{})}
	go (&Follower{Client: d.Cluster, Namespace: "ns", Name: d.ObjectName(), PodUID: "uid", Node: "a", Gate: gate}).Run(t.Context())
	synctest.Wait()
	return gate
}

func hasAcknowledged(t *testing.T, d Deployment, epoch int64) bool {
	t.Helper()
	synctest.Wait()
	lease, err := d.Cluster.CoordinationV1().Leases("ns").Get(t.Context(), d.ObjectName(), metav1.GetOptions{})
	require.NoError(t, err)
	return acknowledged(lease, "uid", epoch)
}

func TestAcknowledgesAPauseOnlyOnceWritesHaveFinished(t *testing.T) {
	for _, pause := range []Admission{closed, {Epoch: 10, Mode: Online, Node: "another", Operation: "gc"}} {
		synctest.Test(t, func(t *testing.T) {
			d := cluster()
			gate := follow(t, d)
			require.True(t, gate.admits.Load(), "no ConfigMap means open")

			require.NoError(t, d.Close(t.Context(), pause))
			assert.False(t, hasAcknowledged(t, d, 10))
			assert.False(t, gate.admits.Load())
			close(gate.finish)
			assert.True(t, hasAcknowledged(t, d, 10))
			assert.False(t, gate.admits.Load())
		})
	}
}

func TestResumesThoughAWriteNeverFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := cluster()
		require.NoError(t, d.Close(t.Context(), closed))
		gate := follow(t, d)
		require.NoError(t, d.Reopen(t.Context(), "gc", 11))
		assert.False(t, hasAcknowledged(t, d, 10))
		assert.True(t, gate.admits.Load())
	})
}

func TestAdmitsNothingUntilTheAPIServerAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := cluster()
		var reachable atomic.Bool
		client, ok := d.Cluster.Interface.(*fake.Clientset)
		require.True(t, ok)
		client.PrependReactor("list", "configmaps", func(k8stesting.Action) (bool, runtime.Object, error) {
			return !reachable.Load(), nil, errors.New("connection refused")
		})
		gate := follow(t, d)
		time.Sleep(time.Hour)
		assert.False(t, gate.admits.Load())

		reachable.Store(true)
		time.Sleep(2 * retryInterval)
		assert.True(t, gate.admits.Load())
	})
}
