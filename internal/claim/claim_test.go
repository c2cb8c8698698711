package claim

import (
	"context"
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func open(t *testing.T, root string) *Table {
	t.Helper()
	table, err := Open(root)
	require.NoError(t, err)
	t.Cleanup(func() { _ = table.Close() })
	return table
}

func collecting(t *testing.T) (*Table, *Collector) {
	t.Helper()
	table := open(t, t.TempDir())
	collector, err := table.Collect()
	require.NoError(t, err)
	t.Cleanup(func() { _ = collector.Close() })
	return table, collector
}

func nothing() error { return nil }

func TestThingGoesOnlyWhenUnclaimedAndOld(t *testing.T) {
	table, collector := collecting(t)
	cutoff, long := time.Now().Add(-time.Hour), time.Now().Add(-2*time.Hour)
	age := func() { require.NoError(t, os.Chtimes(table.path("thing"), long, long)) }
	first, second := table.Begin(), table.Begin()

	require.NoError(t, first.Add(t.Context(), "thing"))
	require.ErrorIs(t, collector.Remove("thing", cutoff, nothing), ErrClaimed, "before it exists")
	require.NoError(t, collector.Remove("other", cutoff, nothing))

	require.NoError(t, os.Mkdir(table.path("thing"), 0o700))
	age()
	require.NoError(t, second.Add(t.Context(), "./thing"))
	info, err := os.Stat(table.path("thing"))
	require.NoError(t, err)
	require.True(t, info.ModTime().After(cutoff), "the beginning of a use counts, in case its user dies")

	require.NoError(t, first.Release())
	age()
	require.ErrorIs(t, collector.Remove("thing", cutoff, nothing), ErrClaimed, "one user is left")
	require.NoError(t, second.Release())
	require.ErrorIs(t, collector.Remove("thing", cutoff, nothing), ErrRecent, "the end of a use counts")

	age()
	require.NoError(t, collector.Remove("thing", cutoff, func() error { return os.Remove(table.path("thing")) }))
	require.NoDirExists(t, table.path("thing"))
}

func TestClaimWaitsForARemoval(t *testing.T) {
	table, collector := collecting(t)
	use := table.Begin()

	err := collector.Exclusively("thing", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		return use.Add(ctx, "thing")
	})

	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, errors.Join(use.Add(t.Context(), "thing"), use.Release(), use.Release()))
	require.ErrorIs(t, use.Add(t.Context(), "thing"), os.ErrClosed)
}

func TestOneCollectorAtATime(t *testing.T) {
	table, first := collecting(t)
	_, err := open(t, table.root).Collect()
	require.ErrorIs(t, err, ErrCollecting)

	require.NoError(t, first.Close())

	second, err := table.Collect()
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestGateIsLiveWhileItHoldsItsLock(t *testing.T) {
	root := t.TempDir()
	gate, observer := open(t, root), open(t, root)
	live := func() bool {
		live, err := observer.GateIsLive()
		require.NoError(t, err)
		return live
	}

	require.False(t, live())
	require.NoError(t, gate.AnnounceGate())
	require.True(t, live())
	require.NoError(t, gate.Close())
	require.False(t, live())
}

// A gate and a collector of different versions meet during every upgrade.
func TestLockBytesNeverChange(t *testing.T) {
	// 256, and the first 62 bits of the name's SHA-256.
	require.EqualValues(t, 256+0xba7816bf8f01cfea>>2, byteOf("abc"))
}

func TestClaimOnManyNamesEndsWithItsRequest(t *testing.T) {
	table, _ := collecting(t)
	use := table.Begin()
	defer func() { require.NoError(t, use.Release()) }()
	ctx, cancel := context.WithCancel(t.Context())
	for i := range 2 * maxLocks {
		require.NoError(t, use.Add(ctx, strconv.Itoa(i)))
	}

	cancel()

	require.ErrorIs(t, use.Add(ctx, "one more"), context.Canceled)
}

func TestClaimOnManyNamesWaitsForARemoval(t *testing.T) {
	table, collector := collecting(t)
	require.NoError(t, os.Mkdir(table.path("going"), 0o700))
	use := table.Begin()
	defer func() { require.NoError(t, use.Release()) }()
	for i := range 2 * maxLocks {
		require.NoError(t, use.Add(t.Context(), strconv.Itoa(i)))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()

	err := collector.Exclusively("going", func() error { return use.Add(ctx, "going") })

	require.ErrorIs(t, err, context.DeadlineExceeded)
}
