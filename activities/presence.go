package activities

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// Temporal lists a worker for five minutes after it has died, so the workers say in the ledger that they are alive.
const (
	presenceInterval = 5 * time.Second
	presenceLifetime = 3 * presenceInterval
)

func presence(l *ledger.Ledger) ledger.Collection[time.Time] {
	return ledger.NewCollection[time.Time](l, "workers")
}

// Announce records that the worker of this name is alive and reaches the API server, until ctx ends. Each time it tells
// standBy whether the worker is cut off from the API server while another is not. It ignores the ledger's errors, which
// at worst keep a worker that is cut off at work.
func Announce(ctx context.Context, env Env, worker string, standBy func(bool)) {
	l := env.Ledger
	recountApprovals(ctx, env)
	for record, err := range presence(l).All(ctx) {
		if err == nil && time.Since(record.Value) > time.Hour {
			_ = presence(l).Delete(ctx, record.Name)
		}
	}
	for misses := 0; ctx.Err() == nil; kube.Sleep(ctx, presenceInterval) {
		misses++
		if env.Cluster.Answers(ctx) {
			misses = 0
			_ = presence(l).Put(ctx, ledger.Record[time.Time]{Name: worker, Value: time.Now()})
		} else {
			_ = presence(l).Delete(ctx, worker)
		}
		// If the API server itself is down, the others have withdrawn their records by the second miss.
		standBy(misses > 1 && slices.ContainsFunc(present(ctx, l), func(name string) bool { return name != worker }))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = presence(l).Delete(ctx, worker)
}

func present(ctx context.Context, l *ledger.Ledger) (names []string) {
	for record, err := range presence(l).All(ctx) {
		if err == nil && time.Since(record.Value) < presenceLifetime {
			names = append(names, record.Name)
		}
	}
	return names
}

// liveWorkers returns the finding that names the workers, or none if they are not known.
func (a *Activities) liveWorkers(ctx context.Context) []api.Finding {
	names := present(ctx, a.Ledger)
	if names == nil {
		return nil
	}
	return []api.Finding{{Check: "worker", Detail: strings.Join(names, ", ")}}
}
