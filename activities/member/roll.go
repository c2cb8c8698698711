package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// Each worker records its targets in the ledger every rollCall. A target counts as removed only when no worker has
// recorded it for the time of absence. Otherwise, during a rollout, a worker with the old configuration would remove
// the finalizers of a target that only the new configuration has.
const (
	rollCall = 10 * time.Second
	absence  = 3 * rollCall
)

// guarded is the ledger's record of a target whose finalizer may be on pods.
type guarded struct {
	Namespace string    `json:"namespace"`
	Target    string    `json:"target"`
	Seen      time.Time `json:"seen"`
}

// callRoll records that this worker has its targets, and removes the finalizers of targets that no worker has any more.
func (k *Kind) callRoll(ctx context.Context, now time.Time) error {
	roll := ledger.NewCollection[guarded](k.Env.Ledger, "members/guarded/"+k.Env.TaskQueue)
	var present []ledger.Record[guarded]
	for name, config := range k.Targets {
		present = append(present, ledger.Record[guarded]{
			Name: config.Namespace + "/" + name, Value: guarded{Namespace: config.Namespace, Target: name, Seen: now},
		})
	}
	if err := roll.Put(ctx, present...); err != nil {
		return err
	}
	var failures []error
	for record, err := range roll.All(ctx) {
		if err != nil && len(k.Targets) == 0 {
			// This worker has probably never guarded anything, and other parts of it already report an unreachable
			// ledger.
			return nil
		}
		if err == nil && now.Sub(record.Value.Seen) > absence {
			err = k.dismiss(ctx, record.Value)
			if err == nil {
				err = roll.Delete(ctx, record.Name)
			}
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Uninstall removes the guard's finalizers from the targets' namespaces, including those of a target that was removed
// too recently for callRoll to notice. The workers must be stopped first, or they would put the finalizers back.
func (k *Kind) Uninstall(ctx context.Context) error {
	var failures []error
	for _, config := range k.Targets {
		_, err := kubemember.ReleaseAll(ctx, k.Env.Cluster, config.Namespace)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// dismiss removes the finalizers of a removed target. If the worker's permissions were removed along with the target,
// it logs the command that a person must run instead.
func (k *Kind) dismiss(ctx context.Context, g guarded) error {
	ctx, cancel := context.WithTimeout(ctx, rollCall)
	defer cancel()
	released, err := kubemember.ReleaseTarget(ctx, k.Env.Cluster, g.Namespace, g.Target)
	switch {
	case kube.Rejected(err):
		zerolog.Ctx(ctx).Warn().Err(err).Str("target", g.Target).
			Msgf(`the target is gone from the configuration, but the worker may not remove its finalizers from the pods; `+
				`run "drydock member release %s --target %s"`, g.Namespace, g.Target)
	case err != nil:
		return fmt.Errorf("removing the finalizers of the removed target %s: %w", g.Target, err)
	default:
		zerolog.Ctx(ctx).Info().Str("target", g.Target).Strs("pods", released).
			Msg("removed the finalizers of a target that is gone from the configuration")
	}
	return nil
}
