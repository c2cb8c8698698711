//go:build e2e

package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// world is a stopped database with the rows of pgtest.Story, and its pgBackRest repository.
type world struct {
	*pgtest.Site
	*pgtest.Story
}

func newWorld(t *testing.T) world {
	t.Parallel()
	return worldOn(t, pgtest.Dir(t))
}

func worldOn(t *testing.T, volume string) world {
	site := pgtest.At(t, volume, pgtest.Dir(t))
	return world{site, site.Seed()}
}

// worldOf returns a running database of the given major version, with row 1 and no backup yet.
func worldOf(t *testing.T, version int, initdb ...string) world {
	site := pgtest.At(t, pgtest.Dir(t), pgtest.Dir(t))
	site.Programs = pgtest.ProgramsOf(version)
	site.Init(append(initdb, "--wal-segsize=1")...)
	site.SQL("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
	return world{Site: site}
}

func (w world) options(to string) Options {
	return Options{
		Operation: "test", Place: w.place(), To: to, Repository: Repository{Stanza: pgtest.Stanza, Path: w.Repository},
		Server: Server{Programs: w.Programs},
	}
}

func (w world) place() Place { return Place{Claim: "data", Directory: pgtest.Directory} }

func quietly(api.Progress) {}

func (w world) restore(o Options) api.PostgresRestoreReport {
	w.T.Helper()
	report, err := Restore(w.T.Context(), w.Volume, o, quietly)
	require.NoError(w.T, err)
	return report
}

// fails runs a restore that must fail, and checks that the data directory is still the same one and that no copy is
// left beside it.
func (w world) fails(o Options, cause api.Cause, texts ...string) {
	w.T.Helper()
	before, err := os.Stat(w.Data())
	require.NoError(w.T, err)
	report, err := Restore(w.T.Context(), w.Volume, o, quietly)
	requireError(w.T, err, cause, texts...)
	require.Equal(w.T, api.PostgresUnchanged, report.Data)
	after, err := os.Stat(w.Data())
	require.NoError(w.T, err)
	require.True(w.T, os.SameFile(before, after))
	require.FileExists(w.T, filepath.Join(w.Data(), "global", "pg_control"))
	require.NoDirExists(w.T, w.Data()+".drydock")
}

func (w world) check(o Options) (api.PostgresRestoreReport, error) {
	return Check(w.T.Context(), w.Volume, o, quietly)
}

// rows starts a server on a data directory of the volume, and returns its rows.
func (w world) rows(directory string) string {
	w.T.Helper()
	site := pgtest.At(w.T, w.Volume, w.Repository)
	site.Programs = w.Programs
	site.Env = []string{"PGDATA=" + filepath.Join(w.Volume, directory)}
	site.Start("archive_mode=off")
	defer site.Stop()
	require.Equal(w.T, "f", site.SQL("SELECT pg_is_in_recovery()"))
	return site.SQL(pgtest.Rows)
}

func (w world) copies() []api.PostgresCopy {
	w.T.Helper()
	report, err := Discard(w.T.Context(), w.Volume, DiscardOptions{Place: w.place(), DryRun: true})
	require.NoError(w.T, err)
	return report.Copies
}
