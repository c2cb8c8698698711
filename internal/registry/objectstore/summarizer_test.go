package objectstore_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const summaries = claims + "/summary-"

// keepBusy pulls a tag for some time, often enough for the gate to write claims at its usual rate.
func (g simulatedGate) keepBusy(t *testing.T, tag string, d time.Duration) {
	t.Helper()
	for began := time.Now(); time.Since(began) < d; time.Sleep(5 * time.Second) {
		require.Equal(t, http.StatusOK, g.status(t, http.MethodGet, "/v2/app/manifests/"+tag, nil))
	}
}

func TestBusyGateLeavesFewClaimsAndLosesNoPull(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		b.pushDaily("first", "second", "unused", "new", "newer", "busy")
		dry := registry.Options{Request: registry.Request{DryRun: true}}
		quiet := collect(t, b.Root, dry).Requests.Total()
		g := b.startGate(plainRegistry(b))

		g.keepBusy(t, "first", time.Second)
		g.keepBusy(t, "busy", 20*time.Minute)
		time.Sleep(day) // The gate then begins another summary.
		g.keepBusy(t, "second", time.Second)
		g.keepBusy(t, "busy", time.Hour)

		require.Less(t, collect(t, b.Root, dry).Requests.Total(), quiet+45, "the gate wrote 960 claims")
		collect(t, b.Root, keepLast(3))
		require.Equal(t, []string{"busy", "first", "new", "newer", "second"}, b.tags())
	})
}

func TestGateDeletesOnlyWhatHasRunOutAndSortsBeforeItsSummary(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, _ st.Content) {
		g := b.startGate(plainRegistry(b))
		var mu sync.Mutex
		written, summary, merges := map[string]time.Time{}, "", 0
		g.line.inject(func(_ context.Context, call dt.Call) error {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case touches(call, dt.Put, summaries):
				summary = call.Keys[0]
				written[summary] = time.Now()
			case call.Op == dt.Put:
				written[call.Keys[0]] = time.Now()
			case call.Op == dt.DeleteAll:
				merges++
				assert.GreaterOrEqual(t, time.Since(written[summary]), 30*time.Second, "a listing may show neither")
				for _, key := range call.Keys {
					assert.Less(t, key, summary)
					assert.Greater(t, time.Since(written[key]), 12*time.Second, "an undo may still need %s", key)
				}
			}
			return call.Pass()
		})

		g.keepBusy(t, "v1", time.Hour)

		g.stop()
		require.Greater(t, merges, 10)
	})
}

func TestGateThatCannotWriteItsSummaryDeletesNoClaim(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		b.pushDaily("pulled", "unused", "new", "busy")
		g := b.startGate(plainRegistry(b))
		g.line.inject(func(_ context.Context, call dt.Call) error {
			if touches(call, dt.Put, summaries) {
				return errAccessDenied
			}
			return call.Pass()
		})
		g.keepBusy(t, "pulled", time.Second)
		g.keepBusy(t, "busy", 10*time.Minute)

		collect(t, b.Root, keepLast(2))

		require.Equal(t, []string{"busy", "new", "pulled"}, b.tags())
	})
}

func TestClaimThatTheGateMergesDuringARunStillSparesItsImage(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		collector.before(dt.Put, notices, func() {
			assert.NoError(t, g.PutManifest("app", "again", image))
			pushed := b.Names(claims)[0]
			g.keepBusy(t, "v1", 10*time.Minute)
			assert.NotContains(t, b.Names(claims), pushed)
			assert.True(t, slices.ContainsFunc(b.Names(claims), func(name string) bool { return strings.HasPrefix(name, summaries) }))
		})

		collect(t, collector.Root, registry.Options{})

		b.Pulls("app", "again", image)
	})
}
