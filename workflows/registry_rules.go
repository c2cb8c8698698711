package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
)

// RegistryRules returns a target's retention rules, by which a client knows that a collection can remove tags.
func RegistryRules(ctx workflow.Context, target string) ([]api.Retention, error) {
	var rules *registry.Rules // only names the activity
	return once[[]api.Retention](ctx, "Read the configuration", rules.ReadRegistryRules, target)
}
