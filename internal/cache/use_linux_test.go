package cache

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestClaimIsAUseAtItsStartAndAtItsEnd(t *testing.T) {
	f := newFixture(t)
	f.entry("a", 30, "1")
	use := f.claim("a")
	require.Zero(t, f.clean(twoWeeks).Reprieved, "it was chosen")
	f.age("a", 30)
	require.EqualValues(t, 1, f.clean(twoWeeks).Reprieved)
	require.NoError(t, use.Release())
	require.Zero(t, f.clean(twoWeeks).Reprieved, "it was chosen")
	f.age("a", 30)
	require.Equal(t, []string{"a"}, f.clean(twoWeeks).names())
}

func TestClaimBelowAnEntryHoldsThatEntry(t *testing.T) {
	f := newFixture(t)
	f.clean(twoWeeks)
	f.entry("a", 30, "b/1")
	f.claim("a", "b", "c")
	f.age("a", 30)
	f.requireEnds(named(f.scan().Entries...), api.CauseRefused, "a builder has claimed it")
}

func TestClaimTakesOnlyADirectoryInACache(t *testing.T) {
	f := newFixture(t)
	f.entry("a", 30, "file")
	require.NoError(t, os.Symlink("a", f.path("link")))
	for dir, message := range map[string]string{
		"": "is not an entry", f.root + "/a/..": "is not an entry", f.path(".drydock"): "reserved",
		f.path("absent/b"): "direct child", f.path("link"): "not a directory", f.path("a/file"): "not a directory",
	} {
		_, err := Claim(t.Context(), dir)
		require.ErrorContains(t, err, message)
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), dir)
	}
}
