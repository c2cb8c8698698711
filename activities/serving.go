package activities

import (
	"context"
	"errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// AwaitServing waits until the workloads that an operation stopped serve again, and fails if one does not.
func (a *Activities) AwaitServing(ctx context.Context, id string) error {
	op, err := Load(ctx, a.Ledger, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.Failed("the ledger has lost the operation, so it is unknown whether its workloads serve again")
	} else if err != nil {
		return err
	}
	waiting := func(reason string) { Report(ctx, func(a *api.Activity) { a.Waiting = reason }) }
	for _, workload := range op.Plan.Stopped {
		if err := workload.AwaitServing(ctx, a.Cluster, op.Plan.Namespace, Remaining(ctx, op.Plan.Timeouts.Start), waiting); err != nil {
			return err
		}
	}
	return nil
}
