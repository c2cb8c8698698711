package cli

import (
	"cmp"
	"context"
	"slices"

	cachekind "github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
)

const fewerEntries = "give the target a narrower path, so that it has fewer entries"

func init() {
	registerExecutor(cachekind.ExecutorScan, func(volume string) executor.Work[cachekind.Input] {
		return func(ctx context.Context, input cachekind.Input, progress func(api.Progress)) (executor.Output, error) {
			result, err := cache.Scan(ctx, volume, input.Options.Place, progress)
			output := cacheOutput(input, result)
			return output, cmp.Or(err, output.Items.CheckWhole(fewerEntries))
		}
	})
	registerExecutor(cachekind.ExecutorClean, func(volume string) executor.Work[cachekind.Input] {
		return func(ctx context.Context, input cachekind.Input, progress func(api.Progress)) (executor.Output, error) {
			result, err := cache.Clean(ctx, volume, input.Options, progress)
			output := cacheOutput(input, result)
			if err == nil && input.Options.DryRun {
				err = output.Items.CheckWhole(fewerEntries)
			}
			return output, err
		}
	})
}

func cacheOutput(input cachekind.Input, result cache.Result) executor.Output {
	report := api.CacheNodeReport{CacheFigures: result.CacheFigures, Source: input.Source}
	summary := report
	summary.Warnings, summary.WarningsOmitted = []api.Warning{}, int64(len(report.Warnings))+report.WarningsOmitted
	return executor.Output{Report: report, Summary: summary, Items: longlist.Of(slices.Values(result.Entries))}
}
