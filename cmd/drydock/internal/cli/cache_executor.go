package cli

import (
	"context"

	cachekind "github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
	"github.com/drydock-ops/drydock/internal/executor"
)

func init() {
	registerExecutor(cachekind.ExecutorScan, func(volume string) executor.Work[cachekind.Input] {
		return func(ctx context.Context, input cachekind.Input, progress func(api.Progress)) (executor.Output, error) {
			result, err := cache.Scan(ctx, volume, input.Options.Place, progress)
			return cacheOutput(input, result), err
		}
	})
	registerExecutor(cachekind.ExecutorClean, func(volume string) executor.Work[cachekind.Input] {
		return func(ctx context.Context, input cachekind.Input, progress func(api.Progress)) (executor.Output, error) {
			result, err := cache.Clean(ctx, volume, input.Options, progress)
			return cacheOutput(input, result), err
		}
	})
}

func cacheOutput(input cachekind.Input, result cache.Result) executor.Output {
	report := api.CacheNodeReport{CacheFigures: result.CacheFigures, Source: input.Source}
	summary := report
	summary.Warnings, summary.WarningsOmitted = []api.Warning{}, int64(len(report.Warnings))+report.WarningsOmitted
	output := executor.Output{Report: report, Summary: summary}
	for _, entry := range result.Entries {
		output.Items = append(output.Items, entry)
	}
	return output
}
