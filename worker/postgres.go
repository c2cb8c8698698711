package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/postgres"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerKind(postgres.Name, func(env activities.Env, targets map[string]postgres.Config) parts {
		kind := &postgres.Kind{Env: env, Targets: targets}
		return parts{
			Kinds: map[string]activities.Kind{postgres.Name: kind},
			Workflows: []any{
				workflows.PostgresRestore, workflows.PostgresDiscard, workflows.PostgresPart, workflows.PostgresExpire, workflows.PostgresState,
			},
			Activities: &postgres.Activities{Kind: kind},
		}
	})
}
