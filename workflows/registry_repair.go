package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// RegistryRepair mends a registry's damaged blobs and links. It takes an api.RegistryRepairRequest.
func RegistryRepair(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}
