package api_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestScheduleNeverCarriesAnOverride(t *testing.T) {
	validate := func(request string) error {
		return api.Schedule{Name: "nightly", Cron: "@daily", Workflow: api.WorkflowJobRun, Request: json.RawMessage(request)}.Validate()
	}
	require.NoError(t, validate(`{"target": "demo", "parameters": {"override": "x"}}`))
	require.ErrorContains(t, validate(`{"target": "demo", "override": "the disk is full"}`), "a schedule cannot have it")
	require.ErrorContains(t, validate(`{"target": "demo", "Override": ""}`), "a schedule cannot have it")
}

func TestResultOfADrillSaysSoInItsStatusAndItsReport(t *testing.T) {
	var result api.Result[api.PostgresRestoreReport]
	require.NoError(t, json.Unmarshal([]byte(`{"id": "a", "drill": true}`), &result))
	require.True(t, result.Drill)
	require.True(t, result.Report.Drill)
}
