//go:build e2e && bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/starter"
)

// Two clients compete for each target, and try again when they are refused.
func BenchmarkProtocolThroughput(bench *testing.B) {
	const targets, clients, each = 10, 2, 10
	b := bed.New(bench)
	b.PostgresLedger()
	config := "targets:\n"
	for i := range targets {
		registry := b.Registry(bed.RegistryOptions{Name: fmt.Sprintf("registry-%d", i)})
		registry.Garbage("app:latest")
		config += fmt.Sprintf("  t%d: %s\n", i, registry.Target())
	}
	b.StartWorker(config, "registry")
	b.AddWorker()
	b.AddWorker()

	var mu sync.Mutex
	var running sync.WaitGroup
	done, refusals := map[string][]api.Status{}, 0
	began := time.Now()
	for i := range targets * clients {
		running.Go(func() {
			target := fmt.Sprintf("t%d", i%targets)
			for n := 0; n < each; {
				result, err := starter.Run[api.RegistryGCReport](b.Ctx, b.Client, api.RegistryGCRequest{Target: target})
				busy := api.CauseOf(err) == api.CauseRefused && strings.Contains(err.Error(), "is held by operation")
				if !busy && !assert.NoError(bench, err) {
					return
				}
				mu.Lock()
				if busy {
					refusals++
				} else {
					done[target], n = append(done[target], result.Status), n+1
				}
				mu.Unlock()
				if busy {
					time.Sleep(10 * time.Second)
				}
			}
		})
	}
	running.Wait()
	took := time.Since(began)

	for target, all := range done {
		require.Len(bench, all, clients*each)
		slices.SortFunc(all, func(a, b api.Status) int { return a.FinishedAt.Compare(b.FinishedAt) })
		for i := 1; i < len(all); i++ {
			drain := all[i].Steps[slices.IndexFunc(all[i].Steps, func(s api.StepTime) bool { return s.Step == api.StepDrain })]
			require.False(bench, drain.StartedAt.Before(all[i-1].FinishedAt), "%s had two owners: %s and %s", target, all[i-1].ID, all[i].ID)
		}
	}
	b.NothingLeft()
	bench.ReportMetric(targets*clients*each/took.Minutes(), "operations/min")
	bench.ReportMetric(float64(refusals), "refusals")
}

func BenchmarkProtocolHistoryGrowth(bench *testing.B) {
	const minutes = 3
	b := bed.New(bench)
	registry := b.Registry(bed.RegistryOptions{})
	release := registry.HoldExecutors()
	b.StartWorker(registry.HeldImage()+registry.Config(), "registry")
	id := b.Begin(api.RegistryGCRequest{Target: "demo"})
	// The count runs from the end of one Await activity to the end of another, which leaves out the operation's start.
	eventsAfter := func(slices int) (int, time.Time) {
		b.Eventually(func() error {
			if n := b.Returned(id, "Await"); n < slices {
				return fmt.Errorf("%d slices have ended", n)
			}
			return nil
		})
		time.Sleep(5 * time.Second)
		return len(b.History(id, "").GetEvents()), time.Now()
	}
	first, began := eventsAfter(2)
	last, ended := eventsAfter(2 + minutes)
	release()
	require.NoError(bench, b.AwaitEnd(id).Err())
	bench.ReportMetric(float64(last-first)/ended.Sub(began).Minutes(), "events/min")
}
