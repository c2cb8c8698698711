package install

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func values(t *testing.T, text string) (helm.Values, settings) {
	t.Helper()
	parsed, err := helm.ParseValues([]byte(text))
	require.NoError(t, err)
	s, err := readSettings(parsed)
	require.NoError(t, err)
	return parsed, s
}

func TestARegistryKeepsItsTargetAndNeverTakesAnothers(t *testing.T) {
	_, s := values(t, `
targets:
  main: {registry: {namespace: a, deployment: hub}}
  registry: {registry: {namespace: b, deployment: registry}}
  d-registry: {job: {namespace: d}}`)
	for _, c := range []struct {
		d                    sidecar.Deployment
		wanted, name, reason string
	}{
		{d: sidecar.Deployment{Namespace: "a", Name: "hub"}, name: "main"},
		{d: sidecar.Deployment{Namespace: "a", Name: "hub"}, wanted: "main", name: "main"},
		{d: sidecar.Deployment{Namespace: "a", Name: "hub"}, wanted: "other", reason: "is already the target main"},
		{d: sidecar.Deployment{Namespace: "a", Name: "hub", StatefulSet: true}, name: "hub"},
		{d: sidecar.Deployment{Namespace: "c", Name: "registry"}, name: "c-registry"},
		{d: sidecar.Deployment{Namespace: "c", Name: "registry"}, wanted: "main", reason: "belongs to another target"},
		{d: sidecar.Deployment{Namespace: "c", Name: "registry"}, wanted: "a b", reason: "is not a target's name"},
		{d: sidecar.Deployment{Namespace: "d", Name: "registry"}, reason: "choose one for Deployment d/registry with --target"},
	} {
		name, err := s.nameTarget(c.d, c.wanted)
		if c.reason != "" {
			require.ErrorContains(t, err, c.reason)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, c.name, name)
	}
}

func TestRepeatingChangesOnlyTheValuesThatWereAskedForAndShowsEach(t *testing.T) {
	before, s := values(t, `
image: old
imagePullSecrets: [{name: first}]
temporal: {bundled: {volume: {size: 5Gi}}}
targets:
  main: {approval: {approvers: 2}, registry: {namespace: a, deployment: hub, keepUntagged: true, minAge: 2d}}
  old: {job: {namespace: d}}`)
	file, _ := values(t, `
resources: null
extraEnv: [{name: KEY, value: secret}]
targets: {old: null, main: {registry: {minAge: null}}}`)
	request := Request{
		TemporalImage: "mirror", Gate: sidecar.Gate{PullSecret: "second"}, Registry: &sidecar.Deployment{Namespace: "a", Name: "hub"},
	}

	after := helm.Merge(overlay(before, file), request.ownValues(s, "new", "main"))

	require.Equal(t, []Change{
		{"set", "extraEnv"},
		{"set", `image: "new"`},
		{"set", `imagePullSecrets: [{"name":"first"},{"name":"second"}]`},
		{"set", "resources: null"},
		{"unset", "targets.main.registry.minAge"},
		{"unset", "targets.old"},
		{"set", `temporal.bundled.image: "mirror"`},
	}, valueChanges("", before, after))
}
