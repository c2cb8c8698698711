package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// sweep finds a target's anchors, Jobs and pods that belong to no running operation in the ledger, and ends them.
func (a *Activities) sweep(ctx context.Context, target, namespace string) (ended []api.Status, err error) {
	if namespace == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryPatience)
	defer cancel()
	anchors, err := a.Cluster.Anchors(ctx, namespace, target)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, anchor := range anchors {
		if anchor.TaskQueue != a.TaskQueue {
			continue
		}
		lost, err := a.endOrphan(ctx, anchor)
		switch {
		case err != nil:
			failures = append(failures,
				fmt.Errorf(`operation %s is left in the cluster: %w; see "drydock recover --direct %s"`, anchor.ID, err, target))
		case lost:
			ended = append(ended, api.Status{
				ID: anchor.ID, Operation: anchor.Workflow, Target: target, Step: api.StepDone,
				Outcome: api.OutcomeCanceled, Cause: api.CauseCanceled,
				Message: "the ledger does not have this operation, so it was ended from its ConfigMap in the cluster",
			})
		}
	}
	return ended, errors.Join(append(failures, a.releaseStrays(ctx, namespace, target))...)
}

// endOrphan cleans up after an anchor's operation, unless that is still running. It reports whether the operation was
// missing from the ledger.
func (a *Activities) endOrphan(ctx context.Context, anchor *kube.Anchor) (bool, error) {
	j, err := a.job(ctx, anchor.ID)
	switch {
	case err == nil && j.Phase == ledger.Finished && j.Epoch == anchor.Epoch:
		return false, j.reopenAndClear(ctx)
	case !errors.Is(err, ledger.ErrNotFound):
		return false, err
	}
	workflow, err := a.runningWorkflow(ctx, anchor.ID)
	if workflow != "" || err != nil {
		return false, err
	}
	if err := endDirectly(ctx, a.Env, a.Kinds, anchor.Scope(), nil); err != nil {
		return false, err
	}
	return true, a.Cluster.DeleteAnchor(ctx, anchor.Scope())
}

// releaseStrays removes pods that the Job controller created just as their Job was deleted. Drydock's finalizer would
// otherwise keep them for ever.
func (a *Activities) releaseStrays(ctx context.Context, namespace, target string) error {
	pods, err := a.Cluster.HeldPods(ctx, namespace, target)
	if err != nil {
		return err
	}
	for i := range pods {
		scope := kube.Scope{ID: pods[i].Annotations[kube.AnnotationOperation], Target: target, Namespace: namespace}
		op, err := a.Ledger.Get(ctx, scope.ID)
		over := err == nil && op.Phase == ledger.Finished
		if errors.Is(err, ledger.ErrNotFound) {
			var anchor *kube.Anchor
			anchor, err = a.Cluster.Anchor(ctx, scope)
			over = anchor == nil && kube.Terminated(&pods[i]) != nil
		}
		if err == nil && over {
			err = a.Cluster.Clear(ctx, scope)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
