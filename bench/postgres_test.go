//go:build e2e && bench

package bench

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// BenchmarkPostgresRestore restores a pgbench database of scale 20, with 20,000 transactions of WAL. It compares the
// executor with doing the same by hand: pgbackrest restore, recovery, and the same checks.
func BenchmarkPostgresRestore(b *testing.B) {
	source := pgtest.At(b, pgtest.Dir(b), pgtest.Dir(b))
	source.Init()
	source.Run("pgbench", "--initialize", "--scale=20", "--init-steps=dtGvp")
	source.Backup("full")
	source.Run("pgbench", "--transactions=20000")
	source.Archive()
	source.Stop()

	const rounds = 3
	var unproved, proved, ours time.Duration
	for b.Loop() {
		for range rounds {
			site := pgtest.At(b, pgtest.Dir(b), source.Repository)
			began := time.Now()
			site.Run("pgbackrest", "restore", "--archive-mode=off")
			site.Start("hot_standby=off", "fsync=on", "shared_buffers=128MB")
			unproved += time.Since(began)
			site.Run("pg_amcheck", "--all", "--install-missing")
			site.Stop()
			site.Run("pg_checksums", "--check")
			proved += time.Since(began)
			require.NoError(b, os.RemoveAll(site.Data()))

			began = time.Now()
			_, err := postgres.Restore(b.Context(), site.Volume, postgres.Options{
				Operation: "bench", Place: postgres.Place{Directory: pgtest.Directory},
				Repository: postgres.Repository{Stanza: pgtest.Stanza, Path: source.Repository},
			}, func(api.Progress) {})
			ours += time.Since(began)
			require.NoError(b, err)
			require.NoError(b, os.RemoveAll(site.Data()))
		}
	}
	b.ReportMetric(ours.Seconds()/float64(rounds*b.N), "s/restore")
	b.ReportMetric(float64(ours)/float64(unproved), "x-by-hand-unchecked")
	b.ReportMetric(float64(ours)/float64(proved), "x-by-hand-checked")
}
