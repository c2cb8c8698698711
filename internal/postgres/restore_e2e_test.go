//go:build e2e

package postgres

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

func TestPostgresRestoreIsPromotedAtItsPoint(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]string{"time": "1,2", "LSN": "1,2", "backup": "1", "latest": "1,2,3,4"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			o := w.options(map[string]string{"time": w.Time, "LSN": w.LSN, "backup": w.Story.Backup}[name])
			o.Server.Assertions = []Assertion{{Name: "promoted", SQL: "SELECT NOT pg_is_in_recovery()"}}
			report := w.restore(o)
			require.Equal(t, []string{
				"out of recovery", "point reached", "pg_amcheck", "assertion promoted", "clean shutdown", "checksums",
			}, report.Passed)
			require.Equal(t, uint32(2), report.Reached.NewTimeline)
			require.Empty(t, report.Warnings)
			require.Equal(t, rows, w.rows(pgtest.Directory))
			require.Equal(t, "1,2,3,4", w.rows(report.Kept[0].Path))
		})
	}
}

func TestPostgresRestoreNamesTheTimesThatCanBeReached(t *testing.T) {
	w := newWorld(t)
	_, err := w.check(w.options("2001-01-01T00:00:00Z"))
	requireError(t, err, api.CauseBadInput, "the earliest time that can be reached is 20", w.Story.Backup)

	late := w.options("2999-01-01T00:00:00Z")
	_, err = w.check(late)
	requireError(t, err, api.CauseFailed, "the latest time that can be reached is that of the last commit, 20")

	// Without a data directory the check cannot fetch WAL, so recovery itself must find that the time is out of reach.
	require.NoError(t, os.RemoveAll(w.Data()))
	_, again := Restore(t.Context(), w.Volume, late, quietly)
	require.EqualError(t, again, err.Error())
	require.NoDirExists(t, w.Data())
}

func TestPostgresRestoreFailsOnAMissingSegment(t *testing.T) {
	w := newWorld(t)
	// The segment is removed after the plan was made, so that only the LSN at which recovery ended can reveal the gap.
	report, err := Restore(t.Context(), w.Volume, w.options(""), func(p api.Progress) {
		path := w.Segment(w.Segments[3])
		if p.Phase == PhaseRecover && path != "" {
			require.NoError(t, os.Remove(path))
		}
	})
	requireError(t, err, api.CauseFailed, "recovery ended early")
	require.Equal(t, api.PostgresUnchanged, report.Data)

	_, err = w.check(w.options(""))
	requireError(t, err, api.CauseFailed, w.Segments[3]+" is missing")
	require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
}

func TestPostgresRestoreOfADamagedBackupChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.DamageBackup(w.Story.Backup)
	w.fails(w.options(""), "", "restoring backup "+w.Story.Backup, "ERROR")
}

func TestPostgresCheckFindsParametersThatTheServerRejects(t *testing.T) {
	w := newWorld(t)
	o := w.options("")
	o.Server.Parameters = map[string]string{"work_mem": "8MB", "pg_stat_statements.max": "1000"}
	_, err := w.check(o)
	require.NoError(t, err)

	o.Server.Parameters["work_mem"] = "lots"
	_, err = w.check(o)
	requireError(t, err, api.CauseRefused, "work_mem")
}

func TestPostgresServesOnlyWithAReadyServerOnTheRestoredDirectory(t *testing.T) {
	w := newWorld(t)
	o := ServingOptions{Place: w.place(), SystemID: w.restore(w.options(w.Time)).SystemID}
	requireError(t, AwaitServing(t.Context(), w.Volume, o), api.CauseFailed, "pgdata on PVC data has no server running on it")

	w.Start("archive_mode=off")
	o.Wait = api.Duration(time.Minute)
	require.NoError(t, AwaitServing(t.Context(), w.Volume, o))

	o.Wait, o.SystemID = 0, "42"
	requireError(t, AwaitServing(t.Context(), w.Volume, o), api.CauseFailed, "another database than the restored one")
}

func TestPostgresRestoreFailsOnAFalseAssertion(t *testing.T) {
	w := newWorld(t)
	o := w.options(w.Time)
	o.Server.Assertions = []Assertion{{Name: "recent", SQL: "SELECT max(id) = 4 FROM orders"}}
	w.fails(o, api.CauseFailed, "failed assertion recent: its query gave false")
}

// The backups themselves are intact, but the database was already damaged when they were taken.
func TestPostgresRestoreFindsDamageThatWasBackedUp(t *testing.T) {
	t.Parallel()
	for check, damage := range map[string]func(world){
		"pg_amcheck": func(w world) {
			w.SQL("UPDATE pg_index SET indoption = '1' WHERE indexrelid = 'orders_pkey'::regclass")
		},
		"checksums": func(w world) {
			// pg_amcheck does not read a hash index.
			path := w.SQL("CREATE INDEX hashed ON orders USING hash (id)", "CHECKPOINT", "SELECT pg_relation_filepath('hashed')")
			w.Damage(filepath.Join(w.Data(), path))
		},
	} {
		t.Run(check, func(t *testing.T) {
			w := newWorld(t)
			w.Start()
			damage(w)
			label := w.Site.Backup("incr")
			w.Stop()
			w.fails(w.options(label), api.CauseFailed, "the restored database failed "+check)
		})
	}
}

func TestPostgresRestoreMindsNeitherSettingsNorModesNorLostAndFound(t *testing.T) {
	w := newWorld(t)
	w.Start("max_connections=300")
	w.SQL("INSERT INTO orders VALUES (5)")
	w.Archive()
	w.Stop()
	require.NoError(t, os.Mkdir(filepath.Join(w.Volume, "lost+found"), 0o700))
	// These are the permissions that fsGroup gives a volume.
	for _, dir := range []string{w.Volume, w.Data()} {
		require.NoError(t, os.Chmod(dir, 0o775|os.ModeSetgid))
	}
	o := w.options("")
	o.Server.Parameters = map[string]string{"max_connections": "20"}
	w.restore(o)
	require.Equal(t, "1,2,3,4,5", w.rows(pgtest.Directory))
	require.DirExists(t, filepath.Join(w.Volume, "lost+found"))
}

func TestPostgresRestoreTakesADatabasesNameAsText(t *testing.T) {
	w := newWorld(t)
	const name = `dbname=it's \ "é"`
	w.Start()
	w.SQL(`CREATE DATABASE "` + strings.ReplaceAll(name, `"`, `""`) + `" STRATEGY file_copy`)
	w.Archive()
	w.Stop()
	o := w.options("")
	o.Server.Assertions = []Assertion{
		{Name: "as it was", Database: name, SQL: "SELECT current_database() <> 'postgres' AND to_regproc('verify_heapam') IS NULL"},
	}
	w.restore(o)
}

func TestPostgresRestoreInPlaceKeepsCommitsThatAreNotArchived(t *testing.T) {
	w := newWorld(t)
	w.Start("archive_command=false")
	w.SQL("INSERT INTO orders VALUES (5)")
	report, err := w.check(w.options(""))
	require.NoError(t, err)
	require.Equal(t, &api.PostgresUnarchived{Claim: "data", Segments: 1}, report.Unarchived)

	w.Crash()
	require.Empty(t, w.restore(w.options("")).Warnings)
	require.Equal(t, "1,2,3,4,5", w.rows(pgtest.Directory))
}

func TestPostgresRestoreRefusesATablespace(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.SQL("CREATE TABLESPACE elsewhere LOCATION '" + pgtest.Dir(t) + "'")
	w.Site.Backup("incr")
	w.Stop()
	w.fails(w.options(""), api.CauseRefused, `the tablespace "elsewhere"`)
}

func TestPostgresRestoreThatIsStoppedRemovesItsCopy(t *testing.T) {
	w := newWorld(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	report, err := Restore(ctx, w.Volume, w.options(w.Time), func(p api.Progress) {
		if p.Phase == PhaseVerify {
			stop()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, api.PostgresUnchanged, report.Data)
	require.Empty(t, w.copies())
}

func TestPostgresPatroniWithNoDynamicConfigurationIsRefused(t *testing.T) {
	w := newWorld(t)
	w.HandToPatroni("{}")
	require.NoFileExists(t, filepath.Join(w.Data(), patroniFile))
	o := w.options("")
	o.NoPatroniState = true

	_, err := w.check(o)
	requireError(t, err, api.CauseRefused, "pgdata/postmaster.opts on PVC data", "etcd")

	// Once the server has been started without Patroni, the restore is accepted.
	w.Start()
	w.Stop()
	_, err = w.check(o)
	require.NoError(t, err)
}
