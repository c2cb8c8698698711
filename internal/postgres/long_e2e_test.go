//go:build e2e && faults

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

func TestPostgresRestoreReadsWhatVerifyAndInfoSay(t *testing.T) {
	w := newWorld(t)
	drill := w.options(w.Story.Backup)
	drill.Drill, drill.VerifyRepository = true, true
	require.Contains(t, w.restore(drill).Passed, "pgbackrest verify")

	w.Damage(w.Segment(w.Segments[3]))
	w.Run("pgbackrest", "verify")
	w.fails(drill, api.CauseFailed, "verify found damage")

	require.NoError(t, os.RemoveAll(filepath.Join(w.Repository, "backup")))
	w.Run("pgbackrest", "info")
	w.fails(drill, api.CauseRefused, "no usable backup of stanza db")
}

func TestPostgresCloneDoesNotPoisonItsSource(t *testing.T) {
	w := newWorld(t)
	clone := world{pgtest.At(t, pgtest.Dir(t), w.Repository), w.Story}
	o := w.options(w.Time)
	o.Clone = true
	require.Empty(t, clone.restore(o).Kept)
	clone.Start()
	require.Equal(t, "off", clone.SQL("SHOW archive_mode"))

	// The clone now archives into its source's stanza, as a clone that was made by hand would.
	clone.SQL("ALTER SYSTEM RESET archive_mode")
	clone.Stop()
	clone.Start()
	clone.SQL("INSERT INTO orders VALUES (666)")
	clone.Archive()
	clone.Run("pgbackrest", "archive-push", filepath.Join(clone.Data(), "pg_wal", "00000002.history"))
	clone.Stop()

	report := w.restore(w.options(""))
	require.Contains(t, fmt.Sprint(report.Warnings), "timeline 2 in the archive is not the database's")
	require.Equal(t, uint32(3), report.Reached.NewTimeline)
	require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
}

func TestPostgresRestoreFollowsAnEarlierRestore(t *testing.T) {
	w := newWorld(t)
	w.restore(w.options(w.Time))
	w.Start()
	w.SQL("INSERT INTO orders VALUES (5)")
	w.Archive()
	w.Stop()

	require.Equal(t, uint32(2), w.restore(w.options("")).Timeline)
	require.Equal(t, "1,2,5", w.rows(pgtest.Directory))

	first := w.options("")
	first.Timeline = 1
	w.restore(first)
	require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
}

func TestPostgresPatroniThatKubernetesDoesNotKnowIsRefused(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(w.Data(), patroniFile)
	w.HandToPatroni("{ttl: 40}")
	w.Start()
	o := w.options(w.Site.Backup("incr"))
	w.Stop()
	_, err := w.check(o)
	require.NoError(t, err)

	o.NoPatroniState = true
	_, err = w.check(o)
	requireError(t, err, api.CauseRefused, "pgdata/patroni.dynamic.json on PVC data", "etcd")

	// The backup of a database that has since left Patroni does not bring the file back.
	require.NoError(t, os.Remove(file))
	w.restore(o)
	require.NoFileExists(t, file)

	require.NoError(t, os.RemoveAll(w.Data()))
	_, err = Restore(t.Context(), w.Volume, o, quietly)
	requireError(t, err, api.CauseRefused, "patroni.dynamic.json in backup")
	require.NoDirExists(t, w.Data())
}

func TestPostgresRecoversAPreparedTransactionWithManyPredicateLocks(t *testing.T) {
	t.Parallel()
	w := worldOf(t, 15)
	w.SQL("INSERT INTO orders SELECT generate_series(2, 20000)", "ALTER SYSTEM SET max_connections = 12",
		"ALTER SYSTEM SET max_prepared_transactions = 1")
	w.Stop()
	w.Start()
	w.Site.Backup("full")
	w.Stop()
	w.Start("max_pred_locks_per_transaction=3000", "max_pred_locks_per_relation=100000", "max_pred_locks_per_page=1000",
		"enable_seqscan=off", "enable_indexonlyscan=off")
	w.SQL("BEGIN ISOLATION LEVEL SERIALIZABLE", "SELECT sum(id) FROM orders WHERE id > 0", "INSERT INTO orders VALUES (0)",
		"PREPARE TRANSACTION 'open'")
	w.Archive()
	w.Stop()

	w.restore(w.options(""))
	w.Start("archive_mode=off")
	require.Equal(t, "20001", w.SQL("COMMIT PREPARED 'open'", "SELECT count(*) FROM orders"))
}

func TestPostgresOverwriteFindsATimeBeyondAGapBeforeItRemovesAnything(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.Remove(w.Segment(w.Segments[3])))
	o := w.options(w.Time)
	o.Overwrite = true
	_, err := w.check(o)
	requireError(t, err, api.CauseFailed, "cannot be reached", w.Segments[3]+" is missing")
}
