package registry

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func onlyRefs(refs ...string) api.UndoSelection { return api.UndoSelection{Refs: refs} }

// undoOnly is undo with a selection.
func undoOnly(s *st.Store, only api.UndoSelection) api.RegistryUndoReport {
	s.T.Helper()
	before := s.Snapshot("")
	plan, err := Undo(s.T.Context(), s.Root, UndoOptions{DryRun: true, Only: &only}, nil)
	require.NoError(s.T, err)
	require.Equal(s.T, before, s.Snapshot(""))
	report, err := undoBoth(s, UndoOptions{Offline: true, Only: &only})
	require.NoError(s.T, err)
	require.Equal(s.T, plan.Restored, report.Restored)
	return report
}

// listUndo lists what is set aside, without a gate, and checks that this changes nothing.
func listUndo(s *st.Store, only *api.UndoSelection) (report api.RegistryUndoReport, refs []string) {
	s.T.Helper()
	before := s.Snapshot("")
	report, err := undoBoth(s, UndoOptions{List: true, Only: only})
	require.NoError(s.T, err)
	require.Equal(s.T, before, s.Snapshot(""))
	for _, image := range report.Images {
		refs = append(refs, image.Ref())
	}
	return report, refs
}

// setAsideAllButNewest pushes a newer tag to each repository, and sets everything else in them aside.
func setAsideAllButNewest(s *st.Store, operation string, repos ...string) {
	s.T.Helper()
	s.Age(old)
	for _, repo := range repos {
		s.Push(repo, "newest", st.Image("newest"))
	}
	opts := withWindow(keepLast(1))
	opts.Operation = operation
	collect(s, opts)
}

func TestRegistryUndoOfOneTagBringsItsChildrenAndSignatures(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		base, child := st.Layer("base"), st.Image("child")
		index := s.Push("app", "wanted", st.Index(child, st.Image("second child", base)))
		signature := s.Push("app", child.FollowerTag(".sig"), st.Image("signature"))
		sbom := s.Push("app", "", st.Image("sbom").About(index))
		other, untagged := s.Push("app", "other", st.Image("other", base)), s.Push("app", "", st.Image("untagged"))
		setAsideAllButNewest(s, "monday", "app")
		_, refs := listUndo(s, nil)
		require.ElementsMatch(t, []string{"app:wanted", "app:other", "app:" + child.FollowerTag(".sig"), "app@" + untagged.Digest}, refs)

		report := undoOnly(s, onlyRefs("registry.example:5000/app:wanted"))

		require.Equal(t, st.Size(index, signature, sbom), report.Restored.Bytes)
		require.Len(t, report.Images, 2)
		s.Pulls("app", "wanted", index)
		s.Pulls("app", child.FollowerTag(".sig"), signature)
		s.Pulls("app", "", sbom)
		s.Lacks("app", other.Digest)
		s.Lacks("app", untagged.Digest)
		list, refs := listUndo(s, nil)
		require.Equal(t, []string{"app:other", "app@" + untagged.Digest}, refs)
		require.Equal(t, st.Size(other, untagged)-st.Size(base), list.Collections[0].Bytes)

		// The restored image goes again, without a window. The layer that it shares must stay for the other one.
		s.Age(old)
		s.AgeTree(st.TagDir("app", "newest"), day)
		collect(s, keepLast(1))
		s.Freed(child, signature, sbom)
		undoOnly(s, onlyRefs("app@"+untagged.Digest))
		s.Pulls("app", "", untagged)
		require.Empty(t, undo(s).Warnings)
		s.Pulls("app", "other", other)
		s.Lacks("app", "wanted")
	})
}

func TestUndoOfOneTagFindsSignaturesThatALaterRunRemoved(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("twice tagged"))
	signature := s.Push("app", image.FollowerTag(".sig"), st.Image("signature"))
	s.Age(old)
	s.Push("app", "twin", image)
	collect(s, withWindow(keepLast(1)))
	setAsideAllButNewest(s, "later", "app")

	undoOnly(s, onlyRefs("app:v1"))

	s.Pulls("app", "v1", image)
	s.Pulls("app", image.FollowerTag(".sig"), signature)
	_, refs := listUndo(s, nil)
	require.Equal(t, []string{"app:twin"}, refs)
}

func TestUndoByRepositoryAndByOperation(t *testing.T) {
	s := st.New(t)
	first, tool := s.Push("team/app", "v1", st.Image("first")), s.Push("tool", "v1", st.Image("tool"))
	setAsideAllButNewest(s, "monday", "team/app", "tool")
	second, jobs := s.Push("team/app", "v1", st.Image("second")), s.Push("team/jobs", "v1", st.Image("jobs"))
	setAsideAllButNewest(s, "tuesday", "team/app", "team/jobs")
	list, refs := listUndo(s, &api.UndoSelection{Repos: []string{"team/.*"}})
	require.Equal(t, []string{"team/app:v1", "team/jobs:v1", "team/app:v1"}, refs)
	require.Equal(t, "tuesday", list.Collections[0].Operation)

	undoOnly(s, api.UndoSelection{Repos: []string{"team/app"}, Operation: "monday"})
	s.Pulls("team/app", "v1", first)
	s.Lacks("team/app", second.Digest)
	s.Lacks("tool", "v1")

	undoOnly(s, api.UndoSelection{Operation: "monday"})
	s.Pulls("tool", "v1", tool)
	s.Lacks("team/jobs", "v1")
	list, _ = listUndo(s, nil)
	require.Len(t, list.Collections, 1)
	require.True(t, list.Images[0].Replaced)

	undoOnly(s, api.UndoSelection{Repos: []string{"team/.*"}})
	s.Pulls("team/jobs", "v1", jobs)
	s.Pulls("team/app", "v1", first)
	s.Pulls("team/app", "", second)
	list, _ = listUndo(s, nil)
	require.Empty(t, list.Collections)
}

func TestUndoOfABadSelectionChangesNothing(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("v1"))
	setAsideAllButNewest(s, "monday", "app")
	before := s.Snapshot(layout.Tree)
	for message, only := range map[string]api.UndoSelection{
		"selects nothing":             {},
		"not an image reference":      onlyRefs(""),
		"not a regular expression":    {Repos: []string{"("}},
		"app:v2 is not set aside":     onlyRefs("app:v1", "app:v2"),
		"app:latest is not set aside": onlyRefs("app"),
		"a repository that matches":   {Repos: []string{"ap"}},
		"nothing of operation friday": {Operation: "friday"},
	} {
		_, err := Undo(t.Context(), s.Root, UndoOptions{Offline: true, Only: &only}, nil)
		require.ErrorContains(t, err, message)
		require.Equal(t, before, s.Snapshot(layout.Tree))
	}
}

func TestUndoSelectsFromAJournalWithoutAnOperation(t *testing.T) {
	s := st.New(t)
	text, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	var files map[string]string
	require.NoError(t, json.Unmarshal(text, &files))
	for name, content := range files {
		s.Write(name, content)
	}
	list, refs := listUndo(s, nil)
	require.Contains(t, refs, "team/app:v1")

	undoOnly(s, api.UndoSelection{Refs: []string{"team/app:v1"}, Operation: list.Collections[0].Operation})

	require.Equal(t, []string{"v1", "v2"}, tagsOf(s, "team/app"))
	_, err = Check(t.Context(), s.Root, true, nil)
	require.NoError(t, err)
}

var errDisk = errors.New("input/output error")

// failingStore fails each call for which fails is true.
type failingStore struct {
	store.Store
	fails func(call, name string) bool
}

func (f failingStore) Stat(ctx context.Context, name string) (store.Info, error) {
	if f.fails("Stat", name) {
		return store.Info{}, errDisk
	}
	return f.Store.Stat(ctx, name)
}

func (f failingStore) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	if f.fails("ReadFile", name) {
		return nil, errDisk
	}
	return f.Store.ReadFile(ctx, name, limit)
}

func (f failingStore) Survey(context.Context, store.Questions, graph.Observer) store.Survey {
	return store.ByName{Reader: f}
}

func (f failingStore) Lock(ctx context.Context, vouched bool) (store.Writer, error) {
	w, err := f.Store.Lock(ctx, vouched)
	return failingWriter{w, f.fails}, err
}

type failingWriter struct {
	store.Writer
	fails func(call, name string) bool
}

func (f failingWriter) write(name string, do func() error) error {
	if f.fails("write", name) {
		return errDisk
	}
	return do()
}

func (f failingWriter) WriteFile(ctx context.Context, name string, content []byte) error {
	return f.write(name, func() error { return f.Writer.WriteFile(ctx, name, content) })
}

func (f failingWriter) Delete(ctx context.Context, name string) error {
	return f.write(name, func() error { return f.Writer.Delete(ctx, name) })
}

func (f failingWriter) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return f.write(dir, func() error { return f.Writer.PutLink(ctx, dir, target) })
}

func TestUndoStopsOnABlobThatItCannotExamine(t *testing.T) {
	image := st.Image("v1")
	for name, c := range map[string]struct {
		call string
		blob st.Content
		only *api.UndoSelection
	}{
		"a layer's size":                        {"Stat", image.Blobs[1], nil},
		"a manifest, once another blob is lost": {"ReadFile", image, nil},
		"a selected manifest":                   {"ReadFile", image, new(onlyRefs("app:v1"))},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "v1", image)
			lost := s.Push("app", "lost", st.Image("lost"))
			setAsideAllButNewest(s, "monday", "app")
			s.Remove(st.BlobDir(lost.Blobs[1].Digest))
			journals := s.Snapshot(journal.Dir)
			failing := failingStore{stores.At(s.Root), func(call, name string) bool {
				return call == c.call && strings.HasPrefix(name, st.BlobDir(c.blob.Digest))
			}}

			_, err := undoIn(t.Context(), failing, UndoOptions{Offline: true, Only: c.only}, nil)

			require.Equal(t, api.CauseFailed, api.CauseOf(err))
			require.ErrorContains(t, err, errDisk.Error())
			require.Equal(t, journals, s.Snapshot(journal.Dir))
			undo(s)
			s.Pulls("app", "v1", image)
		})
	}
}

func TestUndoThatStopsAtAnyWriteLosesNothing(t *testing.T) {
	for allowed := 0; ; allowed++ {
		s := st.New(t)
		base := st.Layer("base")
		wanted, other := s.Push("app", "wanted", st.Image("wanted", base)), s.Push("app", "other", st.Image("other", base))
		signature := s.Push("app", wanted.FollowerTag(".sig"), st.Image("signature"))
		setAsideAllButNewest(s, "monday", "app")
		var writes atomic.Int64
		failing := failingStore{stores.At(s.Root), func(call, _ string) bool {
			return call == "write" && writes.Add(1) > int64(allowed)
		}}

		_, err := undoIn(t.Context(), failing, UndoOptions{Offline: true, Only: new(onlyRefs("app:wanted"))}, nil)

		if err == nil {
			require.Greater(t, allowed, 5)
			return
		}
		collectOld(s, Options{})
		undoOnly(s, onlyRefs("app:wanted"))
		s.Pulls("app", "wanted", wanted)
		s.Pulls("app", wanted.FollowerTag(".sig"), signature)
		s.Lacks("app", "other")
		undo(s)
		s.Pulls("app", "other", other)
	}
}

func TestExplainKnowsWhatIsSetAside(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("v1"))
	setAsideAllButNewest(s, "monday", "app")

	for _, ref := range []string{"app:v1", "app@" + image.Digest} {
		e := collect(s, Options{Request: Request{Explain: ref}}).Explanation
		require.Equal(t, api.VerdictSetAside, e.Verdict)
		require.Contains(t, e.Because[0], "Operation monday")
		require.Contains(t, e.Because[1], "--ref "+ref)
	}
	require.Equal(t, api.VerdictNotFound, collect(s, Options{Request: Request{Explain: "other:v1"}}).Explanation.Verdict)
	require.Equal(t, api.VerdictGoes, collectLater(s, 2*day, Options{Request: Request{Explain: "app:v1"}}).Explanation.Verdict)
}

func TestPurgeUndoGivesUpEarlierWindowsOnly(t *testing.T) {
	s := st.New(t)
	purged, again := s.Push("app", "purged", st.Image("purged")), s.Push("app", "again", st.Image("again"))
	setAsideAllButNewest(s, "monday", "app")
	s.Push("app", "again", again)
	later := s.Push("app", "", st.Image("later"))

	report := collectOld(s, withWindow(Options{Request: Request{PurgeUndo: true}}))

	require.Equal(t, st.Size(purged), report.Undo.PurgedBytes)
	s.Freed(purged)
	s.Pulls("app", "again", again)
	_, refs := listUndo(s, nil)
	require.Equal(t, []string{"app@" + later.Digest}, refs)
}
