package starter

import (
	"context"

	"github.com/drydock-ops/drydock/api"
)

// FullDelete returns the report of a RegistryDelete operation, including the images that did not fit in its result.
func (c *Client) FullDelete(ctx context.Context, result api.Result[api.RegistryDeleteReport]) (api.RegistryDeleteReport, error) {
	report := result.Report
	if report.ImagesOmitted == 0 {
		return report, nil
	}
	var stored []api.ExpiredTag
	for image, err := range Items[api.ExpiredTag](ctx, c, result.ID) {
		if err != nil {
			return report, err
		}
		stored = append(stored, image)
	}
	extend(&report.Images, &report.ImagesOmitted, stored)
	return report, nil
}
