package activities

import (
	"context"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// EndDirectly ends an operation by restore's rules, with its anchor in place of the ledger. The anchor
// stays, to tell the workflow what happened. A resolution stands in for proof, as it does in a workflow.
func EndDirectly(ctx context.Context, env Env, kinds map[string]Kind, scope kube.Scope, resolution *api.Resolution) error {
	anchor, err := env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) {
		anchor.Revoked = true
		if anchor.Resolution == nil {
			anchor.Resolution = resolution
		}
	})
	if anchor == nil || anchor.Reopened {
		return err
	}
	op, err := decode(&ledger.Operation{
		ID: anchor.ID, Workflow: anchor.Workflow, Kind: anchor.Kind, Target: anchor.Target, Phase: ledger.Revoked,
		Epoch: anchor.Epoch, Snapshot: anchor.Snapshot, Source: anchor.Source, Admission: anchor.Admission,
		PodUID: anchor.PodUID, Termination: anchor.Termination, Resolution: anchor.Resolution,
	})
	if err != nil {
		return err
	}
	j, err := (&Activities{Env: env, Kinds: kinds}).bind(op)
	if err != nil {
		return err
	}
	if j.PodUID != "" && j.Termination == nil {
		if _, j.Termination, err = j.prove(ctx); err != nil {
			return err
		}
		if _, err := env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) { anchor.Termination = j.Termination }); err != nil {
			return err
		}
	}
	if err := j.sameStorage(ctx); err != nil {
		return err
	}
	if err := j.reopen(ctx); err != nil {
		return err
	}
	_, err = env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) { anchor.Reopened = true })
	return err
}
