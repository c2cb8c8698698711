package worker

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
)

const someTargets = "targets:\n  demo:\n    registry: {namespace: registry, deployment: registry}\n"

func TestValuesAreToldFromAWorkersConfiguration(t *testing.T) {
	t.Setenv("DRYDOCK_IMAGE", "")
	for _, c := range []struct {
		file, text string
		values     bool
	}{
		{"a.yaml", "image: i\nreplicas: 1", true},
		{"a.yaml", "image: i\nledger: {postgres: {secret: s}}", true},
		{"a.yaml", "image: i\ntemporal: {addrss: a}", true},
		{"a.yaml", someTargets, true},
		{"prod-values.yaml", "image: i\n" + someTargets, true},
		{"values.yaml", "replica: 1", true},
		{"values.yaml", "listen: ':8080'", false},
		{"a.yaml", "ledger: {postgres: {env: URL}}", false},
		{"a.yaml", "listen: ':8080'\ntarget: {}", false},
		{"worker.yaml", someTargets, false},
		{"values/a.yaml", "image: i\n" + someTargets, false},
	} {
		values, err := IsValues(c.file, []byte(c.text))
		require.NoError(t, err)
		assert.Equal(t, c.values, values, "%s: %s", c.file, c.text)
	}
}

func TestValuesGiveTheirTargets(t *testing.T) {
	config, err := ParseValues("v.yaml", []byte("apps: {}\npodLabels: {any: name}\n"+someTargets))
	require.NoError(t, err)
	assert.Equal(t, []api.Target{{Name: "demo", Kind: "registry", Namespace: "registry"}}, config.Targets())

	defaults, err := fs.ReadFile(deploy.Chart(), "values.yaml")
	require.NoError(t, err)
	config, err = ParseValues("values.yaml", defaults)
	require.NoError(t, err)
	assert.Empty(t, config.Targets())
}

func TestAMistakeInTheValuesIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"image: i\nreplica: 2":            `v.yaml:2: unknown field "replica"; did you mean "replicas"?`,
		"temporal: {tls: {enable: true}}": `v.yaml:1: temporal.tls: unknown field "enable"; did you mean "enabled"?`,
		"temporal:\n  addrss: a":          `v.yaml:2: temporal: unknown field "addrss"; did you mean "address"?`,
		someTargets + "    ownr: me":      `v.yaml:4: targets.demo: unknown field "ownr"; did you mean "owner"?`,
		"image: i\napps: {namespace: a}":  `v.yaml:2: apps: unknown field "namespace"; did you mean "namespaces"?`,
	} {
		_, err := ParseValues("v.yaml", []byte(text))
		require.EqualError(t, err, want)
		assert.Equal(t, api.CauseBadInput, api.CauseOf(err))
	}
}

func TestValuesMayNotHaveTextThatHelmWouldChange(t *testing.T) {
	keep := func(tag string) error {
		const values = "targets: {demo: {registry: {namespace: a, deployment: b, retention: [{keepTags: ["
		_, err := ParseValues("v.yaml", []byte(values+tag+"]}]}}}"))
		return err
	}
	require.ErrorContains(t, keep("1.10"), `keepTags[0]: Helm would change 1.10 to 1.1; write it in quotes, as "1.10"`)
	require.ErrorContains(t, keep("on"), "Helm would change on to true")
	require.ErrorContains(t, keep("010"), "Helm would change 010 to 8")
	for _, tag := range []string{`"1.10"`, "'on'", "1.2", "1.2.30", "latest"} {
		assert.NoError(t, keep(tag), tag)
	}
}

func TestPartialValuesMayLeaveOutOrRemoveSettings(t *testing.T) {
	check := func(text string) error { return CheckPartialValues("v.yaml", []byte(text)) }
	require.NoError(t, check("targets: {old: null, a: {owner: me}, b: {registry: {minAge: null}}}\napps: null"))
	require.ErrorContains(t, check("targets: {a: {registry: {minAg: 1h}}}"), `did you mean "minAge"?`)
	require.ErrorContains(t, check("targets: {a: {registry: {retention: [{keepTags: [1.10]}]}}}"), "Helm would change 1.10")
	require.ErrorContains(t, check("apps: {namespace: a}"), `did you mean "namespaces"?`)
}
