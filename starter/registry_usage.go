package starter

import (
	"context"

	"github.com/drydock-ops/drydock/api"
)

// FullUsage returns the report of a RegistryUsage operation, including the rows that did not fit in its result.
func (c *Client) FullUsage(ctx context.Context, result api.Result[api.RegistryUsageReport]) (api.RegistryUsageReport, error) {
	report := result.Report
	if report.RepositoriesOmitted+report.PrefixesOmitted+report.TagsOmitted == 0 {
		return report, nil
	}
	var stored api.RegistryUsageReport
	for item, err := range Items[api.RegistryUsageItem](ctx, c, result.ID) {
		switch {
		case err != nil:
			return report, err
		case item.Repository != nil:
			stored.Repositories = append(stored.Repositories, *item.Repository)
		case item.Prefix != nil:
			stored.Prefixes = append(stored.Prefixes, *item.Prefix)
		case item.Tag != nil:
			stored.Tags = append(stored.Tags, *item.Tag)
		}
	}
	extend(&report.Repositories, &report.RepositoriesOmitted, stored.Repositories)
	extend(&report.Prefixes, &report.PrefixesOmitted, stored.Prefixes)
	extend(&report.Tags, &report.TagsOmitted, stored.Tags)
	return report, nil
}

// FullUndo returns the report of a RegistryUndo operation, including the images that did not fit in its result.
func (c *Client) FullUndo(ctx context.Context, result api.Result[api.RegistryUndoReport]) (api.RegistryUndoReport, error) {
	report := result.Report
	if report.ImagesOmitted == 0 {
		return report, nil
	}
	var stored []api.SetAsideImage
	for image, err := range Items[api.SetAsideImage](ctx, c, result.ID) {
		if err != nil {
			return report, err
		}
		stored = append(stored, image)
	}
	extend(&report.Images, &report.ImagesOmitted, stored)
	return report, nil
}

// extend replaces a report's list with the stored one, if that is longer. The stored one may be incomplete too.
func extend[Row any](list *[]Row, omitted *int64, stored []Row) {
	if more := len(stored) - len(*list); more > 0 {
		*list, *omitted = stored, *omitted-int64(more)
	}
}
