package summary

import "github.com/drydock-ops/drydock/api"

func init() {
	register(api.WorkflowRegistryDelete, func(r api.Result[api.RegistryDeleteReport]) (string, *api.Effect) {
		return removal(r.Report.DryRun, r.Report.Removed, r.Report.Undo)
	})
}
