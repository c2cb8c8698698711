package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

const day = 24 * time.Hour

var twoWeeks = Options{Rule: api.CacheRule{UnusedFor: new(api.Duration(14 * day))}}

// fixture is a cache in a temporary directory.
type fixture struct {
	*testing.T
	root string
}

func newFixture(t *testing.T) fixture { return fixture{t, t.TempDir()} }

func (f fixture) path(names ...string) string {
	return filepath.Join(append([]string{f.root}, names...)...)
}

// entry creates an entry with these files of 4 KiB each, last used the given number of days ago.
func (f fixture) entry(name string, days int, files ...string) {
	for _, file := range files {
		require.NoError(f, os.MkdirAll(filepath.Dir(f.path(name, file)), 0o755))
		require.NoError(f, os.WriteFile(f.path(name, file), make([]byte, 4096), 0o644))
	}
	f.age(name, days)
}

func (f fixture) age(name string, days int) {
	then := unix.NsecToTimeval(time.Now().Add(-time.Duration(days) * day).UnixNano())
	require.NoError(f, filepath.WalkDir(f.path(name), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, unix.Lutimes(path, []unix.Timeval{then, then}))
	}))
}

func (f fixture) left() (names []string) {
	children, err := os.ReadDir(f.root)
	require.NoError(f, err)
	for _, child := range children {
		names = append(names, child.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == claim.Dir })
}

func quietly(api.Progress) {}

func (f fixture) scan() Result {
	f.Helper()
	result, err := Scan(f.Context(), f.root, Place{}, quietly)
	require.NoError(f, err)
	return result
}

func (f fixture) clean(options Options) Result {
	f.Helper()
	result, err := Clean(f.Context(), f.root, options, quietly)
	require.NoError(f, err)
	return result
}

func (f fixture) requireEnds(options Options, cause api.Cause, message string) {
	f.Helper()
	result, err := Clean(f.Context(), f.root, options, quietly)
	require.ErrorContains(f, err, message)
	require.Equal(f, cause, api.CauseOf(err))
	require.Zero(f, result.Removed)
}

func (f fixture) claim(names ...string) *Use {
	use, err := Claim(f.Context(), f.path(names...))
	require.NoError(f, err)
	f.Cleanup(func() { _ = use.Release() })
	return use
}

func named(entries ...api.CacheEntry) Options { return Options{Planned: &entries, Named: true} }

func (r Result) names() (names []string) {
	for _, entry := range r.Entries {
		names = append(names, entry.Name)
	}
	return names
}
