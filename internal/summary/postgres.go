package summary

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(api.WorkflowPostgresUndo, func(r api.Result[api.PostgresRestoreReport]) (string, *api.Effect) {
		if r.Report.DryRun {
			return "The undo can go ahead, and nothing was changed.", nil
		}
		return fmt.Sprintf("Target %s has its old data back.", r.Target), nil
	})
	register(api.WorkflowPostgresBackups, func(r api.Result[api.PostgresBackupsReport]) (string, *api.Effect) {
		return fmt.Sprintf("The repository has %s.", counted(int64(len(r.Report.Backups)+r.Report.BackupsOmitted), "backup")), nil
	})
}
