//go:build e2e

package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

func TestPostgresRestoreWithoutRoomRefusesUnlessItMayOverwrite(t *testing.T) {
	t.Parallel()
	volume := pgtest.Dir(t)
	require.NoError(t, unix.Mount("tmpfs", volume, "tmpfs", 0, "size=48m"), "this test needs root")
	t.Cleanup(func() { require.NoError(t, unix.Unmount(volume, unix.MNT_DETACH)) })
	w := worldOn(t, volume)
	o := w.options(w.Time)
	w.fails(o, api.CauseRefused, "--overwrite")

	// The old data is removed only if the backup passes "pgbackrest verify".
	o.Overwrite = true
	mend := w.DamageBackup(w.Story.Backup)
	w.fails(o, api.CauseFailed, "verify found damage")
	mend()

	// The old data is also kept if pgBackRest or PostgreSQL would reject the restore.
	rejected := o
	rejected.Server.Parameters = map[string]string{"shared_bufers": "1GB"}
	w.fails(rejected, api.CauseRefused, "shared_bufers")
	rejected = o
	rejected.Repository.ConfigDir = pgtest.Dir(t)
	require.NoError(t, os.WriteFile(filepath.Join(rejected.Repository.ConfigDir, "pgbackrest.conf"),
		[]byte("[global:restore]\narchive-mode=never\n"), 0o644))
	w.fails(rejected, api.CauseFailed, "does not accept a restore", "archive-mode")

	o.Server.Assertions = []Assertion{{Name: "never", SQL: "SELECT false"}}
	report, err := Restore(t.Context(), volume, o, quietly)
	require.Error(t, err)
	require.Equal(t, api.PostgresRemoved, report.Data)
	require.Error(t, w.Command("initdb").Run(), "an image would serve an empty database")

	o.Server.Assertions = nil
	w.restore(o)
	require.Equal(t, "1,2", w.rows(pgtest.Directory))
	_, err = os.Stat(filepath.Join(w.Data(), "OVERWRITTEN"))
	require.ErrorIs(t, err, os.ErrNotExist)
}
