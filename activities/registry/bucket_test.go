package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func inBucket(settings string, nodes ...string) shape {
	env := "{name: REGISTRY_STORAGE, value: '{s3: {bucket: b, " + settings + "}}'}"
	return shape{pod: "hostAliases: [{hostnames: [s3.test]}]", env: env, nodes: nodes}
}

func TestABucketIsCollectedOnlineFromAnyNodeUnderOneLock(t *testing.T) {
	for _, settings := range []string{"rootdirectory: /images/", "rootdirectory: images, regionendpoint: s3.test"} {
		k := inBucket(settings, "a", "b").kind(t)
		plan, err := k.Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo"})
		require.NoError(t, err)
		require.Equal(t, []string{"target demo", "bucket s3://b/images"}, plan.Locks)

		bound, err := k.Operations().Bind(&activities.Operation{Operation: &ledger.Operation{Workflow: api.WorkflowRegistryGC}, Plan: plan})
		require.NoError(t, err)
		require.True(t, bound.(*target).closed().Admits("b"))
		pod, _, err := bound.Executor(t.Context())
		require.NoError(t, err)
		require.Nil(t, pod.Spec.Affinity)
		require.Empty(t, pod.Spec.Volumes)
		require.Len(t, pod.Spec.HostAliases, 1)
	}
}

func TestABucketHasNoSpaceToFree(t *testing.T) {
	_, err := inBucket("", "a").kind(t).Operations().Plan(t.Context(), api.RegistryGCRequest{Target: "demo", Free: "20%", DryRun: true})
	require.ErrorContains(t, err, "a bucket has no size")
}
