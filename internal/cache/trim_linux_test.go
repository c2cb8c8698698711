package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

var trimming = Options{Rule: twoWeeks.Rule, Trim: []string{"go*"}}

// hashed returns a path as Go's build cache has them.
func hashed(seed, suffix string) string {
	sum := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%02x/%x%s", sum[0], sum, suffix)
}

// files creates files in the entry "go" that were last used this long ago.
func (f fixture) files(age time.Duration, names ...string) {
	for _, name := range names {
		require.NoError(f, os.MkdirAll(filepath.Dir(f.path("go", name)), 0o755))
		require.NoError(f, os.WriteFile(f.path("go", name), make([]byte, 4096), 0o644))
		f.mark(age, name)
	}
}

func (f fixture) mark(age time.Duration, name string) {
	then := time.Now().Add(-age)
	require.NoError(f, os.Chtimes(f.path("go", name), then, then))
}

// filesLeft returns everything in the entry "go" but its directories.
func (f fixture) filesLeft() (names []string) {
	require.NoError(f, fs.WalkDir(os.DirFS(f.path("go")), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, path)
		}
		return err
	}))
	return names
}

// trimWith trims, and calls do just before a phase begins.
func (f fixture) trimWith(phase string, do func()) Result {
	once := sync.OnceFunc(do)
	result, err := Clean(f.Context(), f.root, trimming, func(p api.Progress) {
		if p.Phase == phase {
			once()
		}
	})
	require.NoError(f, err)
	return result
}

func TestTrimTakesOnlyOldCacheDataFromAClaimedEntry(t *testing.T) {
	f, outside := newFixture(t), newFixture(t)
	outside.files(30*day, hashed("outside", "-d"))
	kept := []string{
		"README", "trim.txt", "testexpire.txt", "ccache.conf", "a/stats", "a/CACHEDIR.TAG", "lock/subdir_a0.lock", "tmp/inode-cache-64.v2",
		"globalcompilersettingsfile", hashed("lock", "R.lock"), "fuzz/pkg/" + hashed("corpus", ""), hashed("linked", "-d"),
		hashed("run", "-d/main"), hashed("odd", "-d/1"), hashed("odd", "-d/2"),
		"mirror.git/objects/ab/" + hashed("commit", ""), "layout/blobs/sha256/" + hashed("layer", ""),
	}
	f.entry("go", 30, append(slices.Clone(kept), hashed("old", "-a"), hashed("old", "-d"), hashed("tool", "-d/main"),
		"a/b/12qv8k0s1ufe3jm7o5ld9tcgn4hri6pR", "a/b/12qv8k0s1ufe3jm7o5ld9tcgn4hri6p0W", "c/d/5d41402abc4b2a76b9719d911017c592aaf4c6_00")...)
	f.mark(0, hashed("run", "-d"))
	f.files(13*day, hashed("recent", "-d"))
	f.files(-day, hashed("future", "-d"))
	require.NoError(t, os.Link(f.path("go", hashed("linked", "-d")), outside.path("link")))
	require.NoError(t, os.Symlink(outside.path("go"), f.path("go", "link")))
	f.claim("go")
	f.entry("stale", 30, "1")
	before := f.scan().Found

	dry := trimming
	dry.DryRun = true
	planned := f.clean(dry)
	require.Equal(t, before, f.scan().Found)
	done := f.clean(trimming)

	require.ElementsMatch(t, append(kept, hashed("recent", "-d"), hashed("future", "-d"), "link"), f.filesLeft())
	require.Len(t, outside.filesLeft(), 1)
	require.DirExists(t, f.path("go", "a/b"))
	require.Equal(t, []api.CacheAmount{planned.Removed, planned.Trimmed}, []api.CacheAmount{done.Removed, done.Trimmed})
	require.Equal(t, "1 entry and 7 old files of 1 other entry", done.Removal())
	after := f.scan().Found
	require.Equal(t, api.CacheAmount{Entries: 2, Files: before.Files - after.Files, Bytes: before.Bytes - after.Bytes}, done.Removed)
}

func TestTrimSparesWhatARunningBuildMayOpen(t *testing.T) {
	f := newFixture(t)
	f.files(day+59*time.Minute, hashed("marked up to an hour before its use", "-d"))
	f.files(day+61*time.Minute, hashed("old", "-d"))
	for _, rule := range []api.CacheRule{{Free: "100%"}, {UnusedFor: new(api.Duration)}} {
		f.clean(Options{Rule: rule, Trim: trimming.Trim})
		require.Equal(t, []string{hashed("marked up to an hour before its use", "-d")}, f.filesLeft())
	}
}

func TestTrimOfAPlanRemovesNoMoreThanItShowed(t *testing.T) {
	plan := func() (fixture, Options) {
		f := newFixture(t)
		f.files(30*day, hashed("planned", "-a"), hashed("used", "-a"))
		f.files(10*day, hashed("younger", "-a"))
		f.entry("other", 0, hashed("1", "-a"), hashed("2", "-a"), hashed("3", "-a"))
		f.age("other/"+hashed("1", "-a"), 40)
		f.age("other/"+hashed("2", "-a"), 40)
		dry := trimming
		dry.DryRun = true
		entries := f.clean(dry).Entries
		return f, Options{Planned: &entries, Trim: trimming.Trim}
	}

	f, options := plan()
	f.mark(0, hashed("used", "-a"))
	require.Eventually(t, func() bool { // On some kernels, file times advance only every few milliseconds.
		f.files(40*day, hashed("unpacked", "-a"))
		file, err := statAt(unix.AT_FDCWD, f.path("go", hashed("unpacked", "-a")))
		return err == nil && file.changed > (*options.Planned)[0].ScannedAt.UnixNano()
	}, time.Minute, time.Millisecond)
	require.EqualValues(t, 1, f.clean(options).Removed.Files)
	require.ElementsMatch(t, []string{hashed("used", "-a"), hashed("younger", "-a"), hashed("unpacked", "-a")}, f.filesLeft())

	// Moving a directory leaves the change times of its files as they were.
	f, options = plan()
	require.NoError(t, os.Rename(f.path("other"), f.path("go", "moved")))
	require.EqualValues(t, 2, f.clean(options).Removed.Files)
	require.Len(t, f.filesLeft(), 4)

	f, options = plan()
	options.Trim = nil
	require.Contains(t, f.clean(options).Warnings[0].Message, "does not list it under trim any more")
	require.Len(t, f.filesLeft(), 3)
}

func TestTrimmedEntryGoesWholeOnlyIfItIsNamed(t *testing.T) {
	f := newFixture(t)
	f.entry("go", 30, "ccache.conf", hashed("old", "R"))
	options := trimming
	options.Planned = new(f.scan().Entries)
	require.Equal(t, "1 old file of 1 entry", f.clean(options).Removal())
	require.Equal(t, []string{"ccache.conf"}, f.filesLeft())
	f.age("go", 30)
	require.Contains(t, f.clean(trimming).Warnings[0].Message, "only files that are named by a hash")

	options = named(f.scan().Entries...)
	options.Trim = trimming.Trim
	require.Equal(t, "1 entry", f.clean(options).Removal())
	require.Empty(t, f.left())
}

func TestTrimKeepsWhatIsUsedMeanwhile(t *testing.T) {
	f := newFixture(t)
	names := []string{hashed("a", "-a"), hashed("a", "-d"), hashed("read", "R")}
	f.files(30*day, names...)
	result := f.trimWith("trimming", func() {
		f.mark(0, names[0])
		f.mark(0, names[1])
		require.NoError(t, os.Chtimes(f.path("go", names[2]), time.Now(), time.Time{}))
	})
	require.ElementsMatch(t, names, f.filesLeft())
	require.Zero(t, result.Removed)
}

func TestTrimRemovesGosIndexBeforeAnyOutput(t *testing.T) {
	f := newFixture(t)
	f.files(30*day, hashed("1", "-a"), hashed("2", "-d"), hashed("3", "-a"))
	var between []string
	f.trimWith("trimming Go's outputs", func() { between = f.filesLeft() })
	require.Equal(t, []string{hashed("2", "-d")}, between)
	require.Empty(t, f.filesLeft())
}

func TestTrimPutsBackAnOutputThatWasMarkedAtTheLastMoment(t *testing.T) {
	for _, inside := range []string{"", "/main"} {
		f, output := newFixture(t), hashed("output", "-d")
		f.entry("go", 30, output+inside)
		shard, err := os.Open(f.path("go", filepath.Dir(output)))
		require.NoError(t, err)
		t.Cleanup(func() { _ = shard.Close() })
		dir, name := directory{fd: int(shard.Fd()), path: "go"}, filepath.Base(output)
		file, err := statAt(dir.fd, name)
		require.NoError(t, err)
		seen, ok := pieceAt(dir, name, file)
		require.True(t, ok)

		f.mark(0, output)
		aside, err := withdraw(dir, name, seen)
		require.NoError(t, err)
		require.Empty(t, aside)
		require.Equal(t, []string{output + inside}, f.filesLeft())
	}
}

func TestTrimLeavesAloneWhatACleanWouldKeep(t *testing.T) {
	f := newFixture(t)
	f.entry("go", 30, hashed("old", ""))
	f.entry("go-daemon", 30, "deep/buildkitd.lock", hashed("old", ""))
	options := trimming
	options.Pinned = map[string]string{"go": "a pod has it mounted"}
	result := f.clean(options)
	require.Zero(t, result.Removed)
	require.EqualValues(t, 2, result.Reprieved)
}

func TestTrimThatIsStoppedSaysWhatWentAndTheNextFinishes(t *testing.T) {
	f := newFixture(t)
	f.files(30*day, hashed("1", "-a"), hashed("1", "-d"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result, err := Clean(ctx, f.root, trimming, func(p api.Progress) {
		if p.Phase == "trimming Go's outputs" {
			stop()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	require.EqualValues(t, 1, result.Removed.Files)

	f.files(0, "00/"+asidePrefix+hashed("left by a kill", "-d/main")[3:])
	require.EqualValues(t, 3, f.clean(trimming).Removed.Files)
	require.Empty(t, f.filesLeft())
}

func TestTrimReadsADirectoryThatIsLongerThanOneListing(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.MkdirAll(f.path("go"), 0o755))
	const files = listing + 2000
	for i := range files {
		require.NoError(t, os.WriteFile(f.path("go", hashed(fmt.Sprint(i), "-d")[3:]), nil, 0o644))
	}
	f.age("go", 30)
	require.EqualValues(t, files, f.clean(trimming).Removed.Files)
	require.Empty(t, f.filesLeft())
}
