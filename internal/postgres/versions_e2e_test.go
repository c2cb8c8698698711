//go:build e2e

package postgres

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// pgBackRest 2.55 and later check that the archive's highest timeline descends from the backup.
func TestPostgresNewerBackrestRestoresBesideAForeignTimeline(t *testing.T) {
	pgtest.UseNewerBackrest(t)
	w := worldOf(t, 18)
	first := w.Site.Backup("full")

	clone := world{Site: pgtest.At(t, pgtest.Dir(t), w.Repository)}
	clone.Programs = w.Programs
	o := w.options(first)
	o.Clone = true
	clone.restore(o)
	clone.Run("pgbackrest", "archive-push", filepath.Join(clone.Data(), "pg_wal", "00000002.history"))

	w.SQL("INSERT INTO orders VALUES (2)")
	second := w.Site.Backup("incr")
	w.SQL("INSERT INTO orders VALUES (3)", "ALTER SYSTEM SET work_mem = '5MB'")
	w.Archive()
	w.Stop()

	o = w.options("")
	o.Drill, o.VerifyRepository = true, true
	require.Contains(t, w.restore(o).Passed, "pgbackrest verify")
	require.Equal(t, second, w.restore(w.options("")).Backup)
	w.Start("archive_mode=off")
	require.Equal(t, "1,2,3", w.SQL(pgtest.Rows))
	require.Empty(t, w.SQL("SHOW restore_command"), "the executor's own paths were left in the configuration")
}

func TestPostgresRecoversPastSettingsThatWereRaisedAfterTheBackup(t *testing.T) {
	pgtest.UseNewerBackrest(t)
	for version := 14; version <= 18; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			w := worldOf(t, version)
			w.SQL("ALTER SYSTEM SET max_connections = 12", "ALTER SYSTEM SET max_locks_per_transaction = 10")
			w.Stop()
			w.Start()
			w.Site.Backup("full")

			raised := []string{
				"max_connections = 50", "max_worker_processes = 20", "max_wal_senders = 20", "max_prepared_transactions = 7",
				"max_locks_per_transaction = 400", "max_replication_slots = 400", "wal_level = logical", "track_commit_timestamp = on",
				"wal_log_hints = on",
			}
			if version >= 18 {
				raised = append(raised, "max_active_replication_origins = 400")
			}
			for _, setting := range raised {
				w.SQL("ALTER SYSTEM SET " + setting)
			}
			w.Stop()
			w.Start()
			w.SQL("INSERT INTO orders VALUES (2)",
				"SELECT pg_replication_origin_create('o' || i) FROM generate_series(1, 300) i",
				"SELECT pg_replication_origin_advance('o' || i, '0/1') FROM generate_series(1, 300) i",
				"BEGIN", "INSERT INTO orders VALUES (3)", "SELECT pg_advisory_xact_lock(i) FROM generate_series(1, 15000) i",
				"PREPARE TRANSACTION 'open'")
			w.Archive()
			w.Stop()

			report := w.restore(w.options(""))
			require.Contains(t, fmt.Sprint(report.Warnings), "max_prepared_transactions = 7")
			// The database must start although the backup's configuration files have the low values.
			w.Start("archive_mode=off")
			require.Equal(t, "300", w.SQL("SELECT count(*) FROM pg_replication_origin_status"))
			require.Equal(t, "1,2,3", w.SQL("COMMIT PREPARED 'open'", pgtest.Rows))
			require.Equal(t, []string{"7", "400"}, strings.Fields(w.SQL("SHOW max_prepared_transactions", "SHOW max_locks_per_transaction")))
		})
	}
}

func TestPostgresLeavesTheConfigurationAloneOnceARaisedSettingIsNoLongerNeeded(t *testing.T) {
	w := newWorld(t)
	w.Start("max_prepared_transactions=2")
	w.SQL("BEGIN", "INSERT INTO orders VALUES (5)", "PREPARE TRANSACTION 'brief'", "COMMIT PREPARED 'brief'")
	w.Archive()
	w.Stop()

	require.Empty(t, w.restore(w.options("")).Warnings)
	require.Equal(t, "1,2,3,4,5", w.rows(pgtest.Directory))
}
