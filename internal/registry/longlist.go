package registry

import "github.com/drydock-ops/drydock/api"

// longListBudget limits the bytes of the list that is stored beside a result. The list travels in the executor's log,
// which the kubelet by default rotates at 10 MiB.
const longListBudget = 5 << 20

// SplitUsage divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitUsage(report api.RegistryUsageReport) (api.RegistryUsageReport, []api.RegistryUsageItem) {
	var items []api.RegistryUsageItem
	for i := range report.Repositories {
		items = append(items, api.RegistryUsageItem{Repository: &report.Repositories[i]})
	}
	for i := range report.Prefixes {
		items = append(items, api.RegistryUsageItem{Prefix: &report.Prefixes[i]})
	}
	for i := range report.Tags {
		items = append(items, api.RegistryUsageItem{Tag: &report.Tags[i]})
	}
	items, _ = fit(items, longListBudget)
	report.Repositories, report.RepositoriesOmitted = fit(report.Repositories, listBudget)
	report.Prefixes, report.PrefixesOmitted = fit(report.Prefixes, listBudget)
	report.Tags, report.TagsOmitted = fit(report.Tags, listBudget)
	return report, items
}

// SplitUndo divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitUndo(report api.RegistryUndoReport) (api.RegistryUndoReport, []api.SetAsideImage) {
	items, _ := fit(report.Images, longListBudget)
	report.Collections, report.CollectionsOmitted = fit(report.Collections, 2*listBudget)
	report.Images, report.ImagesOmitted = fit(report.Images, listBudget)
	return report, items
}
