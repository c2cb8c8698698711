package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

func TestJobParameterMustMatchAsAWhole(t *testing.T) {
	for _, c := range []struct {
		pattern, value string
		ok             bool
	}{
		{"[0-9]+", "30", true},
		{"[0-9]+", "30; rm", false},
		{"[0-9]+", "x30", false},
		{"[0-9]+", "30\n", false},
		{"[0-9]+", "", false},
		{"[0-9]*", "", true},
		{"(?m)^[0-9]+$", "30\nrm", false},
		{"a|ab", "ab", true},
		{"a|b", "ab", false},
		{"a+?", "aaa", true},
		{`\Qa.b`, "a.b", true},
		{".*", "a\x00", false},
		{".*", "\xff", false},
		{".*", strings.Repeat("a", api.MaxJobParameterBytes+1), false},
	} {
		err := Parameter{Pattern: c.pattern}.accept("P", c.value)
		require.Equal(t, c.ok, err == nil, "%q against %q: %v", c.value, c.pattern, err)
	}
}

func TestJobParametersComeFromTheRequestOrTheirDefault(t *testing.T) {
	declared := map[string]Parameter{"DAYS": {Pattern: "[0-9]*", Default: new("30")}, "TABLE": {Pattern: "[a-z]+"}}
	got, err := values(declared, map[string]string{"TABLE": "events"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"DAYS": "30", "TABLE": "events"}, got)
	got, err = values(declared, map[string]string{"TABLE": "events", "DAYS": ""})
	require.NoError(t, err)
	require.Empty(t, got["DAYS"])

	_, err = values(declared, nil)
	require.ErrorContains(t, err, "TABLE is missing")
	_, err = values(declared, map[string]string{"TABLE": "events", "LD_PRELOAD": "x"})
	require.ErrorContains(t, err, "no parameter LD_PRELOAD; it has DAYS, TABLE")
}

func TestJobParametersReachEveryContainerUnexpanded(t *testing.T) {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{InitContainers: []corev1.Container{{}}, Containers: []corev1.Container{{}}}}
	pod := withParameters(template, map[string]string{"B": "$(SECRET) $$", "A": "1"})
	want := []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "$$(SECRET) $$$$"}}
	require.Equal(t, want, pod.Spec.InitContainers[0].Env)
	require.Equal(t, want, pod.Spec.Containers[0].Env)
	require.Empty(t, template.Spec.Containers[0].Env)
}
