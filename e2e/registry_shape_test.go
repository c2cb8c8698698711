//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube/stop"
)

// requireBack requires that a stopped registry has its pods again, that every tag pulls, and that no policy is left.
func requireBack(b *bed.Bed, reg *bed.Registry, replicas int) {
	b.T.Helper()
	b.ReadyPods("app="+reg.Name, replicas)
	reg.Await()
	reg.PullAll(b.T)
	require.NotContains(b.T, b.Kubectl("get", "validatingadmissionpolicies", "--selector", stop.Label, "--output", "name"), b.Namespace)
}

func TestRegistryStopCollectsAndUndoesAStatefulSetWithoutAGate(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, StatefulSet: true, AccessMode: corev1.ReadWriteOncePod})
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Garbage("app:v1")
	pod := b.Pods("app=registry")[0].UID

	b.Drydock("registry", "gc", "demo").Expect(3, "ReadWriteOncePod", "--stop")
	b.Drydock("registry", "check", "demo").Expect(3, "ReadWriteOncePod", "pod registry-0")
	b.Drydock("registry", "gc", "demo", "--stop", "--yes").Expect(3, "may not patch statefulsets", "allowStop: true")
	b.Drydock("doctor").Expect(1, "allowStop: true")
	require.Equal(t, pod, b.Pods("app=registry")[0].UID, "a refusal stopped the registry")

	reg.PermitStop()
	b.Drydock("doctor").Expect(0)
	require.EqualValues(t, 1, collect(b, "--stop", "--yes", "--undo-window", "1h").Report.Removed.Manifests)
	requireBack(b, reg, 1)
	require.Error(t, reg.Pull("app@"+garbage.String(), garbage))

	result := b.AwaitEnd(b.Begin(api.RegistryUndoRequest{Target: "demo", Stop: true}))
	require.Equal(t, api.OutcomeSucceeded, result.Outcome, result.String())
	requireBack(b, reg, 1)
	require.NoError(t, reg.Pull("app@"+garbage.String(), garbage))
	b.NothingLeft()
}
