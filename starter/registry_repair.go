package starter

import (
	"context"

	"github.com/drydock-ops/drydock/api"
)

// FullRepair returns the report of a RegistryRepair operation, including the files that did not fit in its result.
func (c *Client) FullRepair(ctx context.Context, result api.Result[api.RegistryRepairReport]) (api.RegistryRepairReport, error) {
	report := result.Report
	if report.FilesOmitted == 0 {
		return report, nil
	}
	var stored []api.RepairedFile
	for file, err := range Items[api.RepairedFile](ctx, c, result.ID) {
		if err != nil {
			return report, err
		}
		stored = append(stored, file)
	}
	extend(&report.Files, &report.FilesOmitted, stored)
	return report, nil
}
