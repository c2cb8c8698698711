package worker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func TestEveryOperationInTheCatalogCanBeStarted(t *testing.T) {
	require.NoError(t, checkCatalog(activities.Catalog()))
	kinds := Kinds(activities.Env{})
	require.NotEmpty(t, activities.Catalog())
	for _, operation := range activities.Catalog() {
		t.Run(operation.Workflow, func(t *testing.T) {
			_, err := kinds[operation.Kind].Operations().Decode(operation.Workflow, []byte(`{"misspelt": true}`))
			require.ErrorContains(t, err, "misspelt")
			require.Equal(t, api.CauseBadInput, api.AsError(err).Cause)
		})
	}
}

func TestWorkflowOfAnotherKindIsRefusedWithTheRightOnes(t *testing.T) {
	_, err := Kinds(activities.Env{})["registry"].Operations().Decode(api.WorkflowPostgresRestore, []byte(`{"target": "demo"}`))

	require.ErrorContains(t, err, api.WorkflowRegistryGC)
}

func TestWorkerDoesNotStartWithAnOperationThatItCannotRun(t *testing.T) {
	require.ErrorContains(t, checkCatalog([]activities.Entry{{Workflow: "RegistryPolish", Kind: "registry"}}), "has no workflow")
	require.ErrorContains(t, checkCatalog([]activities.Entry{{Workflow: api.WorkflowJobRun, Kind: "chore"}}), `kind "chore"`)
}

func TestOnlyTheseOperationsEscapeApproval(t *testing.T) {
	harmless := []string{
		api.WorkflowRegistryCheck, api.WorkflowRegistryUndo, api.WorkflowRegistryUsage, api.WorkflowCacheScan,
		api.WorkflowRegistryHold, api.WorkflowRegistryHolds, api.WorkflowRegistryWhy, api.WorkflowPostgresBackups,
		api.WorkflowAppRecord, api.WorkflowAppPreview, api.WorkflowAppReconcile, api.WorkflowAppUndo,
	}
	kinds := Kinds(activities.Env{})
	for _, operation := range activities.Catalog() {
		operations := kinds[operation.Kind].Operations()
		// The request lacks fields that some operations require, which does not matter to a review.
		request, _ := operations.Decode(operation.Workflow, []byte(`{"target": "demo"}`))
		review, err := operations.Review(t.Context(), "op", request)
		require.NoError(t, err)
		if !operation.Child {
			require.Equal(t, slices.Contains(harmless, operation.Workflow), review.DryRun == nil, operation.Workflow)
		}
	}
}
