package activities

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// reopenIfFull keeps a full ledger from holding an operation's writers back. It takes the error of a write that the
// operation needs in order to end, and returns an error for which the step is repeated. The first time, it spends the
// ledger's reserve. After that it ends the operation in the cluster, by the rules of "drydock recover --direct", and the
// workflow stores that outcome once the ledger has room.
func (a *Activities) reopenIfFull(ctx context.Context, in EndInput, failure error) error {
	if !ledger.IsFull(failure) || a.Ledger.SpendReserve() {
		return failure
	}
	op, err := Load(ctx, a.Ledger, in.ID)
	if err != nil || op.Source == nil || op.Plan.ReadOnly {
		return failure
	}
	// What only the ledger or the workflow knows is copied to the anchor, so that nobody is asked for it again.
	_, err = a.Cluster.UpdateAnchor(ctx, op.Scope(), func(anchor *kube.Anchor) {
		anchor.Termination = cmp.Or(anchor.Termination, op.Termination)
		for _, resolution := range []*api.Resolution{op.Resolution, in.Resolution} {
			if resolution != nil {
				anchor.Resolution = new(together(anchor.Resolution, *resolution))
			}
		}
	})
	if err == nil {
		err = endDirectly(ctx, a.Env, a.Kinds, op.Scope(), nil)
	}
	if err != nil {
		return fmt.Errorf(`the ledger is full, and admission is still closed: %s; see "drydock recover --direct %s": %w`,
			err.Error(), op.Target, failure)
	}
	return fmt.Errorf("admission is open again, but the ledger is full, so the operation ends once it has room: %w", failure)
}

// reopenIfProofIsUnstored is reopenIfFull for the write that records the executor's end.
func (a *Activities) reopenIfProofIsUnstored(ctx context.Context, j *job, failure error) error {
	if !ledger.IsFull(failure) || j.Phase != ledger.Active {
		// Once the grant is revoked, the restore step deals with a full ledger.
		return failure
	}
	if Lookup(j.Workflow).WorkFollows {
		a.Ledger.SpendReserve()
		return failure
	}
	return a.reopenIfFull(ctx, EndInput{ID: j.ID}, failure)
}
