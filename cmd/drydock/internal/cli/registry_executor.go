package cli

import (
	"context"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/registry"
)

func init() {
	registerExecutor(registrykind.ExecutorGC, collectWork)
	registerExecutor(registrykind.ExecutorCheck, checkWork)
	registerExecutor(registrykind.ExecutorUndo, undoWork)
}

func collectWork(root string) executor.Work[registry.Options] {
	return func(ctx context.Context, options registry.Options, progress func(api.Progress)) (executor.Output, error) {
		report, tags, err := registry.Collect(ctx, root, options, progress)
		output := executor.Output{Report: report, Summary: api.RegistryGCReport{
			DryRun: report.DryRun, Removed: report.Removed, Undo: report.Undo,
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(report.Warnings)) + report.WarningsOmitted,
		}}
		for _, tag := range tags {
			output.Items = append(output.Items, tag)
		}
		return output, err
	}
}

func checkWork(root string) executor.Work[registrykind.CheckInput] {
	return func(ctx context.Context, input registrykind.CheckInput, progress func(api.Progress)) (executor.Output, error) {
		report, err := registry.Check(ctx, root, input.Deep, progress)
		return executor.Output{Report: report, Summary: api.RegistryCheckReport{
			Deep: report.Deep, Tags: report.Tags, Broken: report.Broken, BrokenTagsOmitted: report.Broken,
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(report.Warnings)) + report.WarningsOmitted,
		}}, err
	}
}

func undoWork(root string) executor.Work[registry.UndoOptions] {
	return func(ctx context.Context, options registry.UndoOptions, progress func(api.Progress)) (executor.Output, error) {
		report, err := registry.Undo(ctx, root, options, progress)
		return executor.Output{Report: report, Summary: api.RegistryUndoReport{
			DryRun: report.DryRun, Restored: report.Restored,
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(report.Warnings)) + report.WarningsOmitted,
		}}, err
	}
}
