//go:build e2e && faults

package postgres

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

func TestPostgresCloneLeavesItsSourcesReplicationSlotAlone(t *testing.T) {
	publisher := newWorld(t)
	publisher.Start("wal_level=logical")
	publisher.SQL("CREATE PUBLICATION shop FOR TABLE orders", "SELECT pg_create_logical_replication_slot('shop', 'pgoutput')")
	source := worldOn(t, pgtest.Dir(t))
	source.Start()
	source.SQL("CREATE SUBSCRIPTION shop CONNECTION 'host="+publisher.SQL("SHOW unix_socket_directories")+"' "+
		"PUBLICATION shop WITH (create_slot = false, copy_data = false)", "ALTER DATABASE template1 SET default_transaction_read_only = on")
	source.Archive()
	source.Stop()
	publisher.SQL("INSERT INTO orders VALUES (5)")

	clone := world{Site: pgtest.At(t, pgtest.Dir(t), source.Repository)}
	o := source.options("")
	o.Clone = true
	report := clone.restore(o)
	clone.Start()
	require.Equal(t, "f", clone.SQL("SELECT subenabled FROM pg_subscription"))
	require.Contains(t, fmt.Sprint(report.Warnings), "subscriptions (1) are disabled")
	clone.SQL("DROP SUBSCRIPTION shop")

	// A restore in place keeps the subscription, and the slot still has the row.
	source.restore(source.options(""))
	source.Start()
	source.Await(pgtest.Rows, "1,2,3,4,5")
}

func TestPostgresCloneLeavesItsSourcesPglogicalSlotAlone(t *testing.T) {
	const preload = "shared_preload_libraries=pglogical"
	node := func(w world, name string) (dsn string) {
		dsn = "dbname=postgres host=" + w.SQL("SHOW unix_socket_directories")
		w.SQL("CREATE EXTENSION pglogical", "SELECT pglogical.create_node('"+name+"', '"+dsn+"')")
		return dsn
	}
	publisher, source := newWorld(t), worldOn(t, pgtest.Dir(t))
	publisher.Start("wal_level=logical", preload, "output_plugin_libraries=pglogical_output")
	source.Start(preload)
	dsn := node(publisher, "publisher")
	node(source, "subscriber")
	source.SQL("SELECT pglogical.create_subscription('shop', '" + dsn + "', synchronize_data := false)")
	publisher.Await("SELECT count(*) FROM pg_replication_slots WHERE active", "1")
	source.Archive()
	source.Stop()

	clone := world{Site: pgtest.At(t, pgtest.Dir(t), source.Repository)}
	o := source.options("")
	o.Clone = true
	clone.restore(o)
	clone.Start(preload)

	require.Equal(t, "f", clone.SQL("SELECT sub_enabled FROM pglogical.subscription"))
	clone.SQL("SELECT pglogical.drop_subscription('shop')")
	require.Equal(t, "1", publisher.SQL("SELECT count(*) FROM pg_replication_slots"))
}

func TestPostgresRestoresAnySegmentSize(t *testing.T) {
	t.Parallel()
	// A backup that starts at a multiple of 4 GiB does not show the size.
	for name, next := range map[string]string{"anywhere": "000000010000000000000002", "at 4 GiB": "00000001000000000000003F"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world{Site: pgtest.At(t, pgtest.Dir(t), pgtest.Dir(t))}
			w.Settings = "min_wal_size = 128MB\narchive_mode = off\n"
			w.Init("--wal-segsize=64")
			w.Stop()
			w.Run("pg_resetwal", "--next-wal-file="+next, w.Data())
			w.Start("archive_mode=on")
			w.SQL("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
			w.Site.Backup("full")
			w.SQL("INSERT INTO orders VALUES (2)")
			w.Archive()
			w.Crash()

			require.NoError(t, os.RemoveAll(w.Data()))
			o := w.options("")
			o.VerifyRepository = true
			report := w.restore(o)
			require.Contains(t, report.Passed, "pgbackrest verify")
			require.Equal(t, "1,2", w.rows(pgtest.Directory))
		})
	}
}

func TestPostgresRestoresUnusualClusters(t *testing.T) {
	t.Parallel()
	for name, statements := range map[string][]string{
		"no role postgres": {
			"CREATE ROLE other SUPERUSER", "SET SESSION AUTHORIZATION other", `ALTER ROLE postgres RENAME TO "shop's owner"`,
		},
		"a closed template1": {"ALTER DATABASE template1 ALLOW_CONNECTIONS false"},
		"no template1":       {"ALTER DATABASE template1 IS_TEMPLATE false", "DROP DATABASE template1"},
		"settings of the role": {
			"CREATE ROLE reader", "ALTER ROLE postgres SET role = reader", "ALTER ROLE postgres SET idle_session_timeout = 1",
		},
		"a prepared transaction that locks a table": {
			`CREATE TABLE "Odd.""name*" (id int PRIMARY KEY)`, "BEGIN", `TRUNCATE orders, "Odd.""name*"`, "PREPARE TRANSACTION 'open'",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Start("max_prepared_transactions=1")
			w.SQL(statements...)
			w.Stop()
			o := w.options("")
			o.Server.Assertions = []Assertion{{Name: "super", SQL: "SELECT current_setting('is_superuser')::bool"}}
			require.Subset(t, w.restore(o).Passed, []string{"pg_amcheck", "assertion super", "checksums"})
		})
	}
}
