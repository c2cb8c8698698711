package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// Restore stops the executor, proves that it cannot write any more, and reopens admission. If that takes a person's
// decision, it returns a NeedsAttention error with an api.Attention in its details.
func (a *Activities) Restore(ctx context.Context, in EndInput) (Verdict, error) {
	verdict, err := a.revokeAndRestore(ctx, in)
	return verdict, a.reopenIfFull(ctx, in, err)
}

func (a *Activities) revokeAndRestore(ctx context.Context, in EndInput) (Verdict, error) {
	op, err := loaded(a.Ledger.Revoke(ctx, in.ID, in.Why))
	if errors.Is(err, ledger.ErrNotFound) {
		return Verdict{Error: api.AsError(err)}, nil
	}
	if err == nil && in.Resolution != nil {
		err = a.resolve(ctx, op, *in.Resolution)
	}
	if err != nil {
		return Verdict{}, err
	}
	if op.Phase != ledger.Revoked && op.Phase != ledger.Restoring {
		return judge(op), nil
	}
	switch err := a.restore(ctx, op); {
	case err == nil:
		return judge(op), nil
	case ctx.Err() != nil, ledger.IsFull(err):
		return Verdict{}, err
	case Final(err):
		return Verdict{}, a.needsAttention(ctx, op, err)
	case op.restoreIsOverdue(ctx):
		return Verdict{}, a.needsAttention(ctx, op,
			fmt.Errorf("restoring admission has kept failing for over %s: %w", op.Plan.Timeouts.untilGrant(), err))
	default:
		return Verdict{}, err
	}
}

func (a *Activities) restore(ctx context.Context, op *Operation) error {
	reopen := func(context.Context) error { return nil }
	kind, ok := a.Kinds[op.Kind].(Restorer)
	if ok && op.Snapshot != nil {
		reopen = func(ctx context.Context) error { return kind.Restore(ctx, op) }
	}
	if op.Source != nil {
		j, err := a.bind(op)
		if err != nil {
			return err
		}
		if err := a.completeTakeOver(ctx, j); err != nil {
			return err
		}
		if err := a.secure(ctx, j); err != nil {
			return err
		}
		reopen = j.reopenAndClear
	}
	if _, err := a.Ledger.BeginRestore(ctx, op.ID); err != nil {
		return err
	}
	if err := reopen(ctx); err != nil {
		return err
	}
	if err := a.giveBack(ctx, op); err != nil {
		return err
	}
	_, err := a.Ledger.EndRestore(ctx, op.ID)
	return err
}

// secure returns nil once it is safe to reopen admission: either the executor provably cannot write and there is no
// other objection, or a person has overruled every objection.
func (a *Activities) secure(ctx context.Context, j *job) error {
	anchor, err := j.revokeAnchor(ctx)
	if err != nil {
		return err
	}
	if anchor != nil && anchor.Resolution != nil {
		// "drydock recover --direct" has recorded a person's decision on the anchor, which the ledger may not have yet.
		if j.Resolution == nil || together(anchor.Resolution, *j.Resolution) != *j.Resolution {
			if err := a.resolve(ctx, j.Operation, *anchor.Resolution); err != nil {
				return err
			}
		}
	}
	var unproved question
	if j.PodUID != "" && j.Termination == nil {
		pod, proof, err := j.prove(ctx)
		if proof != nil {
			err = a.storeTermination(ctx, j, pod, proof)
		}
		if err != nil && !errors.As(err, &unproved) {
			return err
		}
	}
	if anchor != nil && anchor.Reopened {
		// "drydock recover --direct" has reopened admission already, so an objection could not keep it closed.
		return nil
	}
	return j.mayReopen(ctx, unproved...)
}

func (j *job) revokeAnchor(ctx context.Context) (*kube.Anchor, error) {
	anchor, err := j.cluster.UpdateAnchor(ctx, j.Scope(), func(anchor *kube.Anchor) { anchor.Revoked = true })
	if Final(err) && j.PodUID == "" {
		// The worker is not even allowed to write the anchor, and no pod was granted, so nothing needs a person.
		return nil, nil
	}
	return anchor, err
}

// prove stops the granted pod and waits for the kubelet to report that it terminated. If no report comes, the error is
// a question for a person.
func (j *job) prove(ctx context.Context) (pod *corev1.Pod, proof *executor.Termination, err error) {
	err = Until(ctx, 0, func(ctx context.Context) (err error) {
		if pod, err = j.grantedPod(ctx); err != nil {
			return err
		}
		if pod == nil {
			proof, err = j.proofWithoutPod(ctx)
			return err
		}
		proof = kube.Terminated(pod)
		if proof != nil {
			return nil
		}
		if err := j.cluster.Stop(ctx, pod); err != nil {
			return err
		}
		if pod.DeletionTimestamp == nil ||
			(!answers(j.Resolution, noProof) && time.Since(pod.DeletionTimestamp.Time) < j.Plan.Timeouts.Proof.Std()) {
			return kube.Waiting("pod %s/%s has not terminated", pod.Namespace, pod.Name)
		}
		return mayStillWrite("the kubelet of node %s has not reported that pod %s/%s terminated", pod.Spec.NodeName, pod.Namespace, pod.Name)
	}, j.cluster.WatchPods(j.Scope()))
	return pod, proof, err
}

func mayStillWrite(format string, args ...any) error {
	return question{{Name: noProof, Reason: fmt.Sprintf(format, args...) + ", so it may still write"}}
}

func (j *job) proofWithoutPod(ctx context.Context) (*executor.Termination, error) {
	anchor, err := j.cluster.Anchor(ctx, j.Scope())
	switch {
	case err != nil:
		return nil, err
	case anchor != nil && anchor.Termination != nil:
		return anchor.Termination, nil
	case anchor != nil && anchor.Revoked && anchor.PodUID == "":
		return &executor.Termination{Reason: "its scheduling gate was never removed"}, nil
	}
	return nil, mayStillWrite("the executor's pod (UID %s) lost its finalizer and vanished with no report that it terminated", j.PodUID)
}

func (op *Operation) mayHaveRun() bool {
	return op.PodUID != "" && (op.Termination == nil || op.Termination.Ran)
}

func (j *job) reopenAndClear(ctx context.Context) error {
	if err := j.reopen(ctx); err != nil {
		return err
	}
	err := j.cluster.DeleteAnchor(ctx, j.Scope())
	if Final(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not delete the operation's ConfigMap; recovery will try again")
		return nil
	}
	return err
}

// reopen puts admission back and then removes the Job. The pods are removed last, because their status is the evidence
// that the executor ended.
func (j *job) reopen(ctx context.Context) error {
	if !j.Plan.ReadOnly {
		if err := j.target.Reopen(ctx); err != nil {
			return err
		}
	}
	err := j.cluster.Clear(ctx, j.Scope())
	if Final(err) && j.JobUID == "" {
		// The worker has no permission for Jobs in this namespace, so it has created none.
		return nil
	}
	return err
}
