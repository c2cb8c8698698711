package postgres

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestPostgresDiscardRemovesOnlyWhatRestoresSetAside(t *testing.T) {
	root, outside, place := t.TempDir(), t.TempDir(), Place{Directory: "pgdata"}
	write := func(path string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("15"), 0o600))
		if os.Geteuid() == 0 {
			require.NoError(t, os.Chown(filepath.Dir(path), 1000, 1000))
		}
	}
	stays := []string{
		filepath.Join(outside, "wal"), filepath.Join(root, "pgdata", "PG_VERSION"), filepath.Join(root, "pgdata.drydock", "mine", "notes"),
	}
	for _, operation := range []string{"first", "second"} {
		write(stays[1])
		require.NoError(t, os.Symlink(outside, filepath.Join(root, "pgdata", "pg_wal")))
		report, err := EmptyStandby(root, StandbyOptions{Operation: operation, Place: place})
		require.NoError(t, err)
		require.FileExists(t, filepath.Join(root, report.Kept[0].Path, "PG_VERSION"))
		require.True(t, empty(filepath.Join(root, "pgdata")))
	}
	for _, path := range stays {
		write(path)
	}
	discard := func(o DiscardOptions) (operations []string) {
		o.Place = place
		report, err := Discard(t.Context(), root, o)
		require.NoError(t, err)
		require.Equal(t, "pgdata.drydock/mine", report.Warnings[0].Path)
		for _, c := range report.Copies {
			operations = append(operations, c.Operation)
		}
		return operations
	}

	require.ElementsMatch(t, []string{"first", "second"}, discard(DiscardOptions{DryRun: true}))
	require.Equal(t, []string{"second"}, discard(DiscardOptions{Operations: []string{"second"}}))
	require.Equal(t, []string{"first"}, discard(DiscardOptions{}))
	require.Empty(t, discard(DiscardOptions{}))
	for _, path := range stays {
		require.FileExists(t, path)
	}
}

// Released versions have left this layout on users' volumes, so this fixture must never change.
func TestOldDataOfFormat1IsKeptAndDiscarded(t *testing.T) {
	root, slot := t.TempDir(), "pgdata.drydock/20260301-145001-K3M7QX"
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"pgdata/PG_VERSION":       {Data: []byte("15\n")},
		slot + "/data/PG_VERSION": {Data: []byte("15\n")},
		slot + "/record.json":     {Data: []byte(`{"operation":"restore-42","whole":true,"until":"2026-03-08T14:50:01Z"}`)},
	}))
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(filepath.Join(root, "pgdata"), 1000, 1000))
	}

	report, err := Discard(t.Context(), root, DiscardOptions{Place: Place{Directory: "pgdata"}, Operations: []string{"restore-42"}})

	require.NoError(t, err)
	require.Len(t, report.Copies, 1)
	require.False(t, report.Copies[0].Leftover)
	require.Equal(t, time.Date(2026, 3, 8, 14, 50, 1, 0, time.UTC), report.Copies[0].Until)
	require.NoDirExists(t, filepath.Join(root, slot))
	require.FileExists(t, filepath.Join(root, "pgdata/PG_VERSION"))
}

// Released versions leave this record on users' volumes, so this fixture must never change.
func TestRecordOfAnUndoInFormat1IsRead(t *testing.T) {
	root, slot := t.TempDir(), "pgdata.drydock/20260301-151502-P2W9TD"
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		slot + "/data/PG_VERSION": {Data: []byte("15\n")},
		slot + "/record.json":     {Data: []byte(`{"operation":"undo-43","whole":true,"undoes":"restore-42"}`)},
	}))
	u := undo{run: &run{volume: viewVolume(root, Place{Directory: "pgdata"})}}
	u.Undo = &UndoOptions{Operation: "restore-42"}
	requireError(t, u.chooseOld(), api.CauseRefused, "undo undo-43 has put the old data back already")
}

func TestPostgresDataDirectoryMustHaveRoomBesideIt(t *testing.T) {
	for _, directory := range []string{"", ".", "..", "/data", "a/../.."} {
		_, err := openVolume(t.TempDir(), Place{Directory: directory})
		requireError(t, err, api.CauseRefused, "must be a subdirectory")
	}
}
