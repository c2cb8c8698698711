package api_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestDurationsReadAndWriteAlike(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "2h": 2 * time.Hour, "30d": 720 * time.Hour, "1d12h": 36 * time.Hour, "0": 0, "0.5d": 12 * time.Hour,
	} {
		got, err := api.ParseDuration(text)
		require.NoError(t, err)
		require.Equal(t, want, got.Std())
		again, err := api.ParseDuration(got.String())
		require.NoError(t, err)
		require.Equal(t, got, again)
	}
	for _, text := range []string{"", "30", "-1h", "1d-1h", "2w", "d", "999999999d"} {
		_, err := api.ParseDuration(text)
		require.ErrorContains(t, err, "is not a duration", text)
	}
}

func TestAWrongRequestIsBadInput(t *testing.T) {
	for request, message := range map[string]string{
		``:                                    "needs one JSON object",
		`null`:                                "names no target",
		`{"target": "a/b"}`:                   "is not a target's name",
		`{"target": "demo", "dry-run": true}`: `unknown field "dry-run"`,
		`{"target": "demo", "minAge": 24}`:    "24 is not a duration",
		strings.Repeat(" ", 1<<20+1):          "the limit is 1048576",
	} {
		_, err := api.Decode[api.RegistryGCRequest]([]byte(request))
		require.ErrorContains(t, err, message)
		require.Equal(t, 2, api.CauseOf(err).ExitStatus())
	}
}

func TestAResultIsOneFlatObject(t *testing.T) {
	result := api.Result[api.RegistryGCReport]{
		Status: api.Status{ID: "gc", Operation: api.WorkflowRegistryGC, Outcome: api.OutcomeSucceeded},
		Report: api.RegistryGCReport{Removed: api.Removed{Bytes: 1<<62 + 1}, Warnings: []api.Warning{}},
	}
	text, err := json.Marshal(result)
	require.NoError(t, err)
	require.JSONEq(t, `{"id": "gc", "operation": "RegistryGC", "outcome": "succeeded", "dryRun": false, "warnings": [],
		"removed": {"tags": 0, "manifests": 0, "blobs": 0, "uploads": 0, "repositories": 0, "bytes": 4611686018427387905}}`, string(text))
	var raw api.RawResult
	require.NoError(t, json.Unmarshal(text, &raw))
	back, err := api.As[api.RegistryGCReport](raw)
	require.NoError(t, err)
	require.Equal(t, result, back)
}

func TestSuggestedCommandsQuoteIDs(t *testing.T) {
	require.Equal(t, "gc-demo.1", api.ShellWord("gc-demo.1"))
	require.Equal(t, `'it'\''s; $(x)'`, api.ShellWord("it's; $(x)"))
}
