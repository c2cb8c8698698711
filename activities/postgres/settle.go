package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// PostgresStopExecutor stops the executor of a restore that is ending early, and reports whether it has ended. It may
// have swapped the data before it stopped. If it is unknown whether the executor has ended, the restore step asks a
// person later.
func (a *Activities) PostgresStopExecutor(ctx context.Context, in activities.EndInput) (ended bool, err error) {
	// If the ledger has lost the operation, the load below returns the error that explains it.
	if _, err := a.Kind.Env.Ledger.Revoke(ctx, in.ID, in.Why); err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return false, err
	}
	op, _, err := a.load(ctx, in.ID)
	if err != nil || op.Plan.ReadOnly || op.PodUID == "" {
		return false, err
	}
	if op.Termination != nil {
		return true, nil
	}
	cluster := a.Kind.Env.Cluster
	// The wait follows a watch on the pod, so it stays in the activity. Errors are ignored, because the restore step
	// does all of this again.
	_ = activities.Until(ctx, 0, func(ctx context.Context) error {
		pods, err := cluster.Pods(ctx, op.Scope())
		pod := kube.ByUID(pods, op.PodUID)
		if pod == nil {
			return err
		}
		ended = kube.Terminated(pod) != nil
		if ended || (pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > op.Plan.Timeouts.Proof.Std()) {
			return nil
		}
		if err := cluster.Stop(ctx, pod); err != nil {
			return err
		}
		return kube.Waiting("pod %s/%s has not terminated", pod.Namespace, pod.Name)
	}, cluster.WatchPods(op.Scope()))
	return ended, ctx.Err()
}

// Swapped tells the workflow what is left to do once the restored data is in place.
type Swapped struct {
	// Expiry is nil if the old data stays until it is discarded.
	Expiry *api.PostgresExpiry `json:"expiry,omitempty"`
	// ReadyTimeout is how long the members may take to serve the restored data.
	ReadyTimeout api.Duration `json:"readyTimeout"`
}

// PostgresSwapped returns nil unless the operation has put restored data in place.
func (a *Activities) PostgresSwapped(ctx context.Context, id string) (*Swapped, error) {
	op, err := activities.Load(ctx, a.Kind.Env.Ledger, id)
	if err != nil || summary(op).Data != api.PostgresRestored {
		return nil, err
	}
	s, err := activities.SpecOf[spec](op)
	if err != nil {
		return nil, err
	}
	report, err := api.As[api.PostgresRestoreReport](op.Result())
	return &Swapped{Expiry: expiryOf(op, report.Report.Kept), ReadyTimeout: readyTimeout(op, s)}, err
}

func expiryOf(op *activities.Operation, kept []api.PostgresCopy) *api.PostgresExpiry {
	if len(kept) == 0 || kept[0].Until.IsZero() {
		return nil
	}
	return &api.PostgresExpiry{Target: op.Target, Operation: op.ID, At: kept[0].Until}
}
