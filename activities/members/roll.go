package members

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	pods "github.com/drydock-ops/drydock/kube/members"
)

// A target counts as removed only when no worker has answered for it lately: during a rollout, a worker
// with an older configuration must not take away what a newer one guards.
const (
	rollCall = 10 * time.Second
	absence  = 3 * rollCall
)

// guarded is a target whose finalizers may be on pods.
type guarded struct {
	Namespace string    `json:"namespace"`
	Target    string    `json:"target"`
	Seen      time.Time `json:"seen"`
}

// callRoll answers for this worker's targets, and removes the finalizers of those that nobody has any more.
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
			// Others report a ledger that is away, and this worker has probably never guarded anything.
			return nil
		}
		if err == nil && now.Sub(record.Value.Seen) > absence {
			if err = k.dismiss(ctx, record.Value); err == nil {
				err = roll.Delete(ctx, record.Name)
			}
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Uninstall removes the finalizers from the targets' namespaces, once no worker would put them back. That
// includes those of a target that was removed too lately to be missed.
func (k *Kind) Uninstall(ctx context.Context) error {
	var failures []error
	for _, config := range k.Targets {
		_, err := pods.ReleaseAll(ctx, k.Env.Cluster, config.Namespace)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// dismiss gives up where the permissions have gone with the target: only a person has them then.
func (k *Kind) dismiss(ctx context.Context, g guarded) error {
	ctx, cancel := context.WithTimeout(ctx, rollCall)
	defer cancel()
	released, err := pods.ReleaseTarget(ctx, k.Env.Cluster, g.Namespace, g.Target)
	switch {
	case kube.Rejected(err):
		zerolog.Ctx(ctx).Warn().Err(err).Str("target", g.Target).
			Msgf(`the target is removed, but its finalizers may not be; run "drydock member release %s --target %s"`, g.Namespace, g.Target)
	case err != nil:
		return fmt.Errorf("removing the finalizers of the removed target %s: %w", g.Target, err)
	default:
		zerolog.Ctx(ctx).Info().Str("target", g.Target).Strs("pods", released).Msg("removed the finalizers of a removed target")
	}
	return nil
}
