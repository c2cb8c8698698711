package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/job"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerKind("job", func(env activities.Env, targets map[string]job.Config) parts {
		return parts{
			Kinds:      map[string]activities.Kind{"job": &job.Kind{Env: env, Targets: targets}},
			Workflows:  []any{workflows.JobRun},
			Activities: &job.Reports{Ledger: env.Ledger},
		}
	})
}
