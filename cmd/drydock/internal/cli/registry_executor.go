package cli

import (
	"context"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
	"github.com/drydock-ops/drydock/internal/registry"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
)

func init() {
	registerExecutor(registrykind.ExecutorGC, asRegistry(collectWork))
	registerExecutor(registrykind.ExecutorCheck, asRegistry(checkWork))
	registerExecutor(registrykind.ExecutorUndo, asRegistry(undoWork))
	registerExecutor(registrykind.ExecutorUsage, asRegistry(usageWork))
}

// asRegistry makes an executor take the registry's keys for its bucket, if it has any, before it does its work.
func asRegistry[Input any](work func(root string) executor.Work[Input]) func(string) executor.Work[Input] {
	return func(root string) executor.Work[Input] {
		return func(ctx context.Context, input Input, progress func(api.Progress)) (executor.Output, error) {
			if err := kuberegistry.AdoptAccess(); err != nil {
				return executor.Output{}, err
			}
			return work(root)(ctx, input, progress)
		}
	}
}

func collectWork(root string) executor.Work[registry.Options] {
	return func(ctx context.Context, options registry.Options, progress func(api.Progress)) (executor.Output, error) {
		report, expired, err := registry.Collect(ctx, root, options, progress)
		report.Requests = addRequests(report.Requests, options.Spent)
		list := longlist.Of(expired)
		if err == nil && options.DryRun {
			err = list.CheckWhole("collect some repositories at a time, with --only --repo REGEX")
		}
		return executor.Output{Report: report, Items: list, Summary: api.RegistryGCReport{
			DryRun: report.DryRun, Removed: report.Removed, Undo: report.Undo,
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(report.Warnings)) + report.WarningsOmitted,
		}}, err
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
		full, err := registry.Undo(ctx, root, options, progress)
		report, images := registry.SplitUndo(full)
		return executor.Output{Report: report, Items: longlist.Of(images), Summary: api.RegistryUndoReport{
			DryRun: full.DryRun, List: full.List, Restored: full.Restored,
			CollectionsOmitted: int64(len(full.Collections)), ImagesOmitted: int64(len(full.Images)),
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(full.Warnings)) + full.WarningsOmitted,
		}}, err
	}
}

func usageWork(root string) executor.Work[registry.UsageOptions] {
	return func(ctx context.Context, options registry.UsageOptions, progress func(api.Progress)) (executor.Output, error) {
		full, err := registry.Usage(ctx, root, options, progress)
		report, rows := registry.SplitUsage(full)
		return executor.Output{Report: report, Items: longlist.Of(rows), Summary: api.RegistryUsageReport{
			Totals: full.Totals, Volume: full.Volume, PullsKnownSince: full.PullsKnownSince,
			Repositories: []api.RepositorySpace{}, RepositoriesOmitted: int64(len(full.Repositories)),
			PrefixesOmitted: int64(len(full.Prefixes)), TagsOmitted: int64(len(full.Tags)),
			Warnings: []api.Warning{}, WarningsOmitted: int64(len(full.Warnings)) + full.WarningsOmitted,
		}}, err
	}
}
