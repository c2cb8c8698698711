package members

import (
	"context"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// MemberForget waits for an emptied member to stop, and takes it off the others' lists. The target
// stays taken meanwhile, so the next member is judged without this one.
func (s *Steps) MemberForget(ctx context.Context, id string) error {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return err
	}
	conditions, err := readConditions(ctx, s.Env.Ledger, r.PodUID)
	if err != nil {
		return err
	}
	err = activities.Until(ctx, activities.Remaining(ctx, api.Duration(2*time.Minute)), func(ctx context.Context) error {
		pod, err := r.pod(ctx)
		if err == nil && pod != nil && r.site().runs(*pod) {
			return kube.Waiting("%s has not stopped", r)
		}
		var backend member.Backend
		if err == nil {
			backend, err = r.site().backend(ctx, nil)
		}
		if err == nil {
			err = backend.Forget(ctx, conditions.Standing.Identity)
		}
		return patiently(err)
	}, r.watch())
	if err == nil || ctx.Err() != nil {
		return err
	}
	return r.warn(ctx, "MemberStillListed", fmt.Sprintf("The database may still list the retired member %s: %v", conditions.Standing.ID, err))
}

// patiently makes a reason to wait of any error that is not final.
func patiently(err error) error {
	if err == nil || activities.Final(err) {
		return err
	}
	return kube.Waiting("%v", err)
}

// Restore implements activities.Restorer: it stops a move that the operation leaves unfinished.
func (k *Kind) Restore(ctx context.Context, op *activities.Operation) error {
	if len(op.Plan.Locks) == 0 || op.Resolution != nil {
		return nil
	}
	r, err := bind(k.Env, op)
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
		// Its pod must not hang on a question that nobody can answer.
		return r.warn(ctx, "MemberMoveNotStopped", fmt.Sprintf("The move from member %s may still be under way: %v", conditions.Standing.ID, err))
	}
	return api.NeedsAttention("the move from %s could not be stopped: %v", r, err)
}
