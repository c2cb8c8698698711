//go:build e2e

package cache

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

func (f fixture) mount(source, target, kind string, flags uintptr, options string) {
	require.NoError(f, unix.Mount(source, target, kind, flags, options), "this test needs root")
	f.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

func smallDisk(t *testing.T) fixture {
	f := newFixture(t)
	f.mount("tmpfs", f.root, "tmpfs", 0, "size=40k,nr_inodes=100")
	return f
}

func TestCacheEntryWithAMountIsRefused(t *testing.T) {
	for _, at := range []string{"entry", "entry/deep", "entry/deep/1"} {
		t.Run(at, func(t *testing.T) {
			f, outside := newFixture(t), newFixture(t)
			outside.entry("entry", 30, "deep/1")
			f.entry("entry", 30, "deep/1")
			before := f.scan().Entries
			f.mount(outside.path(at), f.path(at), "", unix.MS_BIND, "")

			require.Equal(t, at+": something is mounted there", f.scan().Entries[0].Refusal)
			f.requireEnds(named(before...), api.CauseRefused, "something is mounted there")
			require.EqualValues(t, 1, f.clean(twoWeeks).Reprieved)
			require.FileExists(t, outside.path("entry/deep/1"))
		})
	}
}

func TestCacheRemovalStopsAtAMountThatCameAfterTheCheck(t *testing.T) {
	f, outside := newFixture(t), newFixture(t)
	outside.entry("precious", 30, "1")
	f.entry(asidePrefix+"x", 30, "deep/1")
	f.mount(outside.path("precious"), f.path(asidePrefix+"x", "deep"), "", unix.MS_BIND, "")
	f.entry("stale", 30, "1")

	result, err := Clean(t.Context(), f.root, twoWeeks, quietly)
	require.ErrorContains(t, err, "something is mounted there")
	require.EqualValues(t, 1, result.Leftovers)
	require.FileExists(t, outside.path("precious/1"))
	require.NoDirExists(t, f.path("stale"))
}

func TestCacheFreeTakesTheLeastRecentlyUsedUntilThereIsRoom(t *testing.T) {
	f := smallDisk(t)
	for i := range 9 {
		f.entry(fmt.Sprint("day-", i+1), i+1, "1")
	}
	f.claim("day-8")
	f.age("day-8", 8)
	free := func(space api.CacheSpace) Result { return f.clean(Options{Rule: api.CacheRule{Free: space}}) }

	require.Empty(t, free("10%").names())
	require.ElementsMatch(t, []string{"day-9", "day-7"}, free("30%").names())
	both := f.clean(Options{Rule: api.CacheRule{Free: "100%", UnusedFor: new(api.Duration(11 * day / 2))}})
	require.Equal(t, []string{"day-6"}, both.names())

	// Removing a file that is still open frees no space.
	file, err := os.Open(f.path("day-5", "1"))
	require.NoError(t, err)
	defer file.Close()
	require.Contains(t, free("20KiB").Warnings, api.Warning{
		Path: ".", Message: "without the chosen entries, the disk is still 4.0 KiB short of 20KiB free",
	})
}

func TestCacheOnAFullDiskIsCleaned(t *testing.T) {
	f := smallDisk(t)
	f.entry("stale", 30, "1")
	require.ErrorIs(t, os.WriteFile(f.path("filler"), make([]byte, 1<<20), 0o600), unix.ENOSPC)
	var err error
	for i := 0; err == nil; i++ {
		err = os.WriteFile(f.path(fmt.Sprint("filler-", i)), nil, 0o600)
	}
	require.ErrorIs(t, err, unix.ENOSPC)
	require.Equal(t, []string{"stale"}, f.clean(twoWeeks).names())
}

func TestCacheFreeTrimsFilesAndRemovesEntriesInTheOrderOfTheirUse(t *testing.T) {
	f := smallDisk(t)
	for _, days := range []int{2, 3, 4, 5, 7, 9} {
		f.files(time.Duration(days)*day, hashed(fmt.Sprint(days), "-d"))
	}
	f.entry("day-8", 8, "1")
	f.entry("day-6", 6, "1")

	result := f.clean(Options{Rule: api.CacheRule{Free: "50%"}, Trim: trimming.Trim})
	require.Equal(t, "1 entry and 2 old files of 1 other entry", result.Removal())
	require.Empty(t, result.Warnings)
	require.Equal(t, []string{"day-6", "go"}, f.left())
	require.ElementsMatch(t, []string{hashed("2", "-d"), hashed("3", "-d"), hashed("4", "-d"), hashed("5", "-d")}, f.filesLeft())
}

func TestCacheTrimStopsAtAMountThatCameAfterTheScan(t *testing.T) {
	f, outside := newFixture(t), newFixture(t)
	old := hashed("old", "-a")
	f.files(30*day, old)
	outside.files(30*day, old)
	mount := sync.OnceFunc(func() { f.mount(outside.path("go", old[:2]), f.path("go", old[:2]), "", unix.MS_BIND, "") })
	result, err := Clean(t.Context(), f.root, trimming, func(p api.Progress) {
		if p.Phase == "trimming" {
			mount()
		}
	})
	require.ErrorContains(t, err, "something is mounted there")
	require.Zero(t, result.Removed)
	require.Len(t, outside.filesLeft(), 1)
}
