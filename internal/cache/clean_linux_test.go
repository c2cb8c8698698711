package cache

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

func TestCleanDoesWhatItsDryRunSaid(t *testing.T) {
	f := newFixture(t)
	f.entry("stale", 30, "1", "a/2")
	f.entry("recent", 13, "1")
	f.entry("pinned", 30, "1")
	options := Options{Rule: twoWeeks.Rule, DryRun: true, Place: Place{Pinned: map[string]string{"pinned": "a pod has it mounted"}}}
	f.clean(options)
	require.NoDirExists(t, f.path(claim.Dir))
	f.claim("claimed")
	f.age("claimed", 30)

	dry := f.clean(options)
	require.Len(t, f.left(), 4)
	options.DryRun = false
	done := f.clean(options)
	require.Equal(t, []string{"claimed", "pinned", "recent"}, f.left())
	require.Equal(t, []any{dry.Entries, dry.Removed, int64(2)}, []any{done.Entries, done.Removed, done.Reprieved})
	require.ElementsMatch(t, dry.Warnings, done.Warnings)
}

func TestCleanRemovesALinkAndNotItsTarget(t *testing.T) {
	f, outside := newFixture(t), newFixture(t)
	outside.entry("precious", 30, "1")
	f.entry("holder", 30, "1")
	for link, target := range map[string]string{
		"itself": "precious", "holder/dir": "precious", "holder/file": "precious/1", "holder/dangling": "absent",
	} {
		require.NoError(t, os.Symlink(outside.path(target), f.path(link)))
	}
	require.EqualValues(t, 2, f.clean(named(f.scan().Entries...)).Removed.Entries)
	require.Empty(t, f.left())
	require.FileExists(t, outside.path("precious", "1"))
}

func TestCleanRemovesAwkwardTrees(t *testing.T) {
	f := newFixture(t)
	f.entry("read-only", 30, "a/b/1")
	f.entry("linked", 30, "1")
	require.NoError(t, os.Link(f.path("read-only", "a/b/1"), f.path("linked", "2")))
	for _, dir := range []string{"a/b", "a", "."} {
		require.NoError(t, os.Chmod(f.path("read-only", dir), 0o555))
	}
	// This directory's path is longer than the kernel accepts in one call.
	dir, err := os.OpenRoot(f.root)
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, dir.MkdirAll(strings.Repeat(strings.Repeat("d", 100)+"/", 60), 0o755))

	entries := f.scan().Entries
	require.EqualValues(t, 3, f.clean(Options{Planned: &entries}).Removed.Entries)
	require.Empty(t, f.left())
}

func TestCleanRefusesAllIfANamedEntryChanged(t *testing.T) {
	for name, change := range map[string]func(fixture) error{
		"a new file":     func(f fixture) error { return os.WriteFile(f.path("b/deep/new"), nil, 0o644) },
		"a removed file": func(f fixture) error { return os.Remove(f.path("b/deep/1")) },
		"a rename":       func(f fixture) error { return os.Rename(f.path("b/deep/1"), f.path("b/deep/2")) },
		"a claim":        func(f fixture) error { return f.claim("b").Release() },
		"its removal":    func(f fixture) error { return os.RemoveAll(f.path("b")) },
		"a write that puts the size and the time back": func(f fixture) error {
			before := f.scan().Entries[0]
			info, err := os.Stat(f.path("b/deep/1"))
			require.NoError(f, err)
			// On some kernels file times advance only every few milliseconds, so the write is repeated until one shows.
			require.Eventually(f, func() bool {
				assert.NoError(f, os.WriteFile(f.path("b/deep/1"), []byte(strings.Repeat("x", 4096)), 0o644))
				assert.NoError(f, os.Chtimes(f.path("b/deep/1"), time.Time{}, info.ModTime()))
				return f.scan().Entries[0] != before
			}, 10*time.Second, time.Millisecond)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.entry("a", 30, "1")
			f.entry("b", 30, "deep/1")
			entries := f.scan().Entries
			require.NoError(t, change(f))
			f.requireEnds(named(entries[1], entries[0]), api.CauseRefused, `entry "b" was kept`)
			require.FileExists(t, f.path("a/1"))
		})
	}
}

func TestCleanTakesOnlyDirectChildren(t *testing.T) {
	f := newFixture(t)
	f.entry("a", 30, "b/1")
	for _, name := range []string{"..", ".", "a/b", "", "/a", ".drydock", "a\x00"} {
		f.requireEnds(named(api.CacheEntry{Name: name}), api.CauseBadInput, "is not an entry")
	}
	f.requireEnds(Options{}, api.CauseBadInput, "needs entries or a rule")
	f.clean(Options{Planned: &[]api.CacheEntry{}})
	require.FileExists(t, f.path("a/b/1"))
}

func TestCleanRunsAloneOnACache(t *testing.T) {
	f := newFixture(t)
	table, err := claim.Open(f.root)
	require.NoError(t, err)
	defer table.Close()
	other, err := table.Collect()
	require.NoError(t, err)
	defer other.Close()
	f.requireEnds(twoWeeks, api.CauseRefused, "another clean is running")
}

func TestCleanThatIsStoppedLeavesEntriesWholeOrGone(t *testing.T) {
	for _, phase := range []string{"scanning", "comparing", "removing"} {
		f := newFixture(t)
		var files []string
		for i := range 200 {
			files = append(files, fmt.Sprint(i%50, "/", i))
		}
		f.entry("a", 30, files...)
		whole := f.scan().Entries
		ctx, stop := context.WithCancel(t.Context())
		_, err := Clean(ctx, f.root, twoWeeks, func(p api.Progress) {
			if p.Phase == phase {
				stop()
			}
		})
		stop()
		require.ErrorIs(t, err, context.Canceled)
		require.Subset(t, whole, f.scan().Entries)
		f.clean(twoWeeks)
		require.Empty(t, f.left())
	}
}

func TestCleanListsNoMoreThanFitsInALog(t *testing.T) {
	f := newFixture(t)
	for i := range api.MaxCacheEntries + 1 {
		require.NoError(t, os.WriteFile(f.path(fmt.Sprint(i)), nil, 0o644))
	}
	f.age(".", 30)
	scan := f.scan()
	require.Len(t, scan.Entries, api.MaxCacheEntries)
	require.Contains(t, scan.Warnings[0].Message, "only the largest 10000 of 10001")
	require.Contains(t, f.clean(twoWeeks).Warnings[0].Message, "run it again")
	require.Len(t, f.left(), 1)
}

// A clean of planned entries applies no minimum age, so only the lock and the fingerprint protect the builders here.
func TestBuildersNeverSeeHalfAnEntry(t *testing.T) {
	f := newFixture(t)
	const files = 8
	ctx, stop := context.WithCancel(t.Context())
	var builders sync.WaitGroup
	defer builders.Wait()
	defer stop()
	build := func(name string) {
		use, err := Claim(t.Context(), f.path(name))
		if !assert.NoError(t, err) {
			return
		}
		defer func() { assert.NoError(t, use.Release()) }()
		children, err := os.ReadDir(f.path(name))
		assert.NoError(t, err)
		assert.Contains(t, []int{0, files}, len(children))
		for i := len(children); i < files; i++ {
			assert.NoError(t, unix.Mkdir(f.path(name, fmt.Sprint(i)), 0o755))
		}
	}
	for _, name := range []string{"a", "b"} {
		builders.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				build(name)
			}
		})
	}
	for removed := int64(0); removed < 50 && !t.Failed(); {
		entries := f.scan().Entries
		removed += f.clean(Options{Planned: &entries}).Removed.Entries
	}
}

func TestCacheEntryThatIsOnlyReadIsInUse(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"read", "read after the scan", "unused"} {
		f.entry(name, 30, "deep/1")
	}
	read := func(name string) {
		_, err := os.ReadFile(f.path(name, "deep/1"))
		require.NoError(t, err)
	}
	read("read")
	scanned := f.scan().Entries
	read("read after the scan")

	require.Equal(t, []string{"unused"}, f.clean(Options{Planned: &scanned, Rule: twoWeeks.Rule}).names())
}
