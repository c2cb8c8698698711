package activities

import (
	"context"
	"errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// EndDirectly ends an operation without Temporal or the ledger, as "drydock recover --direct" does. It follows the
// rules of the restore step, and reads the operation from its anchor ConfigMap. The anchor is left in place to tell the
// workflow what happened. A resolution replaces the proof that the executor ended, and overrules the objections that
// the workflow or an earlier call has shown.
func EndDirectly(ctx context.Context, env Env, kinds map[string]Kind, scope kube.Scope, resolution *api.Resolution) error {
	err := endDirectly(ctx, env, kinds, scope, resolution)
	asked := objectionsIn(err)
	if asked == "" {
		return err
	}
	if _, err := env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) { anchor.Asked = asked }); err != nil {
		return err
	}
	return err
}

// endDirectly is EndDirectly without recording the objections as shown. Automatic recovery calls it, and has nobody to
// show them to.
func endDirectly(ctx context.Context, env Env, kinds map[string]Kind, scope kube.Scope, resolution *api.Resolution) error {
	anchor, err := env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) {
		anchor.Revoked = true
		if resolution != nil && !anchor.Reopened {
			answer := api.Resolution{By: resolution.By, Reason: resolution.Reason, Objections: noProof + "," + anchor.Asked}
			anchor.Resolution = new(together(anchor.Resolution, answer))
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
	var unproved question
	if j.PodUID != "" && j.Termination == nil {
		_, j.Termination, err = j.prove(ctx)
		if err != nil && !errors.As(err, &unproved) {
			return err
		}
		if _, err := env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) { anchor.Termination = j.Termination }); err != nil {
			return err
		}
	}
	if err := j.mayReopen(ctx, unproved...); err != nil {
		return err
	}
	if err := j.reopen(ctx); err != nil {
		return err
	}
	_, err = env.Cluster.UpdateAnchor(ctx, scope, func(anchor *kube.Anchor) { anchor.Reopened = true })
	return err
}
