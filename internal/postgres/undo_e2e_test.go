//go:build e2e && faults

package postgres

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// undoing turns a restore's options into those of operation id, which puts back what operation undone has set aside.
func undoing(o Options, id, undone string) Options {
	o.Operation, o.Undo = id, &UndoOptions{Operation: undone}
	return o
}

func (w world) undo(o Options) api.PostgresRestoreReport {
	w.T.Helper()
	report, err := Undo(w.T.Context(), w.Volume, o, quietly)
	require.NoError(w.T, err)
	require.Equal(w.T, api.PostgresRestored, report.Data)
	return report
}

func (w world) undoIsRefused(o Options, texts ...string) {
	w.T.Helper()
	before := w.copies()
	report, err := Undo(w.T.Context(), w.Volume, o, quietly)
	requireError(w.T, err, api.CauseRefused, texts...)
	require.Equal(w.T, api.PostgresUnchanged, report.Data)
	require.Equal(w.T, before, w.copies())
}

// commit starts the database, adds a row, waits until that is archived, and stops it again.
func (w world) commit(row int) {
	w.Start()
	w.SQL(fmt.Sprintf("INSERT INTO orders VALUES (%d)", row))
	w.Archive()
	w.Stop()
}

// rowsInTheBackups restores the repository on another volume, as pgBackRest does by itself, and returns the rows.
func (w world) rowsInTheBackups() string {
	site := pgtest.At(w.T, pgtest.Dir(w.T), w.Repository)
	site.Programs = w.Programs
	site.Run("pgbackrest", "restore", "--archive-mode=off")
	site.Start()
	defer site.Stop()
	site.Await("SELECT pg_is_in_recovery()", "f")
	return site.SQL(pgtest.Rows)
}

func TestPostgresUndoContinuesOnANewTimelineThatTheBackupsLeadTo(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(world){
		"the restored database has archived":  func(w world) { w.commit(9) },
		"the restored database never started": func(world) {},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			// The archive lacks these rows, and the checkpoint lets a recovery remove the WAL of the first.
			w.Start("archive_command=false")
			w.SQL("INSERT INTO orders VALUES (5)", "SELECT pg_switch_wal()", "CHECKPOINT", "SELECT pg_switch_wal()")
			w.SQL("INSERT INTO orders VALUES (6)")
			w.Crash()
			w.restore(w.options(w.Time))
			between(w)

			o := undoing(w.options(""), "undo", "test")
			checked, err := CheckUndo(t.Context(), w.Volume, o, quietly)
			require.NoError(t, err)
			require.Equal(t, w.Story.Backup, checked.Backup)
			report := w.undo(o)
			require.EqualValues(t, 3, report.Reached.NewTimeline)
			require.Equal(t, report.Kept, w.copies())
			require.Equal(t, "undo", report.Kept[0].Operation, "the restore's timer must not discard it")

			o.Known, o.Undo.Fork = Known{SystemID: report.SystemID, Timeline: 3}, report.Reached.LSN
			_, err = AwaitArchived(t.Context(), pgtest.Dir(t), o, quietly)
			requireError(t, err, api.CauseFailed, "timeline 3, which the archive does not have")
			w.commit(7)
			_, err = AwaitArchived(t.Context(), pgtest.Dir(t), o, quietly)
			require.NoError(t, err)
			require.Equal(t, "1,2,3,4,5,6,7", w.rowsInTheBackups())

			w.undoIsRefused(undoing(o, "again", "test"), "--operation undo")
			require.EqualValues(t, 4, w.undo(undoing(o, "redo", "undo")).Reached.NewTimeline)
			w.commit(8)
			require.Contains(t, []string{"1,2,8", "1,2,8,9"}, w.rowsInTheBackups())
		})
	}
}

func TestPostgresUndoKeepsUnloggedTablesSettingsAndSlots(t *testing.T) {
	pgtest.UseNewerBackrest(t)
	for _, version := range []int{15, 18} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			w := worldOf(t, version)
			label := w.Site.Backup("full")
			w.SQL("CREATE UNLOGGED TABLE places (at point)", "CREATE INDEX ON places USING gist (at)",
				"INSERT INTO places SELECT point(i, i) FROM generate_series(1, 5000) i",
				"ALTER SYSTEM SET work_mem = '7MB'", "SELECT pg_create_physical_replication_slot('standby')")
			w.Stop()
			counter := func() string { return unloggedCounter.FindString(w.Run("pg_controldata")) }
			before := counter()
			w.restore(w.options(label))

			w.undo(undoing(w.options(""), "undo", "test"))
			require.Equal(t, before, counter())
			w.Start()
			require.Equal(t, "5000|7MB|standby", w.SQL("SELECT count(*), current_setting('work_mem'), "+
				"(SELECT slot_name FROM pg_replication_slots) FROM places"))
			w.Crash()
			w.Start()
			require.Equal(t, "0", w.SQL("SELECT count(*) FROM places"), "a crash must still empty it")
		})
	}
}

var unloggedCounter = regexp.MustCompile(`Fake LSN counter.*`)

func TestPostgresUndoKilledInTheSwapLosesNeitherCopy(t *testing.T) {
	t.Parallel()
	for steps := range int64(5) {
		t.Run(fmt.Sprint("after step ", steps), func(t *testing.T) {
			w := newWorld(t)
			w.Start()
			w.SQL("INSERT INTO orders VALUES (5)")
			w.Crash()
			w.restore(w.options(w.Time))
			w.killInTheSwap(undoing(w.options(""), "killed", "test"), steps)

			// Whichever database is in place goes on, as it does once the operation is resolved.
			w.commit(9)
			again := undoing(w.options(""), "again", "test")
			if steps < 3 {
				require.Equal(t, "1,2,9", w.rows(w.undo(again).Kept[0].Path))
				require.Equal(t, "1,2,3,4,5", w.rows(pgtest.Directory))
				require.Len(t, w.copies(), 1)
				return
			}
			w.undoIsRefused(again, "undo killed has put the old data back already")
			for _, c := range w.copies() {
				require.Equal(t, c.Operation == "test", c.Leftover, "the restore's directory shares its files with the database")
			}
			again.Undo.Finish = true
			require.Empty(t, w.undo(again).Kept)
			require.Equal(t, "1,2,3,4,5,9", w.rows(pgtest.Directory))
			require.Len(t, w.copies(), 1)
			require.Equal(t, "1,2", w.rows(w.copies()[0].Path))
		})
	}
}

func TestPostgresUndoIsRefusedIfNoBackupLeadsToTheOldData(t *testing.T) {
	w := newWorld(t)
	w.restore(w.options(w.Time))
	w.Start()
	w.Site.Backup("full")
	w.Stop()
	w.Run("pgbackrest", "expire", "--repo1-retention-full=1")

	o := undoing(w.options(""), "undo", "test")
	w.undoIsRefused(undoing(o, "undo", "another"), "no member's volume")
	w.undoIsRefused(o, "the backups would not lead to it", "--without-backups")
	o.Undo.WithoutBackups = true
	report := w.undo(o)
	require.Empty(t, report.Backup)
	require.Contains(t, fmt.Sprint(report.Warnings), "take a full backup")
	require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
}

func TestPostgresUndoRefusesOldDataThatIsNotWhole(t *testing.T) {
	w := newWorld(t)
	old := filepath.Join(w.Volume, w.restore(w.options(w.Time)).Kept[0].Path)
	o := undoing(w.options(""), "undo", "test")
	tablespace := filepath.Join(old, "pg_tblspc", "16384")
	require.NoError(t, os.Symlink(t.TempDir(), tablespace))
	w.undoIsRefused(o, "it has tablespaces")
	require.NoError(t, errors.Join(os.Remove(tablespace), walLink{dir: filepath.Join(old, "pg_wal")}.clear()))
	w.undoIsRefused(o, "is gone")
}

func TestPostgresUndoPutsTheWALBackBehindItsLink(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]func(linked){
		"after a restore": func(w linked) { w.restore(w.options(w.Time)) },
		"after a restore that was killed in the swap": func(w linked) { w.killInTheSwap(w.options(w.Time), 3) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newLinked(t, ".")
			w.commitUnarchived()
			restore(w)
			report := w.undo(undoing(w.options(""), "undo", "test"))
			w.requireLinked("1,2,3,4,5")
			require.Equal(t, "1,2", w.rows(report.Kept[0].Path))
		})
	}
}

func TestPostgresUndoTakesTheLastPrimarysDataFromAnotherMember(t *testing.T) {
	w := newWorld(t)
	leader := world{Site: pgtest.At(t, pgtest.Dir(t), w.Repository)}
	require.NoError(t, exec.Command("cp", "--archive", w.Data(), leader.Data()).Run())
	require.NoError(t, os.WriteFile(filepath.Join(w.Data(), "standby.signal"), nil, 0o644))
	leader.commit(5)
	w.restore(w.options(w.Time))
	peer := Place{Claim: "peer", Directory: pgtest.Directory}
	_, err := EmptyStandby(leader.Volume, StandbyOptions{Operation: "test", Place: peer})
	require.NoError(t, err)

	o := undoing(w.options(""), "undo", "test")
	o.Standbys = []string{"peer"}
	w.undoIsRefused(o, "could lack the latest commits")
	o.Peers = []Peer{{Root: leader.Volume, Place: peer}}
	report := w.undo(o)
	require.Equal(t, "peer", report.Old.Claim)
	w.commit(6)
	require.Equal(t, "1,2,3,4,5,6", w.rowsInTheBackups())

	// The standby gives up its copy only for room, and only if the database in use has all of it.
	keeps := func(needed int64, putBack api.PostgresOldData) bool {
		emptying := StandbyOptions{Operation: "undo", Place: peer, NeededBytes: needed, PutBack: &putBack, Undoes: "test"}
		_, err := EmptyStandby(leader.Volume, emptying)
		require.NoError(t, err)
		return len(leader.copies()) > 0
	}
	require.True(t, keeps(0, *report.Old))
	require.True(t, keeps(math.MaxInt64, api.PostgresOldData{Timeline: 1}))
	require.False(t, keeps(math.MaxInt64, *report.Old))
}

func (w world) backups() api.PostgresBackupsReport {
	w.T.Helper()
	report, err := Backups(w.T.Context(), pgtest.Dir(w.T), w.options(""), quietly)
	require.NoError(w.T, err)
	return report
}

func TestPostgresBackupsListsExactlyTheTimesThatARestoreReaches(t *testing.T) {
	w := newWorld(t)
	report := w.backups()
	require.Equal(t, []string{w.Story.Backup, "full"}, []string{report.Backups[0].Label, report.Backups[0].Type})
	require.Len(t, report.Reachable, 1)
	times := report.Reachable[0]
	for at, reachable := range map[time.Time]bool{
		times.From.Add(-time.Microsecond): false, times.From: true, times.Until: true, times.Until.Add(time.Microsecond): false,
	} {
		_, err := w.check(w.options(stamp(at)))
		require.Equal(t, reachable, err == nil, "%s: %v", at, err)
	}
	w.restore(w.options(stamp(times.Until)))
	require.Equal(t, "1,2,3", w.rows(pgtest.Directory))

	w.commit(9)
	require.NoError(t, os.Remove(w.Segment(w.Segments[3])))
	report = w.backups()
	require.Len(t, report.Reachable, 2)
	for i, cut := range report.Reachable {
		require.EqualValues(t, i+1, cut.Timeline)
		require.Equal(t, w.Segments[3], cut.MissingWAL)
		require.True(t, cut.Until.Before(times.Until))
	}
}

func TestPostgresBackupsReadsEveryCompression(t *testing.T) {
	w := newWorld(t)
	for row, kind := range []string{"gz", "bz2", "zst", "none"} {
		w.Env = []string{"PGBACKREST_COMPRESS_TYPE=" + kind}
		w.Start()
		before := time.Now()
		w.SQL(fmt.Sprintf("INSERT INTO orders VALUES (%d)", 10+row))
		w.Stop()
		report := w.backups()
		require.Empty(t, report.Warnings, kind)
		require.True(t, report.Reachable[0].Until.After(before), kind)
	}
}
