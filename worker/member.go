package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/members"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerKind("members", func(env activities.Env, targets map[string]members.Config) parts {
		kind := &members.Kind{Env: env, Targets: targets}
		return parts{
			Kinds:      map[string]activities.Kind{"members": kind},
			Workflows:  []any{workflows.MemberRetire},
			Activities: &members.Steps{Env: env},
			Run:        kind.Guard,
			Uninstall:  kind.Uninstall,
		}
	})
}
