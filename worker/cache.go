package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerKind(cache.KindName, func(env activities.Env, targets map[string]cache.Config) parts {
		return parts{
			Kinds:      map[string]activities.Kind{cache.KindName: &cache.Kind{Env: env, Targets: targets}, cache.NodeKindName: &cache.NodeKind{Env: env}},
			Workflows:  []any{workflows.CacheScan, workflows.CacheClean, workflows.CacheNode},
			Activities: &cache.FanOut{Env: env},
		}
	})
}
