//go:build e2e && nodes

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryInABucketIsCollectedOnThreeNodesThoughOneIsCutOff(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	options := spreadRegistry(3)
	options.Bucket = bed.KeysAsInChart
	reg := b.Registry(options)
	require.Len(t, bed.NodesOf(b.Pods("app=registry")), 3)
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Bucket.Garbage("app")
	cut := b.Machine("node-3")
	deaf := gateOn(b, cut.Name)
	cut.Cut()
	cut.AwaitSilent()

	finishPushes := pushThroughout(b, reg)
	reached, release := reg.Bucket.HoldScan()
	id := b.Begin(api.RegistryGCRequest{Target: "demo", Yes: true})
	reached()
	awaitWriteAdmitted(b, deaf)
	release()

	requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	finishPushes()
	reg.Bucket.Freed(garbage)
	reg.PullAll(t)

	t.Log("An exclusive collection needs an answer from every gate.")
	requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", Exclusive: true}), api.OutcomeRefused, "its node node-3 has stopped reporting")
}
