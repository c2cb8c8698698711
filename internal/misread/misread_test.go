package misread

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestARequestWhoseMisreadingWouldRemoveMoreIsBadInput(t *testing.T) {
	for request, want := range map[string]string{
		`{"retention": [{"olderThan": "6m"}]}`:       "retention[0].olderThan: 6m would be minutes, not months; for months write 180d",
		`{"Retention": [{"OLDERTHAN": "\u0036m"}]}`:  "for minutes write 360s",
		`{"retention": [{"abandonedAfter": "90m"}]}`: "not months",
		`{"untaggedAfter": "1.5m"}`:                  "write 45d",
		`{"untaggedAfter": null, "yes": true}`:       "untaggedAfter is blank",
		`{"undoWindow": "30m"}`:                      "not months",
		`{"keepOld": "06m"}`:                         "not months",
		`{"unusedFor": "+3m"}`:                       "not months",
		`{"dryRun": null}`:                           "dryRun is blank, so this would be a real run",
		`{"retention": [{"maxSize": ""}]}`:           "retention[0].maxSize is blank",
		`{"DryRun": null}`:                           "is blank",
		`{"dryRun": true, "dryrun": false}`:          "are the same setting",
		`{"into": ""}`:                               "replace the live database",
		`{"drill": null}`:                            "replace the live database",
		`{"operation": ""}`:                          "would take the latest",
		`{"operations": [ ]}`:                        "every restore",
		`{"keepRefs": [null, ""]}`:                   "keepRefs is blank",
		`{"selector": ""}`:                           "the whole app",
		`{"free": "20%", "retention": []}`:           "retention is blank",
		`{"retention": [{}, {"repos": null}]}`:       "retention[1].repos is blank",
		`{"retention": [{"keepTags": ["v0,v1"]}]}`:   "retention[0].keepTags (--keep-tag): no tag could match",
	} {
		err := Request(api.WorkflowRegistryGC, []byte(request))
		assert.ErrorContains(t, err, want, request)
		assert.Equal(t, api.CauseBadInput, api.CauseOf(err), request)
	}
}

func TestAMisreadingThatRemovesNoMoreIsAccepted(t *testing.T) {
	for _, request := range []string{
		`{"minAge": "6m", "timeout": "5m"}`, `{"undoWindow": "360s", "keepOld": "1h6m", "unusedFor": "0m"}`,
		`{"stop": null, "explain": "", "retention": []}`, `{"retention": [{"keepLast": 1, "abandonedAfter": null}]}`,
	} {
		assert.NoError(t, Request(api.WorkflowRegistryGC, []byte(request)), request)
	}
	assert.NoError(t, Request(api.WorkflowCacheScan, []byte(`{"nodes": []}`)))
	assert.NoError(t, Request(api.WorkflowRegistryUsage, []byte(`{"repos": null}`)))
	assert.NoError(t, Settings([]byte(`{"drill": null, "keepOld": null, "hosts": []}`)))
}

func TestSixMinutesSurviveTheEncodingOfARequest(t *testing.T) {
	six := api.Duration(6 * time.Minute)
	for _, request := range []api.Request{
		api.RegistryGCRequest{UndoWindow: &six, Retention: []api.Retention{{OlderThan: six, AbandonedAfter: six}}},
		api.CacheCleanRequest{CacheRule: api.CacheRule{UnusedFor: &six}},
		api.PostgresRestoreRequest{KeepOld: &six},
	} {
		written, err := json.Marshal(request)
		require.NoError(t, err)
		assert.Contains(t, string(written), `"360s"`)
		assert.NoError(t, Request(request.Workflow(), written))
	}
}
