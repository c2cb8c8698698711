//go:build e2e && faults

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestRegistryGatesThatStartBeforeTheGrantAdmitNoWrite(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	id := beforeTheGrant(b, func() {
		restartGate(b)
		addReplica(b, reg)
	})
	require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
	requireServing(b, reg)
}

func TestRegistryGateThatFreezesAfterTheGrantHoldsNothingUp(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	id := afterTheGrant(b, reg, func(string) { signalGate(b, "SIGSTOP") })
	require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
	signalGate(b, "SIGCONT")
	requireServing(b, reg)
}

func TestRegistryGateThatCannotReadItsAdmissionAdmitsNoWrite(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t, "timeouts: {drain: 15s}")
	id := afterTheGrant(b, reg, func(string) {
		b.Kubectl("delete", "rolebinding", "drydock-registry")
		restartGate(b)
		reg.Await()
		reg.PullAll(t)
	})
	requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	requireWriteWaits(b, reg.Address)
	requireOutcome(b, reg, b.Begin(exclusively), api.OutcomeRefused, "has not acknowledged")

	b.Drydock("registry", "attach", reg.String()).Expect(0, "nothing was restarted")
	requireServing(b, reg)
}

func TestRegistryRolloutOnTheSameStorageIsNoChange(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	id := afterTheGrant(b, reg, func(string) {
		b.Kubectl("rollout", "restart", "deployment", reg.Name)
		b.Kubectl("rollout", "status", "deployment", reg.Name)
		requireWriteWaits(b, b.ReadyPods("app=registry", 1)[0].Status.PodIP+":5000")
	})
	require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
	requireServing(b, reg)
}

func TestRegistryDeletedAdmissionStopsTheExecutor(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	id := afterTheGrant(b, reg, func(id string) {
		b.Kubectl("delete", "configmap", "drydock-registry")
		reg.AwaitStopRequest()
	})
	requireOutcome(b, reg, id, api.OutcomeFailed, "changed or deleted")
	requireServing(b, reg)
}

func TestRegistryScaledToZeroIsCollectedExclusively(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	reg.Scale(0)
	release := reg.HoldExecutors()
	id := b.Begin(api.RegistryGCRequest{Target: "demo"})
	awaitRunning(b, id)
	reg.Scale(1)
	requireWriteWaits(b, reg.Address)
	release()
	require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
	requireServing(b, reg)
}
