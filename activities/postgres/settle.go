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

// PostgresStopExecutor revokes the grant of a restore that is ending early, and reports whether its
// executor has ended. That may have swapped the data all the same. An executor that cannot be accounted
// for is left to the restore step, which asks a person.
func (a *Activities) PostgresStopExecutor(ctx context.Context, in activities.EndInput) (ended bool, err error) {
	// Loading the operation says what a ledger that has lost it means.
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
	// Nothing here is worth a retry, since the restore step does it all again.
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

// Swapped is what is left to do for a restore whose data is in place.
type Swapped struct {
	// Expiry is nil if the old data stays until it is discarded.
	Expiry *api.PostgresExpiry `json:"expiry,omitempty"`
	// ReadyTimeout is how long the members may take.
	ReadyTimeout api.Duration `json:"readyTimeout"`
}

// PostgresSwapped returns nil unless the operation has put restored data in place.
func (a *Activities) PostgresSwapped(ctx context.Context, id string) (*Swapped, error) {
	op, err := activities.Load(ctx, a.Kind.Env.Ledger, id)
	if err != nil || summary(op).Data != api.PostgresRestored {
		return nil, err
	}
	s, err := specOf(op)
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
