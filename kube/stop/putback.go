package stop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// PutBack undoes Close. It removes the policy and the finalizers, and restores the workloads to the states that
// Admission returned. An override replaces the recorded state of its workload. A target calls PutBack from its Reopen
// method.
func (s Stop) PutBack(ctx context.Context, admission json.RawMessage, overrides ...State) error {
	var recorded []State
	if err := json.Unmarshal(admission, &recorded); err != nil {
		return api.NeedsAttention("the recorded replica counts cannot be read: %v", err)
	}
	if err := s.closeRecord(ctx); err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", s.Set.Namespace, s.recordName(), err)
	}
	if err := s.letGo(ctx); err != nil {
		return err
	}
	// A controller whose pods were rejected backs off for minutes, but reacts at once to any change to its workload.
	// Restoring the workload is such a change, so it must wait until the API server admits pods again.
	if err := kube.Until(ctx, settle, s.outOfForce, ticks); err != nil {
		return err
	}
	states := slices.Concat(overrides, recorded)
	for _, m := range s.Set.Members {
		state, ok := stateOf(states, m.Workload)
		if !ok {
			return api.NeedsAttention("no replica count was recorded for %s", m.Workload)
		}
		if err := retryConflicts(func() error { return s.restore(ctx, m, state) }); err != nil {
			return err
		}
	}
	return s.clear(ctx)
}

func (s Stop) restore(ctx context.Context, m Member, to State) error {
	l, err := read(ctx, s.Cluster, s.Set.Namespace, m.Workload)
	if err != nil || kube.Epoch(&l.meta) >= s.RestoreEpoch {
		return kube.IgnoreNotFound(err)
	}
	if l.meta.UID != m.UID {
		to = l.State // The workload was replaced. The new one keeps its size, and the write only wakes its controller.
	}
	err = l.write(ctx, s.Cluster, s.RestoreEpoch, to)
	if kube.Rejected(err) && to == l.State {
		return nil // Only the epoch was to change, and a late attempt at Close would be rejected in the same way.
	}
	return kube.IgnoreNotFound(err)
}

// letGo removes the policy and the finalizers.
func (s Stop) letGo(ctx context.Context) error {
	if err := s.deletePolicy(ctx); err != nil {
		return err
	}
	pods, err := s.pods(ctx)
	for i := 0; err == nil && i < len(pods.Items); i++ {
		err = s.release(ctx, &pods.Items[i])
	}
	return err
}

// clear removes everything that Close created, including what a late attempt at Close has created since.
func (s Stop) clear(ctx context.Context) error {
	if err := remove(ctx, s, s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace), s.recordName()); err != nil {
		return fmt.Errorf("deleting ConfigMap %s/%s: %w", s.Set.Namespace, s.recordName(), err)
	}
	return s.letGo(ctx)
}
