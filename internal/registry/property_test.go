package registry

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// eachSeed runs a test with count seeds, or with $PROPERTY_SEEDS seeds if that is set.
func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	t.Helper()
	if n, err := strconv.ParseUint(os.Getenv("PROPERTY_SEEDS"), 10, 64); err == nil {
		count = n
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { test(t, seed) })
	}
}

// collectUntil runs a collection that removes one file at a time, and simulates a crash when after returns true. It
// reports whether it crashed.
func (m *model) collectUntil(opts Options, after func(removals int) bool) (died bool) {
	type death struct{}
	defer func() {
		if cause := recover(); cause != nil {
			if _, died = cause.(death); !died {
				panic(cause)
			}
		}
	}()
	removals := 0
	r := newRig(m.Root)
	r.Removers = 1
	unlink := r.Unlink
	r.Unlink = func(path string) error {
		err := unlink(path)
		removals++
		if after(removals) {
			panic(death{})
		}
		return err
	}
	_, _, err := collectFrom(m.T.Context(), r, withDefaults(opts), nil)
	require.NoError(m.T, err)
	return false
}

func TestExactlyWhatTheModelKeepsStays(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, seed uint64) {
		m := newModel(t, seed, 25)

		report, _, err := collectBoth(m.Store, 0, withDefaults(m.opts))

		require.NoError(t, err)
		require.Empty(t, report.Warnings[report.LeadingWarnings:])
		require.Equal(t, m.staying(), m.present())
	})
}

func TestEverythingServedPullsAfterEveryRemoval(t *testing.T) {
	eachSeed(t, 15, func(t *testing.T, seed uint64) {
		m := newModel(t, seed, 12)
		m.collectUntil(m.opts, func(int) bool {
			m.requireWhole()
			return false
		})
	})
}

func TestSecondRunFinishesAfterADeathAtAnyRemoval(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, seed uint64) {
		// Every crash needs a new store, which is slow, so each seed tries only some of the points at which to crash.
		const stride = 8
		for last, died := 1+int(seed%stride), true; died; last += stride { //nolint:gosec // less than stride
			m := newModel(t, seed, 8)
			died = m.collectUntil(m.opts, func(removals int) bool { return removals == last })
			m.requireWhole()

			collectLater(m.Store, 3*time.Hour, m.opts)

			require.Equal(t, m.staying(), m.present(), "after a death at removal %d", last)
		}
	})
}

func TestUndoPutsBackEverythingEvenAfterADeath(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, seed uint64) {
		m := newModel(t, seed, 15)
		before, last := m.present(), m.random.IntN(150)
		m.collectUntil(withWindow(m.opts), func(removals int) bool { return removals == last })

		undo(m.Store)

		require.Equal(t, before, m.present())
		m.requireWhole()
	})
}
