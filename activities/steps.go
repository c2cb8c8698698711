package activities

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// beforeGrant runs one of the steps that lead to the grant. The step is skipped if a pod has been granted already,
// which happens when the workflow was reset.
func (a *Activities) beforeGrant(ctx context.Context, id string, step func(context.Context, *job) error) error {
	j, err := a.job(ctx, id)
	if err != nil || j.PodUID != "" {
		return err
	}
	if err := j.CheckActive(); err != nil {
		return err
	}
	defer a.undoIfLate(ctx, id)
	return j.byDeadline(ctx, func(ctx context.Context) error { return step(ctx, j) })
}

// undoIfLate cleans up after an attempt that was still running when its operation ended. Epochs reject such an
// attempt's updates, but nothing can stop it from creating an object.
func (a *Activities) undoIfLate(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	j, err := a.job(ctx, id)
	// If the restore step has not begun, it will itself remove what this attempt created.
	if err != nil || j.Source == nil || j.Phase == ledger.Active || j.Phase == ledger.Revoked {
		return
	}
	if j.Phase == ledger.Restoring && j.mayReopen(ctx) != nil {
		return
	}
	if err := j.reopenAndClear(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).
			Msg("an attempt that outlived its operation may have left objects in the cluster; recovery will look for them")
	}
}

// Drain records the identity of the storage and the original admission, closes admission, and waits until no other pod
// can write.
func (a *Activities) Drain(ctx context.Context, id string) error {
	return a.beforeGrant(ctx, id, func(ctx context.Context, j *job) error {
		if err := a.record(ctx, j); err != nil {
			return err
		}
		if err := j.usable(a.createAnchor(ctx, j)); err != nil || j.Plan.ReadOnly {
			return err
		}
		if err := a.closeAdmission(ctx, j); err != nil {
			return err
		}
		return j.certify(ctx)
	})
}

func (a *Activities) createAnchor(ctx context.Context, j *job) (*kube.Anchor, error) {
	return a.Cluster.CreateAnchor(ctx, j.Scope(), kube.Anchor{
		ID: j.ID, Workflow: j.Workflow, Kind: j.Kind, Target: j.Target, TaskQueue: a.TaskQueue,
		Epoch: j.Epoch, Snapshot: j.Snapshot, Source: j.Source, Admission: j.Admission,
	})
}

func (a *Activities) closeAdmission(ctx context.Context, j *job) error {
	if j.Plan.After != "" {
		return a.takeOver(ctx, j)
	}
	return j.target.Close(ctx)
}

// record stores the source and the admission only once, because a retry could find admission already closed.
func (a *Activities) record(ctx context.Context, j *job) error {
	if j.Source != nil {
		return nil
	}
	if by := j.Plan.StartBy; !by.IsZero() && time.Now().After(by) {
		return api.Refused("nothing was changed: the operation had to begin its work by %s, when its maintenance window closed, "+
			"its approval expired or its limits.maxDelay had passed", by.Format(time.RFC3339))
	}
	live, pod, err := j.liveSource(ctx)
	if err != nil {
		return err
	}
	if live.SELinuxLevel, err = volume.WorkloadLevel(ctx, j.cluster, j.Plan.Namespace, &pod.Spec); err != nil {
		return err
	}
	if live.Owners, err = volume.WorkloadOwners(ctx, j.cluster, j.Plan.Namespace, &pod.Spec); err != nil {
		return err
	}
	if j.Plan.After != "" {
		if err := a.inherit(ctx, j, &live); err != nil {
			return err
		}
	}
	live.DrainedAt = time.Now().UTC()
	encoded, err := json.Marshal(live)
	if err != nil {
		return err
	}
	var admission json.RawMessage
	if !j.Plan.ReadOnly {
		if admission, err = j.target.Admission(ctx); err != nil {
			return err
		}
	}
	if err := j.update(loaded(a.Ledger.SetSource(ctx, j.ID, encoded, admission))); err != nil {
		return err
	}
	return j.CheckActive()
}

// Submit creates the Job, suspended, and records its UID.
func (a *Activities) Submit(ctx context.Context, id string) error {
	return a.beforeGrant(ctx, id, func(ctx context.Context, j *job) error {
		if j.JobUID != "" {
			return nil
		}
		want, err := j.rebuild(ctx)
		if err != nil {
			return err
		}
		input, err := j.target.Input(ctx)
		if err != nil {
			return err
		}
		anchor, err := a.Cluster.Anchor(ctx, j.Scope())
		if err := j.usable(anchor, err); err != nil {
			return err
		}
		created, err := a.Cluster.Submit(ctx, j.Scope(), want, input, anchor.Owner())
		if err != nil {
			return err
		}
		if err := j.update(loaded(a.Ledger.SetJob(ctx, id, string(created.UID)))); err != nil {
			return err
		}
		return j.CheckActive()
	})
}

// Verify checks that the Job still matches the live workload, resumes it, and checks that no webhook changed the pod
// that it creates. A scheduling gate keeps that pod from starting.
func (a *Activities) Verify(ctx context.Context, id string) error {
	return a.beforeGrant(ctx, id, func(ctx context.Context, j *job) error {
		check := func(ctx context.Context) error {
			_, err := j.verify(ctx)
			return err
		}
		err := Until(ctx, Remaining(ctx, j.Plan.Timeouts.Start), check, a.Cluster.WatchPods(j.Scope()))
		if kube.IsWaiting(err) {
			return api.Failed("the executor was not created within %s: %v", j.Plan.Timeouts.Start, err)
		}
		return err
	})
}

// verify returns the Job's only pod if the storage, the workload, the Job and the pod are all unchanged.
func (j *job) verify(ctx context.Context) (*corev1.Pod, error) {
	if err := j.usable(j.cluster.Anchor(ctx, j.Scope())); err != nil {
		return nil, err
	}
	want, err := j.rebuild(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := j.recordedSource()
	if err != nil {
		return nil, err
	}
	leeway := kube.Leeway{Allowed: j.Plan.Rules.AllowChanges, Owners: recorded.Owners}
	live, err := j.cluster.VerifyJob(ctx, leeway, j.Scope(), want, j.JobUID)
	if err != nil {
		return nil, err
	}
	if err := j.cluster.Resume(ctx, live); err != nil {
		return nil, err
	}
	pods, err := j.cluster.Pods(ctx, j.Scope())
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, j.cluster.WhyNoPod(ctx, live)
	}
	pod := &pods[0]
	if len(pods) > 1 || pod.DeletionTimestamp != nil || !kube.OwnedBy(pod, j.JobUID) {
		return nil, api.Refused("the pod of Job %s/%s was deleted or replaced before the grant", live.Namespace, live.Name)
	}
	difference := leeway.Difference(&want.Spec.Template, pod.Finalizers, &pod.Spec)
	if difference != "" {
		return nil, api.Refused("pod %s/%s was admitted with changes: %s", pod.Namespace, pod.Name, difference)
	}
	return pod, nil
}

// Grant checks the writers and the Job once more, records the UID of the one pod that may run, and removes that pod's
// scheduling gate.
func (a *Activities) Grant(ctx context.Context, id string) error {
	j, err := a.job(ctx, id)
	if err != nil || j.Termination != nil {
		return err
	}
	// A retry has nothing to do if an earlier attempt has already removed the pod's scheduling gate.
	if started, err := j.mayHaveStarted(ctx); started {
		return err
	}
	failure := j.byDeadline(ctx, func(ctx context.Context) error { return a.grant(ctx, j) })
	if !Final(failure) {
		return failure
	}
	// A request whose response was lost may have removed the scheduling gate despite the error.
	if started, err := j.mayHaveStarted(ctx); started && j.CheckActive() == nil {
		return err
	}
	return failure
}

// mayHaveStarted reports whether the granted pod's scheduling gate may have been removed. Its error is always one that
// is retried. A permanent one would stop an executor only because the worker could not read its pod.
func (j *job) mayHaveStarted(ctx context.Context) (bool, error) {
	if j.PodUID == "" {
		return false, nil
	}
	pod, err := j.grantedPod(ctx)
	if err != nil {
		return true, retryable{err}
	}
	return pod == nil || !kube.Gated(pod), nil
}

func (a *Activities) grant(ctx context.Context, j *job) error {
	if err := j.CheckActive(); err != nil {
		return err
	}
	// The anchor is checked first. If "drydock recover --direct" has reopened admission, certify would only time out
	// with a misleading reason.
	if err := j.usable(a.Cluster.Anchor(ctx, j.Scope())); err != nil {
		return err
	}
	// certify can wait for minutes, so verify comes after it and sees the latest state.
	if err := j.certify(ctx); err != nil {
		return err
	}
	pod, err := j.verify(ctx)
	if kube.IsWaiting(err) {
		return api.Refused("the executor's pod vanished before the grant")
	}
	if err != nil {
		return err
	}
	if err := j.update(loaded(a.Ledger.Grant(ctx, j.ID, string(pod.UID)))); err != nil {
		return err
	}
	if err := j.CheckActive(); err != nil {
		return err
	}
	if j.PodUID != string(pod.UID) {
		return api.Refused("the executor's pod was replaced before it started")
	}
	// "drydock recover --direct" cannot reach the ledger. The grant is therefore written to the anchor ConfigMap too,
	// where only one of the two can win.
	if err := j.usable(a.Cluster.UpdateAnchor(ctx, j.Scope(), func(anchor *kube.Anchor) {
		if !anchor.Revoked {
			anchor.PodUID = j.PodUID
		}
	})); err != nil {
		return err
	}
	return a.Cluster.Ungate(ctx, pod)
}
