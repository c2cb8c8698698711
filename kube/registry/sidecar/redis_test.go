package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestACacheInRedisNeverOutlivesACollection(t *testing.T) {
	redis := corev1.EnvVar{Name: envCache, Value: "redis"}
	live := bare(t)
	a := plan(t, live)
	registry := &live.Spec.Template.Spec.Containers[0]
	registry.Env = append(registry.Env, redis)
	_, err := cluster(live).PlanGate(t.Context(), Gate{Image: gateImage})
	require.ErrorContains(t, err, "descriptor cache in Redis")

	// An earlier version attached a gate to such a registry.
	a.registry.Container = registry
	change, err := newChange(a.registry, a.change.gate, nil, nil)
	require.NoError(t, err)
	live.Spec.Template = *change.applied(&live.Spec.Template)
	plan(t, live)
	detachment, err := cluster(live).PlanDetach(t.Context())
	require.NoError(t, err)
	require.Nil(t, gateOf(&detachment.plan.Want.Spec))
	require.Equal(t, cacheOff, literal(&detachment.plan.Want.Spec.Containers[0], envCache))
}
