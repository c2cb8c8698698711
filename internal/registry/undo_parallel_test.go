package registry

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// takenStore is a store whose lock another collection holds for ever.
type takenStore struct{ store.Store }

func (takenStore) Lock(context.Context, bool) (store.Writer, error) { return nil, store.ErrLocked }

func TestUndoStopsWaitingForACollectionThatGoesOn(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("v1"))

	synctest.Test(t, func(t *testing.T) {
		_, err := undoIn(t.Context(), takenStore{stores.At(s.Root)}, UndoOptions{Offline: true}, nil)

		require.ErrorIs(t, err, store.ErrLocked)
	})
}

func TestUndoGivesEveryDirectoryThePermissionsOfTheStore(t *testing.T) {
	const shared = fs.ModeDir | 0o770
	s := st.New(t)
	for i := range 40 {
		s.Push(fmt.Sprintf("team-%d/app", i/4), "", st.Image(fmt.Sprint(i)))
	}
	pushDaily(s, "kept", "v1")
	collectOld(s, withWindow(Options{Request: Request{AllowMostlyUntagged: true}}))
	for i := range 10 {
		s.Remove(fmt.Sprint(st.Repositories, "/team-", i)) // A collection leaves the directory above a repository.
	}
	require.NoError(t, os.Chmod(s.Path(st.Repositories), shared))

	report, err := Undo(t.Context(), s.Root, UndoOptions{Offline: true}, nil)

	require.NoError(t, err)
	require.EqualValues(t, 10, report.Restored.Repositories)
	require.NoError(t, filepath.Walk(s.Path(st.Repositories), func(path string, info fs.FileInfo, err error) error {
		if filepath.Base(path) == "kept" {
			return filepath.SkipDir
		}
		if err == nil && info.IsDir() {
			require.Equal(t, shared, info.Mode(), path)
		}
		return err
	}))
}

func TestUndoAndCheckCountTagsInTheirProgress(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3")
	collect(s, withWindow(keepLast(1)))
	last := map[string]api.Progress{}
	note := func(p api.Progress) { last[p.Phase] = p }

	_, err := Undo(t.Context(), s.Root, UndoOptions{Offline: true}, note)
	require.NoError(t, err)
	_, err = Check(t.Context(), s.Root, false, note)
	require.NoError(t, err)

	require.EqualValues(t, 2, last["restoring tags"].Done)
	require.EqualValues(t, 3, last["checking tags"].Done)
	for _, p := range last {
		require.True(t, p.Total == 0 || p.Estimated || p.Done == p.Total, "%+v did not end at its total", p)
	}
}

func TestUndoOfAManifestThatIsNotUnderstoodBringsAllOfItsRepository(t *testing.T) {
	s := st.New(t)
	part := s.Push("app", "", st.Image("part"))
	strange := s.Push("app", "strange", st.Image("strange").With("mediaType", "application/vnd.example.bundle"))
	other := s.Push("other", "v1", st.Image("other"))
	setAsideAllButNewest(s, "monday", "app", "other")
	_, refs := listUndo(s, nil)
	require.Equal(t, []string{"app:strange", "other:v1"}, refs)

	undoOnly(s, onlyRefs("app:strange"))

	s.Pulls("app", "strange", strange)
	s.Pulls("app", "", part)
	s.Lacks("other", other.Digest)
}
