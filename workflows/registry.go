package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
)

var registryWorkflows = []any{
	RegistryGC, RegistryCheck, RegistryRepair, RegistryUndo, RegistryUsage, RegistryRules,
	RegistryHold, RegistryHolds, RegistryRelease, RegistryWhy, RegistryDelete,
}

// RegistryGC collects a registry's garbage. It takes an api.RegistryGCRequest.
func RegistryGC(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryCheck finds tags that cannot be pulled. It takes an api.RegistryCheckRequest.
func RegistryCheck(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryUndo puts back what collections set aside. It takes an api.RegistryUndoRequest.
func RegistryUndo(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryUsage measures where a registry's space is. It takes an api.RegistryUsageRequest.
func RegistryUsage(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).runJob)
}

// RegistryRules returns a target's retention rules. The CLI reads them to know whether a collection can remove tags, in
// which case it asks first.
func RegistryRules(ctx workflow.Context, target string) ([]api.Retention, error) {
	// This nil pointer only names the activity for Temporal.
	var rules *registry.Rules
	return once[[]api.Retention](ctx, "Read the configuration", rules.ReadRegistryRules, target)
}
