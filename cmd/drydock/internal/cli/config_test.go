package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkValuesFile(t *testing.T, text string) (status int, out, stderr string) {
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return runMain("config", "check", file)
}

func TestConfigCheckReadsTheChartsValues(t *testing.T) {
	status, out, stderr := checkValuesFile(t, `
replicas: 3
ledger: {postgres: {secret: ledger}}
temporal: {address: "temporal:7233"}
targets: {demo: {registry: {namespace: ns, deployment: d, retention: [{keepTags: [v*]}]}}}`)
	require.Zero(t, status, stderr)
	assert.Contains(t, out, "The file is valid as values of the Helm chart.\n  demo (registry)\n")
	assert.Contains(t, out, "matches every name")

	status, _, stderr = runMain("config", "check", checkout+"deploy/chart/values.yaml")
	assert.Zero(t, status, stderr)
}

func TestConfigCheckFindsWhatTheChartOrTheWorkerWouldReject(t *testing.T) {
	const target = "targets: {demo: {registry: {namespace: ns, deployment: d}, "
	for text, want := range map[string]string{
		"\nreplica: 2":           `values.yaml:2: unknown field "replica"; did you mean "replicas"?`,
		"replicas: many":         "/replicas",
		"replicas: 2":            "several workers cannot share",
		"ledger: {keepFor: 6m}":  "keepFor",
		target + "owner: 1.10}}": "values.yaml:1: targets.demo.owner: Helm would change 1.10",
		target + `schedules: [{name: a, cron: "0 25 * * *", workflow: RegistryCheck}]}}`: "the hour is from 0 to 23",
	} {
		status, _, stderr := checkValuesFile(t, text)
		assert.Equal(t, 2, status, text)
		assert.Contains(t, stderr, want)
	}
}
