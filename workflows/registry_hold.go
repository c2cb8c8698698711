package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// RegistryHold keeps one image until a given time. It takes an api.RegistryHoldRequest.
func RegistryHold(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryHolds lists a registry's holds. It takes an api.RegistryHoldsRequest.
func RegistryHolds(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryRelease ends a hold. It takes an api.RegistryReleaseRequest.
func RegistryRelease(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryWhy says what keeps an image, or what removed it. It takes an api.RegistryWhyRequest.
func RegistryWhy(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}
