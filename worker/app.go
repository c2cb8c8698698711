package worker

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/workflows"
)

func init() {
	registerSection("apps", func(env activities.Env, config app.Config) parts {
		return parts{
			Kinds:      map[string]activities.Kind{"apps": &app.Kind{Env: env, Config: config}},
			Workflows:  []any{workflows.AppRecord, workflows.AppPreview, workflows.AppDelete, workflows.AppReconcile, workflows.AppUpload},
			Activities: &app.Activities{Env: env},
		}
	})
}
