package starter

import (
	"context"

	"github.com/drydock-ops/drydock/api"
)

// FullHolds returns the report of a RegistryHolds operation, including the holds that did not fit in its result.
func (c *Client) FullHolds(ctx context.Context, result api.Result[api.RegistryHoldReport]) (api.RegistryHoldReport, error) {
	report := result.Report
	if report.HoldsOmitted == 0 {
		return report, nil
	}
	var stored []api.Hold
	for hold, err := range Items[api.Hold](ctx, c, result.ID) {
		if err != nil {
			return report, err
		}
		stored = append(stored, hold)
	}
	extend(&report.Holds, &report.HoldsOmitted, stored)
	return report, nil
}
