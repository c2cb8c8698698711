package sidecar

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
)

func planWith(t *testing.T, live *appsv1.Deployment, resources string) (*Attachment, error) {
	t.Helper()
	return cluster(live).PlanGate(t.Context(), Gate{Image: gateImage, Resources: *parse[corev1.ResourceRequirements](t, resources)})
}

func TestTheGatesResourcesArePrintedAndOutlastALaterAttach(t *testing.T) {
	live := bare(t)
	live.Spec.Template.Spec.Containers[0].Resources = *parse[corev1.ResourceRequirements](t, "limits: {cpu: 2, memory: 1Gi}")
	for _, step := range []struct{ chosen, want string }{
		{"{}", "{requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: '2', memory: 256Mi}}"},
		{"{requests: {memory: 64Mi}, limits: {cpu: 100m}}", "{requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 100m, memory: 256Mi}}"},
		{"{}", "{requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 100m, memory: 256Mi}}"},
		{"{limits: {cpu: 0}}", "{requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 256Mi}}"},
		{"{requests: {memory: 512Mi}}", "{requests: {cpu: 10m, memory: 512Mi}, limits: {memory: 512Mi}}"},
	} {
		a, err := planWith(t, live, step.chosen)
		require.NoError(t, err)
		printed, err := a.Patch()
		require.NoError(t, err)
		live.Spec.Template = patched(t, live, printed)
		got, err := yaml.Marshal(gateOf(&live.Spec.Template.Spec).Resources)
		require.NoError(t, err)
		assert.YAMLEq(t, step.want, string(got), step.chosen)
	}
	assert.Equal(t, "300MiB", literal(gateOf(&live.Spec.Template.Spec), "GOMEMLIMIT"), "the gate may use more of a higher limit")
}

func TestRejectsResourcesThatCannotWork(t *testing.T) {
	for chosen, want := range map[string]string{
		"{limits: {memory: 32Mi}}":                    "could be killed at a memory limit of 32Mi",
		"{requests: {cpu: '2'}, limits: {cpu: 100m}}": "above its limit",
	} {
		_, err := planWith(t, bare(t), chosen)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, api.CauseBadInput, api.CauseOf(err))
	}
}

func TestWarnsOfALowLimitThatTheNamespaceGives(t *testing.T) {
	admitted := &corev1.Pod{Spec: gated(t).Spec.Template.Spec}
	assert.Empty(t, memoryWarning(admitted))
	gateOf(&admitted.Spec).Resources = *parse[corev1.ResourceRequirements](t, "limits: {memory: 32Mi}")
	assert.Len(t, memoryWarning(admitted), 1)
}
