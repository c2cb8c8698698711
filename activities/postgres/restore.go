package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

// restore is a target whose data is being replaced.
type restore struct {
	*job
	stop.Stop
}

// admission is what a restore puts back.
type admission struct {
	Workloads json.RawMessage `json:"workloads"`
	Pause     patroni.Pause   `json:"pause,omitempty"`
}

// Admission also looks at the standbys' volumes, so that a writer there is not first found after the swap.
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

// Close pauses failover, and then stops the members.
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

// pausePatience is three of Patroni's usual cycles. A member that is too broken to answer must not keep
// its database from being restored, and it is Certify that proves it stopped.
const pausePatience = api.Duration(30 * time.Second)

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
		for i := range list.Items {
			pod := &list.Items[i]
			if member, paused := patroni.Member(pod); member && !paused && kube.OwnedBy(pod, string(r.Set.Members[0].UID)) {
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

// Reopen starts the members again, unless they would not come up as one whole database.
func (r *restore) Reopen(ctx context.Context) error {
	var was admission
	if err := json.Unmarshal(r.op.Admission, &was); err != nil {
		return api.NeedsAttention("the recorded admission cannot be read: %v", err)
	}
	if err := r.removeHost(ctx); err != nil {
		return err
	}
	set, err := r.Cluster.AppsV1().StatefulSets(r.Config.Namespace).Get(ctx, r.Config.StatefulSet, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading StatefulSet %s/%s: %w", r.Config.Namespace, r.Config.StatefulSet, err)
	}
	if err == nil && kube.Epoch(set) >= r.RestoreEpoch {
		// It has been done, and the evidence may be gone.
		return r.PutBack(ctx, was.Workloads)
	}
	f, err := r.find(ctx)
	if err != nil {
		return err
	}
	var recorded []stop.State
	if err := json.Unmarshal(was.Workloads, &recorded); err != nil || len(recorded) == 0 {
		return api.NeedsAttention("the recorded replica count cannot be read")
	}
	to, resume := f.ending(r.Options.Clone, recorded[0], r.Config.Replicas, was.Pause)
	if resume.Labels = set.Spec.Template.Labels; r.Config.Patroni != nil {
		if err := patroniOf(r.Cluster, r.Config).Resume(ctx, r.RestoreEpoch, resume); err != nil {
			return err
		}
	}
	if err := r.recordEnd(ctx, f); err != nil {
		return err
	}
	return r.PutBack(ctx, was.Workloads, to)
}

// ending is the size and the state of Patroni that the members start with.
func (f finding) ending(clone bool, was stop.State, configured int32, pause patroni.Pause) (stop.State, patroni.Resume) {
	resume := patroni.Resume{Pause: pause, Forget: f.data != api.PostgresUnchanged && f.data != api.PostgresRemoved}
	if clone && f.data == api.PostgresRestored {
		was.Replicas, resume.Pause = cmp.Or(configured, was.Replicas, 1), nil
	}
	switch {
	case resume.Forget && was.Replicas <= 1:
		resume.Initialize = new("")
	case f.data == api.PostgresRestored:
		// Were it cleared, a standby that started first on its empty volume would make a database of its own.
		resume.Initialize = &f.systemID
	}
	return was, resume
}
