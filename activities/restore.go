package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/temporal"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// Restore revokes the grant, proves that the executor cannot write, and puts admission back. What it
// cannot decide it reports as NeedsAttention, with an api.Attention in the details.
func (a *Activities) Restore(ctx context.Context, in EndInput) (Verdict, error) {
	op, err := loaded(a.Ledger.Revoke(ctx, in.ID, in.Why))
	if errors.Is(err, ledger.ErrNotFound) {
		return Verdict{Error: api.AsError(err)}, nil
	}
	if err == nil && in.Resolution != nil {
		op, err = loaded(a.Ledger.Resolve(ctx, in.ID, *in.Resolution))
	}
	if err != nil {
		return Verdict{}, err
	}
	if op.Phase == ledger.Revoked || op.Phase == ledger.Restoring {
		if err := a.restore(ctx, op); Final(err) && ctx.Err() == nil {
			return Verdict{}, a.needsAttention(ctx, op, err)
		} else if err != nil {
			return Verdict{}, err
		}
	}
	return judge(op), nil
}

func (a *Activities) restore(ctx context.Context, op *Operation) error {
	reopen := func(context.Context) error { return nil }
	if kind, ok := a.Kinds[op.Kind].(Restorer); ok && op.Snapshot != nil {
		reopen = func(ctx context.Context) error { return kind.Restore(ctx, op) }
	}
	if op.Source != nil {
		j, err := a.bind(op)
		if err != nil {
			return err
		}
		if err := a.secure(ctx, j); err != nil {
			return err
		}
		reopen = func(ctx context.Context) error {
			if err := j.sameStorage(ctx); err != nil {
				return err
			}
			return j.reopenAndClear(ctx)
		}
	}
	if _, err := a.Ledger.BeginRestore(ctx, op.ID); err != nil {
		return err
	}
	if err := reopen(ctx); err != nil {
		return err
	}
	_, err := a.Ledger.EndRestore(ctx, op.ID)
	return err
}

// secure returns once the executor provably cannot write, and the storage is the same.
func (a *Activities) secure(ctx context.Context, j *job) error {
	anchor, err := j.revokeAnchor(ctx)
	if err != nil {
		return err
	}
	if anchor != nil && anchor.Resolution != nil && j.Resolution == nil {
		if err := j.update(loaded(a.Ledger.Resolve(ctx, j.ID, *anchor.Resolution))); err != nil {
			return err
		}
	}
	if j.PodUID != "" && j.Termination == nil {
		pod, proof, err := j.prove(ctx)
		if err == nil && proof != nil {
			err = a.storeTermination(ctx, j, pod, proof)
		}
		if err != nil {
			return err
		}
	}
	return j.sameStorage(ctx)
}

func (j *job) revokeAnchor(ctx context.Context) (*kube.Anchor, error) {
	anchor, err := j.cluster.UpdateAnchor(ctx, j.Scope(), func(anchor *kube.Anchor) { anchor.Revoked = true })
	if Final(err) && j.PodUID == "" {
		// An operation that may not even write its anchor has done nothing that needs a person.
		return nil, nil
	}
	return anchor, err
}

// prove stops the granted pod and waits for proof that it ended. Only a person's resolution, or the
// fact that the pod cannot write at all, lets it return without.
func (j *job) prove(ctx context.Context) (pod *corev1.Pod, proof *executor.Termination, err error) {
	err = Until(ctx, 0, func(ctx context.Context) (err error) {
		if pod, err = j.grantedPod(ctx); err != nil {
			return err
		}
		if pod == nil {
			proof, err = j.proofWithoutPod(ctx)
			return err
		}
		if proof = kube.Terminated(pod); proof != nil {
			return nil
		}
		if err := j.cluster.Stop(ctx, pod); err != nil {
			return err
		}
		if pod.DeletionTimestamp == nil || (j.Resolution == nil && time.Since(pod.DeletionTimestamp.Time) < j.Plan.Timeouts.Proof.Std()) {
			return kube.Waiting("pod %s/%s has not terminated", pod.Namespace, pod.Name)
		}
		return api.NeedsAttention("the kubelet of node %s has not reported that pod %s/%s terminated, so it may still write",
			pod.Spec.NodeName, pod.Namespace, pod.Name)
	}, j.cluster.WatchPods(j.Scope()))
	if api.CauseOf(err) == api.CauseNeedsAttention && (j.Resolution != nil || j.Plan.ReadOnly) {
		return nil, nil, nil
	}
	return pod, proof, err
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
	case anchor != nil && anchor.Resolution != nil:
		return nil, nil
	}
	return nil, api.NeedsAttention("the executor's pod (UID %s) lost its finalizer and vanished with no report that it terminated, so it may still write", j.PodUID)
}

// sameStorage objects if an executor may have written to storage that is no longer the target's.
func (j *job) sameStorage(ctx context.Context) error {
	if j.Plan.ReadOnly || j.Resolution != nil || !j.mayHaveRun() {
		return nil
	}
	recorded, err := j.recordedSource()
	if err != nil {
		return err
	}
	live, err := j.target.Storage(ctx)
	if Final(err) {
		return api.NeedsAttention("the storage cannot be identified any more: %v", err)
	}
	if change := kube.Changed(recorded.Storage, live); err == nil && change != "" {
		return api.NeedsAttention("the storage changed after the grant: %s", change)
	}
	return err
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
		zerolog.Ctx(ctx).Warn().Err(err).Msg("leaving the operation's record to recovery")
		return nil
	}
	return err
}

// reopen puts admission back and removes the Job. The pods go last, with the evidence.
func (j *job) reopen(ctx context.Context) error {
	if !j.Plan.ReadOnly {
		if err := j.target.Reopen(ctx); err != nil {
			return err
		}
	}
	err := j.cluster.Clear(ctx, j.Scope())
	if Final(err) && j.JobUID == "" {
		// A worker that may not touch Jobs here has made none.
		return nil
	}
	return err
}

func (a *Activities) needsAttention(ctx context.Context, op *Operation, why error) error {
	attention := api.Attention{
		Reason: why.Error(),
		Remedy: fmt.Sprintf(`admission stays closed until that changes, or until you have made sure that reopening is safe and run: drydock resolve %s --reason "..."`,
			api.ShellWord(op.ID)),
	}
	status := op.Result().Status
	status.Step, status.Attention = api.StepNeedsAttention, &attention
	if err := a.Ledger.SetAttention(ctx, op.ID, attention, event(status, "needs-attention")); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Warn().Str("reason", attention.Reason).Msg("operation needs attention")
	return temporal.NewApplicationError(attention.Reason, string(api.CauseNeedsAttention), attention)
}
