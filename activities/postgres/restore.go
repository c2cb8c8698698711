package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

// restore is the activities.Target of a restore that replaces a database's data.
type restore struct {
	*job
	stop.Stop
}

// admission is the stored state from before the restore, which Reopen puts back: the workloads' replica counts, as
// package stop encodes them, and Patroni's pause setting.
type admission struct {
	Workloads json.RawMessage `json:"workloads"`
	Pause     patroni.Pause   `json:"pause,omitempty"`
}

// Admission also checks the standbys' volumes for other writers, so that these are found before the swap and not after it.
func (r *restore) Admission(ctx context.Context) (_ json.RawMessage, err error) {
	var was admission
	all := r.Stop
	all.Set.Claims = slices.Concat(all.Set.Claims, r.Standbys)
	if was.Workloads, err = all.Admission(ctx); err != nil {
		return nil, err
	}
	if r.Config.Patroni != nil {
		state, err := patroniOf(r.Cluster, r.Config).Read(ctx)
		if err != nil {
			return nil, err
		}
		was.Pause = state.Pause
	}
	return json.Marshal(was)
}

// Close pauses Patroni's failover, and then stops the members.
func (r *restore) Close(ctx context.Context) error {
	if err := recordState(ctx, r.env.Ledger, r.op, r.spec, api.PostgresBootstrapping, ""); err != nil {
		return err
	}
	if r.Config.Patroni != nil {
		if err := r.pause(ctx); err != nil {
			return err
		}
	}
	return r.Stop.Close(ctx)
}

// pausePatience is how long the members get to notice the pause: three of Patroni's usual cycles. The restore then goes
// on, because a broken member must not prevent it, and Certify still proves that every member has stopped.
const pausePatience = api.Duration(30 * time.Second)

// pause pauses Patroni and waits for the members to notice. The short wait stays in the activity, as part of the drain
// step.
func (r *restore) pause(ctx context.Context) error {
	cluster := patroniOf(r.Cluster, r.Config)
	if err := cluster.Pause(ctx, r.Epoch); err != nil {
		return err
	}
	if state, err := cluster.Read(ctx); err != nil || string(state.Pause) != "true" {
		return err
	}
	pods := r.Cluster.CoreV1().Pods(r.Config.Namespace)
	err := activities.Until(ctx, activities.Remaining(ctx, pausePatience), func(ctx context.Context) error {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range list.Items {
			member, paused := patroni.Member(&pod)
			if member && !paused && kube.OwnedBy(&pod, string(r.Set.Members[0].UID)) {
				return kube.Waiting("Patroni in pod %s/%s has not seen the pause", pod.Namespace, pod.Name)
			}
		}
		return nil
	}, kube.Watching(pods, metav1.ListOptions{}))
	if kube.IsWaiting(err) {
		return nil
	}
	return err
}

// Reopen resumes Patroni and starts the members again. It is called only once Objections has none, or a person has
// overruled them.
func (r *restore) Reopen(ctx context.Context) error {
	was, err := activities.AdmissionOf[admission](r.op)
	if err != nil {
		return api.NeedsAttention("the replica counts from before the restore cannot be read, so the database cannot be started again: %v", err)
	}
	if err := r.removeHost(ctx); err != nil {
		return err
	}
	set, reopened, err := r.statefulSet(ctx)
	if err != nil {
		return err
	}
	if reopened {
		// An earlier attempt has started the members, and the executor's pod, which find reads, may be gone.
		return r.PutBack(ctx, was.Workloads)
	}
	f, err := r.find(ctx)
	if err != nil {
		return err
	}
	var recorded []stop.State
	if err := json.Unmarshal(was.Workloads, &recorded); err != nil || len(recorded) == 0 {
		return api.NeedsAttention(
			"the StatefulSet's replica count from before the restore cannot be read, so the database cannot be started again")
	}
	to, resume := f.ending(r.Options.Clone, recorded[0], r.Config.Replicas, was.Pause)
	resume.Labels = set.Spec.Template.Labels
	if r.Config.Patroni != nil {
		if err := patroniOf(r.Cluster, r.Config).Resume(ctx, r.RestoreEpoch, resume); err != nil {
			return err
		}
	}
	if err := r.recordEnd(ctx, f); err != nil {
		return err
	}
	return r.PutBack(ctx, was.Workloads, to)
}

// statefulSet returns the database's StatefulSet, which is empty if it has been deleted, and whether Reopen has
// already scaled it up.
func (r *restore) statefulSet(ctx context.Context) (set *appsv1.StatefulSet, reopened bool, err error) {
	set, err = r.Cluster.AppsV1().StatefulSets(r.Config.Namespace).Get(ctx, r.Config.StatefulSet, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return nil, false, fmt.Errorf("reading StatefulSet %s/%s: %w", r.Config.Namespace, r.Config.StatefulSet, err)
	}
	return set, err == nil && kube.Epoch(set) >= r.RestoreEpoch, nil
}

// ending returns the replica count and the Patroni state that the members start with.
func (f finding) ending(clone bool, was stop.State, configured int32, pause patroni.Pause) (stop.State, patroni.Resume) {
	resume := patroni.Resume{Pause: pause, Forget: f.data != api.PostgresUnchanged && f.data != api.PostgresRemoved}
	if clone && f.data == api.PostgresRestored {
		was.Replicas, resume.Pause = cmp.Or(configured, was.Replicas, 1), nil
	}
	if f.alone() {
		was.Replicas = min(was.Replicas, 1)
	}
	switch {
	case resume.Forget && was.Replicas <= 1:
		resume.Initialize = new("")
	case f.data == api.PostgresRestored:
		// If Patroni's initialize key were cleared, a standby that started first on its empty volume would create a new
		// database.
		resume.Initialize = &f.systemID
	}
	return was, resume
}
