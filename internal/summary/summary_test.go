package summary

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestAResultIsOneSentence(t *testing.T) {
	const removed = `{"removed": {"tags": 2, "blobs": 1, "bytes": 1024}}`
	done := api.Status{Operation: api.WorkflowRegistryGC, Target: "demo", Outcome: api.OutcomeSucceeded}
	with := func(change func(*api.Status)) api.Status {
		status := done
		change(&status)
		return status
	}
	of := func(workflow string) api.Status { return with(func(s *api.Status) { s.Operation = workflow }) }
	failed := with(func(s *api.Status) { s.Outcome, s.Message = api.OutcomeFailed, "the disk\nbroke" })
	for _, c := range []struct {
		status                    api.Status
		report, sentence, removed string
	}{
		{done, removed, "Removed 2 tags and 1 blob, and freed 1.0 KiB.", "2 tags and 1 blob"},
		{done, `{}`, "Removed nothing, and freed 0 B.", "nothing"},
		{
			done, `{"removed": {"tags": 1}, "undo": {"setAsideBytes": 2048}}`,
			"Removed 1 tag, freed 0 B, and set 2.0 KiB aside for undo.", "1 tag",
		},
		{with(func(s *api.Status) { s.DryRun = true }), `{"dryRun": true, "removed": {"tags": 1}}`, "Would remove 1 tag, and free 0 B.", ""},
		{with(func(s *api.Status) { s.Outcome = "" }), removed, "", ""},
		{failed, removed, "Failed after removing 2 tags and 1 blob: the disk broke.", "2 tags and 1 blob"},
		{failed, `{}`, "Failed: the disk broke.", ""},
		{
			with(func(s *api.Status) { s.Outcome, s.FiguresUnknown = api.OutcomeCanceled, true }), removed,
			"Canceled, and it is unknown what changed.", "",
		},
		{done, ``, "RegistryGC of demo succeeded.", ""},
		{of(api.WorkflowJobRun), `{}`, "JobRun of demo succeeded.", ""},
		{of(api.WorkflowRegistryCheck), `{"tags": 3}`, "Checked 3 tags, and found 0 broken.", ""},
		{of(api.WorkflowRegistryUndo), `{"restored": {"tags": 3}}`, "Put back 3 tags.", ""},
		{of(api.WorkflowCacheClean), `{"removed": {"entries": 2, "bytes": 10}}`, "Removed 2 entries, and freed 10 B.", "2 entries"},
		{of(api.WorkflowAppDelete), `{"removed": {"objects": 7}}`, "Deleted 7 objects.", "7 objects"},
		{
			of(api.WorkflowPostgresDiscard), `{"copies": [{}, {}], "removed": {"bytes": 10}}`,
			"Removed 2 data directories, and freed 10 B.", "2 data directories",
		},
	} {
		result := Add(api.RawResult{Status: c.status, Report: json.RawMessage(c.report)})
		require.Equal(t, c.sentence, result.Summary)
		if c.removed == "" {
			require.Nil(t, result.Effect, c.sentence)
		} else {
			require.Equal(t, c.removed, result.Effect.Removed)
		}
	}
}

func TestTheSentenceOpensTheResultsJSON(t *testing.T) {
	status := api.Status{ID: "gc", Operation: api.WorkflowRegistryGC, Outcome: api.OutcomeSucceeded}
	result := Add(api.RawResult{Status: status, Report: json.RawMessage(`{"consulted":["prod"]}`)})
	encoded, err := json.Marshal(result)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(string(encoded), `{"summary":"Removed nothing, and freed 0 B.",`), string(encoded))

	var decoded api.RawResult
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	require.Equal(t, result, decoded)
}
