package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func TestProgramDoesNotStartWithAnOperationThatItCannotRunOrShow(t *testing.T) {
	require.NoError(t, checkCatalog(activities.Catalog()))
	require.ErrorContains(t, checkCatalog([]activities.Entry{{Workflow: "RegistryPolish"}}), "registerReport")
	require.ErrorContains(t, checkCatalog([]activities.Entry{{Workflow: api.WorkflowJobRun, Commands: []string{"polish"}}}), "registerExecutor")
}
