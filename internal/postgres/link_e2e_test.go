//go:build e2e

package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// linked is a world whose pg_wal is a link to a directory of another volume.
type linked struct {
	world
	// volume is the path at which the executor sees the WAL volume, and mount is the path at which the running database
	// sees it.
	volume, mount, target string
}

func newLinked(t *testing.T, directory string) linked {
	w := linked{world: newWorld(t), volume: pgtest.Dir(t), mount: filepath.Join(pgtest.Dir(t), "wal")}
	w.target = filepath.Join(w.mount, directory)
	if directory == "." {
		require.NoError(t, os.Remove(w.volume))
	}
	require.NoError(t, os.Rename(w.link(), filepath.Join(w.volume, directory)))
	require.NoError(t, os.Mkdir(filepath.Join(w.volume, "lost+found"), 0o700))
	require.NoError(t, os.Symlink(w.target, w.link()))
	return w
}

func (w linked) link() string { return filepath.Join(w.Data(), "pg_wal") }

// mounted calls a function while the WAL volume is at the database's path. The executor never sees it there.
func (w linked) mounted(do func()) {
	require.NoError(w.T, os.Symlink(w.volume, w.mount))
	do()
	require.NoError(w.T, os.Remove(w.mount))
}

func (w linked) container() Container {
	return Container{DataDirectory: w.Data(), Mounts: []Mount{{Path: w.Volume, Dir: w.Volume}, {Path: w.mount, Dir: w.volume}}}
}

func (w linked) options(to string) Options {
	o := w.world.options(to)
	o.Container = w.container()
	return o
}

// commitUnarchived adds row 5 in a segment that the archive never gets.
func (w linked) commitUnarchived() {
	w.mounted(func() {
		w.Start("archive_command=false")
		w.SQL("INSERT INTO orders VALUES (5)")
		w.Crash()
	})
}

func (w linked) requireLinked(rows string) {
	w.T.Helper()
	target, err := os.Readlink(w.link())
	require.NoError(w.T, err)
	require.Equal(w.T, w.target, target)
	w.mounted(func() { require.Equal(w.T, rows, w.rows(pgtest.Directory)) })
	require.DirExists(w.T, filepath.Join(w.volume, "lost+found"))
}

func TestPostgresLinkedWALIsRestoredBehindItsLink(t *testing.T) {
	t.Parallel()
	for name, directory := range map[string]string{"a directory": "pg_wal", "the root of the volume": "."} {
		t.Run(name, func(t *testing.T) {
			w := newLinked(t, directory)
			w.commitUnarchived()
			report := w.restore(w.options(""))
			require.Empty(t, report.Warnings)
			w.requireLinked("1,2,3,4,5")
			require.Equal(t, "1,2,3,4,5", w.rows(report.Kept[0].Path), "the old data needs its WAL")
		})
	}
}

func TestPostgresLinkedWALOutlivesALostDataDirectory(t *testing.T) {
	w := newLinked(t, "pg_wal")
	w.mounted(func() {
		w.Start()
		w.Site.Backup("incr")
		w.Stop()
	})
	w.commitUnarchived()
	before, err := os.ReadDir(filepath.Join(w.volume, "pg_wal"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(w.Data()))

	report := w.restore(w.options(""))
	w.requireLinked("1,2,3,4,5")
	kept, err := os.ReadDir(filepath.Join(w.Volume, report.Kept[0].Path, "pg_wal"))
	require.NoError(t, err)
	require.Len(t, kept, len(before))
}

func TestPostgresLinkedWALThatCannotBeReachedIsLeftOutOnlyOnRequest(t *testing.T) {
	w := newLinked(t, "pg_wal")
	w.commitUnarchived()
	w.fails(w.world.options(""), api.CauseRefused, "cannot be read", "--to archive")
	report := w.restore(w.world.options("archive"))
	require.Contains(t, fmt.Sprint(report.Warnings), "restored inside the data directory")
	require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
	w.mounted(func() { require.Equal(t, "1,2,3,4,5", w.rows(report.Kept[0].Path)) })
}

// pg_basebackup refuses a --waldir that is not empty.
func TestPostgresLinkedWALOfAStandbyIsSetAsideWithItsData(t *testing.T) {
	w := newLinked(t, "pg_wal")
	w.commitUnarchived()
	place := w.place()
	place.Container = w.container()
	report, err := EmptyStandby(w.Volume, StandbyOptions{Operation: "test", Place: place})
	require.NoError(t, err)
	require.True(t, empty(filepath.Join(w.volume, "pg_wal")))
	require.Equal(t, "1,2,3,4,5", w.rows(report.Kept[0].Path))
}
