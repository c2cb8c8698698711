package registry

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func withWindow(opts Options) Options {
	opts.UndoWindow = new(api.Duration(day))
	return opts
}

// undo runs Undo. First it checks that a dry run changes nothing and predicts the same result.
func undo(s *st.Store) api.RegistryUndoReport {
	s.T.Helper()
	before := s.Snapshot("")
	plan, err := Undo(s.T.Context(), s.Root, UndoOptions{DryRun: true}, nil)
	require.NoError(s.T, err)
	require.Equal(s.T, before, s.Snapshot(""))
	report, err := undoBoth(s, UndoOptions{Offline: true})
	require.NoError(s.T, err)
	require.Equal(s.T, plan.Restored, report.Restored)
	return report
}

func collectLater(s *st.Store, later time.Duration, opts Options) api.RegistryGCReport {
	s.T.Helper()
	report, _, err := collectBoth(s, later, withDefaults(opts))
	require.NoError(s.T, err)
	return report
}

func TestRegistryUndoPutsBackWhatWasSetAside(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		index := s.Push("emptied", "", st.Index(st.Image("child")))
		s.Age(old)
		images := pushDaily(s, "app", "v1", "v2")
		bytes := st.Size(index, images["v1"])

		report := collect(s, withWindow(keepLast(1)))

		require.Equal(t, api.Removed{Tags: 1, Manifests: 3, Blobs: 7, Repositories: 1}, report.Removed)
		require.Equal(t, bytes, report.Undo.SetAsideBytes)
		require.Contains(t, report.Note, "not yet free")
		s.Lacks("app", "v1")
		s.Lacks("emptied", index.Digest)
		require.Equal(t, &api.UndoSpace{HeldBytes: bytes}, collect(s, Options{}).Undo, "a run without a window leaves them too")

		require.Equal(t, api.Removed{Tags: 1, Manifests: 3, Blobs: 7, Repositories: 1, Bytes: bytes}, undo(s).Restored)

		s.Pulls("app", "v1", images["v1"])
		s.Pulls("emptied", "", index)
		again := undo(s)
		require.Zero(t, again.Restored)
		require.Contains(t, again.Warnings[0].Message, "nothing is set aside")
	})
}

func TestTagThatIsPulledAsSoonAsItIsRestoredCountsAsUsed(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")
	collect(s, withWindow(keepLast(1)))
	undo(s)
	stampAgo(s, 0, st.TagDir("app", "v1"))

	collectLater(s, day, keepLast(1))

	require.Equal(t, []string{"v1", "v2"}, tagsOf(s, "app"))
}

func TestRegistryUndoLeavesANewerTag(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		images := pushDaily(s, "app", "v1", "v2")
		collect(s, withWindow(keepLast(1)))
		newer := s.Push("app", "v1", st.Image("newer"))

		report := undo(s)

		require.Zero(t, report.Restored.Tags)
		warned(t, report.Warnings, st.TagDir("app", "v1"))
		s.Pulls("app", "v1", newer)
		s.Pulls("app", "", images["v1"])
	})
}

func TestRegistryPurgeSparesWhatWasPushedAgain(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		again, garbage := s.Push("app", "", st.Image("again")), s.Push("app", "", st.Image("garbage"))
		collectOld(s, withWindow(Options{}))
		s.Push("app", "v1", again)
		later := s.Push("app", "", st.Image("later"))

		report := collectLater(s, 2*day, withWindow(Options{}))

		require.Equal(t, st.Size(garbage), report.Removed.Bytes)
		require.Equal(t, st.Size(garbage), report.Undo.PurgedBytes)
		require.Equal(t, st.Size(later), report.Undo.HeldBytes)
		s.Freed(garbage)
		s.Pulls("app", "v1", again)

		collectLater(s, 4*day, Options{})
		s.Freed(later)
		left, err := os.ReadDir(s.Path(journal.Dir))
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

func TestUndoOfTwoRemovalsBringsBackTheLaterTag(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2")
	collect(s, withWindow(keepLast(1)))
	later := s.Push("app", "v1", st.Image("later"))
	s.AgeTree(st.TagDir("app", "v1"), old)
	collect(s, withWindow(keepLast(1)))

	undo(s)

	s.Pulls("app", "v1", later)
}

func TestWindowHoldsWhatALaterRunFindsUnused(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "twin", st.Image("twice tagged"))
	s.Age(old)
	s.Push("app", "latest", image)
	hadGate(s, 100*day, 0)
	require.EqualValues(t, 1, collect(s, withWindow(withRules(api.Retention{OlderThan: days(3)}))).Removed.Tags)
	s.Push("app", "latest", st.Image("next"))
	collectOld(s, Options{})
	s.Lacks("app", image.Digest)

	undo(s)

	s.Pulls("app", "twin", image)
}

func TestRestoredTagKeepsItsRank(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3")
	collect(s, withWindow(keepLast(2)))
	undo(s)

	collectLater(s, day, keepLast(2))

	require.Equal(t, []string{"v2", "v3"}, tagsOf(s, "app"))
}

func TestUndoDoesNotBringBackABrokenTag(t *testing.T) {
	s := st.New(t)
	child := st.Image("child")
	s.Push("app", "broken", st.Index(child))
	s.Age(old)
	images := pushDaily(s, "app", "whole", "newest")
	collect(s, withWindow(keepLast(1)))
	s.Remove(st.BlobDir(child.Blobs[1].Digest))

	warned(t, undo(s).Warnings, st.TagDir("app", "broken"))

	s.Lacks("app", "broken")
	s.Pulls("app", "whole", images["whole"])
}

func TestReprievedTagIsNotInTheJournal(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "pulled", "expired", "newest")
	collectAround(s, withWindow(keepLast(1)), func() { s.AgeTree(st.TagDir("app", "pulled"), 0) })
	s.Remove(st.TagDir("app", "pulled")) // The tag's owner deletes it.

	undo(s)

	require.Equal(t, []string{"expired", "newest"}, tagsOf(s, "app"))
}

func TestJournalThatCannotBeReadHoldsEveryBlob(t *testing.T) {
	for _, content := range []string{
		`{"format":2,"until":{"new":"shape"}}`, `{"format":1,"until":"2020-`, `{}`,
		`{"format":1,"until":"2020-01-01T00:00:00Z","repositories":[{"name":"../outside"}]}`,
	} {
		s := st.New(t)
		s.Push("app", "", st.Image("garbage"))
		s.Write(journal.Dir+"/x.json", content)

		report := collectOld(s, Options{})
		_, err := Undo(t.Context(), s.Root, UndoOptions{Offline: true}, nil)

		require.Zero(t, report.Removed.Blobs)
		warned(t, report.Warnings, journal.Dir+"/x.json")
		require.Equal(t, api.CauseFailed, api.CauseOf(err))
		require.FileExists(t, s.Path(journal.Dir+"/x.json"))
	}
}

// The fixture is a store as format 1 left it. Never rewrite it: add another for a new format.
func TestUndoOpensFormat1(t *testing.T) {
	s := st.New(t)
	text, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	var files map[string]string
	require.NoError(t, json.Unmarshal(text, &files))
	for name, content := range files {
		s.Write(name, content)
	}
	require.Zero(t, collectOld(s, Options{}).Removed, "its window is still open")

	report := undo(s)

	require.Empty(t, report.Warnings)
	require.Equal(t, []string{"v1", "v2"}, tagsOf(s, "team/app"))
	require.EqualValues(t, 3, report.Restored.Manifests)
	_, err = Check(t.Context(), s.Root, true, nil)
	require.NoError(t, err)
	info, err := os.Stat(s.Path(st.TagDir("team/app", "v1") + "/current/link"))
	require.NoError(t, err)
	require.Equal(t, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), info.ModTime().UTC())
}
