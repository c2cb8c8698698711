package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// sweep ends what a target has in the cluster with no owner in the ledger.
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
		switch lost, err := a.endOrphan(ctx, anchor); {
		case err != nil:
			failures = append(failures, fmt.Errorf(`operation %s is left in the cluster: %w; see "drydock recover --direct %s"`, anchor.ID, err, target))
		case lost:
			ended = append(ended, api.Status{
				ID: anchor.ID, Operation: anchor.Workflow, Target: target, Step: api.StepDone,
				Outcome: api.OutcomeCanceled, Cause: api.CauseCanceled, Message: "the ledger does not have it; it was ended from its record in the cluster",
			})
		}
	}
	return ended, errors.Join(append(failures, a.releaseStrays(ctx, namespace, target))...)
}

// endOrphan reports whether the anchor was of an operation that the ledger has lost.
func (a *Activities) endOrphan(ctx context.Context, anchor *kube.Anchor) (bool, error) {
	j, err := a.job(ctx, anchor.ID)
	switch {
	case err == nil && j.Phase == ledger.Finished && j.Epoch == anchor.Epoch:
		return false, j.reopenAndClear(ctx)
	case !errors.Is(err, ledger.ErrNotFound):
		return false, err
	}
	if workflow, err := a.runningWorkflow(ctx, anchor.ID); workflow != "" || err != nil {
		return false, err
	}
	if err := endDirectly(ctx, a.Env, a.Kinds, anchor.Scope(), nil); err != nil {
		return false, err
	}
	return true, a.Cluster.DeleteAnchor(ctx, anchor.Scope())
}

// releaseStrays frees pods that the Job controller made just as their Job was deleted.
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
