package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerKind("registry", func(env activities.Env, targets map[string]registry.Config) parts {
		return parts{
			Kinds:      map[string]activities.Kind{"registry": &registry.Kind{Env: env, Targets: targets}},
			Workflows:  []any{workflows.RegistryGC, workflows.RegistryCheck, workflows.RegistryUndo, workflows.RegistryRules},
			Activities: &registry.Rules{Targets: targets},
		}
	})
}
