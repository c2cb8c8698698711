//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func threeReplicas(_ *bed.Registry, d *appsv1.Deployment) { d.Spec.Replicas = new(int32(3)) }

// collectUnderPushes collects a bucket's garbage while clients push and pull, and requires that no key is revealed.
func collectUnderPushes(b *bed.Bed, reg *bed.Registry) {
	b.T.Helper()
	garbage := reg.Bucket.Garbage("app")
	hold := b.Hold(bed.Before("Restore"))
	stop := busyClients(reg, 2)
	id := b.Begin(api.RegistryGCRequest{Target: "demo", Yes: true})
	hold.Reached()
	require.NoError(b.T, stop())
	reg.Bucket.KeysNeverRevealed()
	hold.Release()

	result := requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	require.EqualValues(b.T, 1, result.Report.Removed.Manifests)
	require.Positive(b.T, result.Report.Requests.Delete)
	reg.Bucket.Freed(garbage)
	reg.PullAll(b.T)
}

func TestRegistryInABucketIsCollectedBehindThreeReplicas(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, Edit: threeReplicas})
	b.StartWorker(reg.Config(), "registry")
	b.Drydock("doctor").Expect(0)
	b.Drydock("registry", "gc", "demo", "--free", "20%", "--yes").Expect(3, "a bucket has no size")
	require.Empty(t, b.Kubectl("get", "events", "--field-selector", "involvedObject.kind=Job", "--output", "name"))
	collectUnderPushes(b, reg)
}
