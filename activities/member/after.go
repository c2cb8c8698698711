package member

import (
	"context"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// MemberForget waits for an emptied member to stop, and then removes it from the database's list of members. The target
// stays locked meanwhile, so the next member is judged without this one. The wait is in the activity because it polls
// for about two minutes at most, and only its outcome is of use in the workflow's history.
func (s *Activities) MemberForget(ctx context.Context, id string) error {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return err
	}
	conditions, err := readConditions(ctx, s.Env.Ledger, r.PodUID)
	if err != nil {
		return err
	}
	err = activities.Until(ctx, activities.Remaining(ctx, api.Duration(2*time.Minute)), func(ctx context.Context) error {
		return patiently(r.forget(ctx, conditions.Standing.Identity))
	}, r.watch())
	if err == nil || ctx.Err() != nil {
		return err
	}
	return r.warn(ctx, "MemberStillListed", fmt.Sprintf("The database may still list the retired member %s: %v", conditions.Standing.ID, err))
}

func (r *retirement) forget(ctx context.Context, who member.Identity) error {
	pod, err := r.pod(ctx)
	if err != nil {
		return err
	}
	if pod != nil && r.site().runs(*pod) {
		return kube.Waiting("%s has not stopped yet", r)
	}
	backend, err := r.site().backend(ctx, nil)
	if err != nil {
		return err
	}
	return backend.Forget(ctx, who)
}

// patiently turns any error that a retry could fix into a reason to keep waiting.
func patiently(err error) error {
	if err == nil || activities.Final(err) {
		return err
	}
	return kube.Waiting("%v", err)
}

// Restore stops a move that the operation leaves unfinished. The wait is in the activity because the restore step, which
// every workflow shares, takes an error to mean that a person is needed.
func (k *Kind) Restore(ctx context.Context, op *activities.Operation) error {
	if len(op.Plan.Locks) == 0 || op.Resolution != nil {
		return nil
	}
	r, err := load(ctx, k.Env, op.ID)
	if err != nil {
		return err
	}
	conditions, err := readConditions(ctx, k.Env.Ledger, r.PodUID)
	if err != nil || conditions.Operation != op.ID || !conditions.CleanedOut.IsZero() {
		return err
	}
	var ended bool
	err = activities.Until(ctx, activities.Remaining(ctx, api.Duration(time.Minute)), func(ctx context.Context) error {
		a, err := r.observe(ctx)
		if err != nil || a.WorkloadDeleted {
			return err
		}
		ended = a.Terminated
		backend, err := r.site().backend(ctx, a.pod)
		if err == nil {
			err = backend.Stop(ctx, conditions.Standing.Identity)
		}
		return patiently(err)
	})
	switch {
	case !kube.IsWaiting(err) && !activities.Final(err):
		return err
	case ended:
		// The member has stopped for good, so a warning is enough. Waiting for a person would leave its pod stuck in
		// Terminating.
		return r.warn(ctx, "MemberMoveNotStopped",
			fmt.Sprintf("The database may still be moving data away from member %s: %v", conditions.Standing.ID, err))
	}
	return api.NeedsAttention("the database is moving data away from %s, and the move could not be stopped: %v", r, err)
}
