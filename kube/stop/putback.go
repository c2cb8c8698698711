package stop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// PutBack is a target's Reopen, given the stored Admission. An override takes the place of what was
// recorded for its workload.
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
	// A controller whose pods were rejected backs off for minutes, but acts at once on any change to its
	// workload. Stamping the epoch is that change, so it must come when pods are admitted again.
	if err := kube.Until(ctx, settle, s.outOfForce, ticks); err != nil {
		return err
	}
	states := slices.Concat(overrides, recorded)
	for _, m := range s.Set.Members {
		i := slices.IndexFunc(states, func(state State) bool { return state.Workload == m.Workload })
		if i < 0 {
			return api.NeedsAttention("no replica count was recorded for %s", m.Workload)
		}
		if err := retryConflicts(func() error { return s.restore(ctx, m, states[i]) }); err != nil {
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
		to = l.State // its successor keeps its own size, and is only woken
	}
	err = l.write(ctx, s.Cluster, s.RestoreEpoch, to)
	if kube.Rejected(err) && to == l.State {
		return nil // a late Close meets the same rejection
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

// clear removes all that Close made, or that a late attempt at it has made since.
func (s Stop) clear(ctx context.Context) error {
	if err := remove(ctx, s, s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace), s.recordName()); err != nil {
		return fmt.Errorf("deleting ConfigMap %s/%s: %w", s.Set.Namespace, s.recordName(), err)
	}
	return s.letGo(ctx)
}
