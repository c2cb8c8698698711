//go:build e2e && nodes

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

const chartWorkers = "app.kubernetes.io/component=worker"

func TestRegistryIsCollectedByTheChartThoughAWorkersNodeIsLost(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	// The registry and the executor stay on the first node, which is never lost.
	machines := b.Machines()
	stable, others := machines[0], machines[1:]
	for _, m := range others {
		m.Cordon()
	}
	reg := b.Registry(bed.RegistryOptions{})
	b.Kubectl("create", "secret", "generic", "ledger",
		"--from-literal", "url=postgres://postgres@"+bed.NewProxy(t, bed.PostgresServer(t)).Address+"/postgres?sslmode=disable")
	r := installChart(b, reg.HeldImage()+reg.Config()+fmt.Sprintf(`
replicas: 0
ledger: {postgres: {secret: ledger}}
temporal: {address: %q}
`, bed.NewProxy(t, b.TemporalAddress).Address))
	for _, m := range others {
		m.Uncordon()
	}

	// A worker that is cut off still reaches Temporal, and must stop taking steps that it cannot carry out.
	for i, lose := range []func(bed.Machine){bed.Machine.Kill, bed.Machine.Cut} {
		stable.Cordon()
		r.upgrade("--set", "replicas=2")
		workers := b.ReadyPods(chartWorkers, 2)
		require.Len(t, bed.NodesOf(workers), 2)
		stable.Uncordon()

		garbage := reg.Garbage(fmt.Sprintf("app:%d", i))
		release := reg.HoldExecutors()
		id := b.Begin(exclusively)
		b.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })
		executor := b.Executor(id).UID
		lost := b.Machine(chartWorkerOf(b, id, workers).Spec.NodeName)
		lose(lost)
		lost.AwaitSilent()
		requireWriteWaits(b, reg.Address)
		require.Equal(t, executor, b.Executor(id).UID)
		release()
		require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
		require.False(t, reg.Stores(garbage))
		requireServing(b, reg)

		lost.Mend()
		r.upgrade()
		b.ReadyPods(chartWorkers, 0)
	}
}

// chartWorkerOf returns the worker that runs an operation's current activity.
func chartWorkerOf(b *bed.Bed, id string, workers []corev1.Pod) corev1.Pod {
	b.T.Helper()
	i := -1
	b.Eventually(func() error {
		described, err := b.Temporal.DescribeWorkflow(b.Ctx, id, "")
		if err != nil {
			return err
		}
		for _, activity := range described.RawResponse.GetPendingActivities() {
			i = slices.IndexFunc(workers, func(pod corev1.Pod) bool { return strings.Contains(activity.GetLastWorkerIdentity(), pod.Name) })
		}
		return holds(i >= 0, "a worker has taken the activity")
	})
	return workers[i]
}
