package activities

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// beforeGrant runs one of the steps that lead to the grant. A run that was reset passes over them.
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

// undoIfLate tidies up after an attempt that outlived its operation. Epochs fence its updates, but
// nothing can fence the creation of an object.
func (a *Activities) undoIfLate(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	j, err := a.job(ctx, id)
	// Until restore has begun, all of it is still to come and will see what this attempt made.
	if err != nil || j.Source == nil || j.Phase == ledger.Active || j.Phase == ledger.Revoked {
		return
	}
	if j.Phase == ledger.Restoring && j.mayReopen(ctx) != nil {
		return
	}
	if err := j.reopenAndClear(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("a late attempt may have left objects; recovery will look for them")
	}
}

// Drain records the source and the original admission, closes admission, and certifies the writers.
func (a *Activities) Drain(ctx context.Context, id string) error {
	return a.beforeGrant(ctx, id, func(ctx context.Context, j *job) error {
		if err := a.record(ctx, j); err != nil {
			return err
		}
		if err := j.usable(a.Cluster.CreateAnchor(ctx, j.Scope(), kube.Anchor{
			ID: j.ID, Workflow: j.Workflow, Kind: j.Kind, Target: j.Target, TaskQueue: a.TaskQueue,
			Epoch: j.Epoch, Snapshot: j.Snapshot, Source: j.Source, Admission: j.Admission,
		})); err != nil || j.Plan.ReadOnly {
			return err
		}
		if err := j.target.Close(ctx); err != nil {
			return err
		}
		return j.certify(ctx)
	})
}

// record keeps the first reading: a retry could find admission already closed.
func (a *Activities) record(ctx context.Context, j *job) error {
	if j.Source != nil {
		return nil
	}
	live, pod, err := j.liveSource(ctx)
	if err != nil {
		return err
	}
	if live.SELinuxLevel, err = j.cluster.WorkloadLevel(ctx, j.Plan.Namespace, &pod.Spec); err != nil {
		return err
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

// Verify compares the Job with the live source, resumes it, and compares the pod that was admitted.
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

// verify returns the Job's one pod if the source, the Job and the pod are all what they should be.
func (j *job) verify(ctx context.Context) (*corev1.Pod, error) {
	if err := j.usable(j.cluster.Anchor(ctx, j.Scope())); err != nil {
		return nil, err
	}
	want, err := j.rebuild(ctx)
	if err != nil {
		return nil, err
	}
	live, err := j.cluster.VerifyJob(ctx, j.Scope(), want, j.JobUID)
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
	if difference := kube.PodDifference(&want.Spec.Template, pod.Finalizers, &pod.Spec); difference != "" {
		return nil, api.Refused("pod %s/%s was admitted with changes: %s; exempt pods with the label %s from mutating webhooks",
			pod.Namespace, pod.Name, difference, kube.LabelOperation)
	}
	return pod, nil
}

// Grant certifies and verifies once more, names the one pod that may run, and lets it.
func (a *Activities) Grant(ctx context.Context, id string) error {
	j, err := a.job(ctx, id)
	if err != nil || j.Termination != nil {
		return err
	}
	// Only a pod that is still gated is left for a retry to deal with.
	if started, err := j.mayHaveStarted(ctx); started {
		return err
	}
	failure := j.byDeadline(ctx, func(ctx context.Context) error { return a.grant(ctx, j) })
	if !Final(failure) {
		return failure
	}
	// A request whose answer was lost may have removed the scheduling gate all the same.
	if started, err := j.mayHaveStarted(ctx); started && j.CheckActive() == nil {
		return err
	}
	return failure
}

// mayHaveStarted reports whether the granted pod may be past its scheduling gate. Its error is never
// final, since that would stop an executor only because the worker could not look at it.
func (j *job) mayHaveStarted(ctx context.Context) (bool, error) {
	if j.PodUID == "" {
		return false, nil
	}
	pod, err := j.grantedPod(ctx)
	if err != nil {
		return true, errors.New(err.Error())
	}
	return pod == nil || !kube.Gated(pod), nil
}

func (a *Activities) grant(ctx context.Context, j *job) error {
	if err := j.CheckActive(); err != nil {
		return err
	}
	// After a direct recovery, admission is open for a reason that certifying would not know.
	if err := j.usable(a.Cluster.Anchor(ctx, j.Scope())); err != nil {
		return err
	}
	// Certifying can wait, so verifying comes last.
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
	// A direct recovery cannot reach the ledger, so it races with the grant on the anchor.
	if err := j.usable(a.Cluster.UpdateAnchor(ctx, j.Scope(), func(anchor *kube.Anchor) {
		if !anchor.Revoked {
			anchor.PodUID = j.PodUID
		}
	})); err != nil {
		return err
	}
	return a.Cluster.Ungate(ctx, pod)
}
