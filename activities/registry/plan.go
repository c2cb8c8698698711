package registry

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// checkWhole refuses a plan of which the ledger has less than its executor listed. Carrying that out would remove too
// little, and succeed.
func (k *Kind) checkWhole(ctx context.Context, id string) error {
	plan, err := activities.Load(ctx, k.Env.Ledger, id)
	if err != nil {
		return err
	}
	stored := 0
	for _, err := range ledger.Items[api.ExpiredTag](k.Env.Ledger, id).All(ctx) {
		if err != nil {
			return err
		}
		stored++
	}
	if listed := plan.Termination.Items(); stored < listed {
		return api.Refused("dry run %s listed %d tags and images, and only %d of them are still stored, so it is no plan; run another",
			id, listed, stored)
	}
	return nil
}
