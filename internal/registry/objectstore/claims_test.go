package objectstore_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRetentionRanksOnlyByAcceptedRequests(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		b.pushDaily("pulled", "rejected", "forgotten", "newest")
		g := b.startGate(plainRegistry(b))
		require.Equal(t, http.StatusOK, g.status(t, http.MethodGet, "/v2/app/manifests/pulled", nil))
		status := g.status(t, http.MethodPut, "/v2/app/manifests/rejected", st.Image("x").Body, "Authorization", "wrong")
		require.Equal(t, http.StatusUnauthorized, status)
		g.stop()
		dry := keepLast(1)
		dry.DryRun = true
		require.Equal(t, collect(t, b.Root, dry).Removed, collect(t, b.Root, keepLast(1)).Removed)
		require.Len(t, b.Names(claims), 1, "the run merged the claims")
		time.Sleep(10 * time.Minute)

		collect(t, b.Root, keepLast(1))

		require.Equal(t, []string{"newest", "pulled"}, b.tags())
	})
}

func TestPushesWithinOneSecondKeepTheirOrder(t *testing.T) {
	simulate(t, func(t *testing.T, b *simulation) {
		g := b.startGate(plainRegistry(b))
		for _, tag := range []string{"f", "e", "d", "c", "b", "a"} {
			require.NoError(t, g.PutManifest("app", tag, b.Push("app", "", st.Image(tag))))
		}
		time.Sleep(10 * time.Minute)

		collect(t, b.Root, keepLast(2))

		require.Equal(t, []string{"a", "b"}, b.tags())
		usage, err := registry.Usage(t.Context(), b.Root, registry.UsageOptions{}, nil)
		require.NoError(t, err)
		require.Zero(t, usage.Repositories[0].LastPull, "a push's claim is no pull")
	})
}

func TestManyClaimsAreMergedAndUnknownNamesForgotten(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, used, _ st.Content) {
		garbage := b.Push("app", "", st.Image("more garbage"))
		for i := range 1100 {
			b.Write(fmt.Sprint(claims, "/claim-", i), "drydock 1 10\n"+st.UseLine(fmt.Sprint(i), time.Now()))
		}
		time.Sleep(old)
		b.Write(claims+"/claim-used", "drydock 1 10\n"+st.UseLine(st.RevisionDir("app", used.Digest), ago(time.Minute)))

		collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(time.Hour))}})
		collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(time.Hour))}})

		b.Freed(garbage)
		b.Pulls("app", "", used)
		require.Len(t, b.Names(claims), 1)
		summary, err := b.get(b.Names(claims)[0])
		require.NoError(t, err)
		require.Equal(t, "drydock 1 0\n", string(summary[:12]))
		require.Less(t, len(summary), 100, "only one name is left")
	})
}

func TestClaimThatIsMergedAwayIsFoundInTheSummary(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, used, _ st.Content) {
		content := "drydock 1 10\n" + st.UseLine(st.RevisionDir("app", used.Digest), time.Now().Add(time.Minute))
		collector := b.line()
		collector.inject(func(_ context.Context, call dt.Call) error {
			switch {
			case touches(call, dt.Put, notices):
				b.Write(claims+"/claim-used", content)
			case touches(call, dt.Get, claims+"/claim-used"):
				b.Write(claims+"/summary-0000000000000001-OTHER", content)
				b.Remove(claims + "/claim-used")
			case touches(call, dt.Get, claims+"/summary-0000000000000001-OTHER"):
				b.Write(claims+"/summary-0000000000000002-OTHER", content)
				b.Remove(claims + "/summary-0000000000000001-OTHER")
			}
			return call.Pass()
		})

		collect(t, collector.Root, registry.Options{})

		b.Pulls("app", "", used)
	})
}

// MinIO reads a directory's names first, and then skips those that have gone. In this test, some listings miss a claim in
// that way.
func TestClaimThatAListingMissesStillSparesItsImage(t *testing.T) {
	for name, c := range map[string]struct {
		misses int
		takes  time.Duration
	}{"another collection merges it": {1, 0}, "a gate merges it during each of some slow listings": {3, 16 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			simulateGarbage(t, func(t *testing.T, b *simulation, used, _ st.Content) {
				content := "drydock 1 10\n" + st.UseLine(st.RevisionDir("app", used.Digest), time.Now().Add(time.Minute))
				var noticed atomic.Bool
				collector, missed := b.line(), 0
				collector.inject(func(_ context.Context, call dt.Call) error {
					noticed.CompareAndSwap(false, touches(call, dt.Put, notices))
					if noticed.Load() && touches(call, dt.List, claims) && missed < c.misses {
						time.Sleep(c.takes)
						if missed++; missed == c.misses {
							defer b.Write(claims+"/summary-0000000000000001-OTHER", content)
						}
					}
					return call.Pass()
				})

				collect(t, collector.Root, registry.Options{})

				b.Pulls("app", "", used)
			})
		})
	}
}

func TestSummarySortsAfterAllThatItReplaces(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, _, _ st.Content) {
		b.Write(claims+"/claim-ZZZ", "drydock 1 10\n")
		b.Write(claims+"/summary-0000000000000009-ZZZ", "drydock 1 0\n")

		collect(t, b.Root, registry.Options{})

		require.Len(t, b.Names(claims), 1)
		require.Greater(t, b.Names(claims)[0], claims+"/summary-0000000000000009-ZZZ")
	})
}

func TestClaimThatIsNotUnderstoodStopsTheRun(t *testing.T) {
	for _, content := range []string{"", "drydock 2 10\n", "drydock 1 10\n0123 x\n", "drydock 1 10\n0123 h"} {
		simulateGarbage(t, func(t *testing.T, b *simulation, garbage, _ st.Content) {
			b.Write(claims+"/claim-strange", content)

			_, err := tryCollect(t, b.Root, registry.Options{})

			require.Equal(t, api.CauseRefused, api.CauseOf(err))
			require.ErrorContains(t, err, "claim-strange")
			b.Pulls("app", "", garbage)
		})
	}
}

// simulateUndo is simulate for a bucket in which v1 has been set aside, and v2 and v3 have been kept.
func simulateUndo(t *testing.T, test func(t *testing.T, b *simulation)) {
	t.Helper()
	simulate(t, func(t *testing.T, b *simulation) {
		b.pushDaily("v1", "v2", "v3")
		opts := keepLast(2)
		opts.UndoWindow = new(api.Duration(day))
		collect(t, b.Root, opts)
		test(t, b)
	})
}

func TestRestoredTagKeepsItsRank(t *testing.T) {
	simulateUndo(t, func(t *testing.T, b *simulation) {
		_, err := registry.Undo(t.Context(), b.Root, registry.UndoOptions{Offline: true}, nil)
		require.NoError(t, err)
		b.Pulls("app", "v1", st.Image("v1"))
		time.Sleep(10 * time.Minute)

		collect(t, b.Root, keepLast(2))

		require.Equal(t, []string{"v2", "v3"}, b.tags())
	})
}

func TestUndoDoesNotOverwriteAPushThatOvertakesIt(t *testing.T) {
	simulateUndo(t, func(t *testing.T, b *simulation) {
		newer, undoer := st.Image("newer"), b.line()
		undoer.before(dt.Put, st.TagDir("app", "v1"), func() { assert.NoError(t, st.Push(b, "app", "v1", newer)) })

		report, err := registry.Undo(t.Context(), undoer.Root, registry.UndoOptions{Offline: true}, nil)

		require.NoError(t, err)
		require.Zero(t, report.Restored.Tags)
		b.Pulls("app", "v1", newer)
	})
}

func TestUndoWaitsForTheDeletesOfAKilledRun(t *testing.T) {
	simulateUndo(t, func(t *testing.T, b *simulation) {
		b.Write(notices+"/notice-left", "drydock 1 1200\n"+st.UseLine(st.TagDir("app", "v1"), time.Now()))
		void := time.Now().Truncate(time.Second).Add(20 * time.Minute)
		time.Sleep(20*time.Minute - 10*time.Second)
		undoer := b.line()
		undoer.before(dt.Put, "docker/", func() { assert.False(t, time.Now().Before(void), "a link was written under a notice") })

		_, err := registry.Undo(t.Context(), undoer.Root, registry.UndoOptions{Offline: true}, nil)

		require.NoError(t, err)
		b.Pulls("app", "v1", st.Image("v1"))
	})
}
