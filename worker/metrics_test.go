package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestOnlyARealOperationsOwnFailureCountsAsFailed(t *testing.T) {
	for _, c := range []struct{ workflow, request, want string }{
		{api.WorkflowRegistryGC, `{}`, "failed"},
		{api.WorkflowRegistryGC, `{"dryRun": true}`, "failed-dry-run"},
		{api.WorkflowAppPreview, `{}`, "failed-dry-run"},
		{api.WorkflowCacheNode, `{}`, "failed-part"},
		{api.WorkflowPostgresPart, `{}`, "failed-part"},
	} {
		row := &ledger.Operation{Workflow: c.workflow, Request: []byte(c.request), Status: &api.Status{Outcome: api.OutcomeFailed}}
		assert.Equal(t, c.want, outcomeLabel(&activities.Operation{Operation: row}), c.workflow)
	}
}
