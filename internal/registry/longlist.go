package registry

import (
	"iter"
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// SplitUsage divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitUsage(full api.RegistryUsageReport) (api.RegistryUsageReport, iter.Seq[api.RegistryUsageItem]) {
	items := make([]api.RegistryUsageItem, 0, len(full.Repositories)+len(full.Prefixes)+len(full.Tags))
	for i := range full.Repositories {
		items = append(items, api.RegistryUsageItem{Repository: &full.Repositories[i]})
	}
	for i := range full.Prefixes {
		items = append(items, api.RegistryUsageItem{Prefix: &full.Prefixes[i]})
	}
	for i := range full.Tags {
		items = append(items, api.RegistryUsageItem{Tag: &full.Tags[i]})
	}
	report := full
	report.Repositories, report.RepositoriesOmitted = fit(full.Repositories, listBudget)
	report.Prefixes, report.PrefixesOmitted = fit(full.Prefixes, listBudget)
	report.Tags, report.TagsOmitted = fit(full.Tags, listBudget)
	return report, slices.Values(items)
}

// SplitUndo divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitUndo(full api.RegistryUndoReport) (api.RegistryUndoReport, iter.Seq[api.SetAsideImage]) {
	report := full
	report.Collections, report.CollectionsOmitted = fit(full.Collections, 2*listBudget)
	report.Images, report.ImagesOmitted = fit(full.Images, listBudget)
	return report, slices.Values(full.Images)
}
