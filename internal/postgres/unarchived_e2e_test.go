//go:build e2e && faults

package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// commitWhileArchivingFails adds rows 5, 6 and 7, each in its own segment, and crashes. It returns the segments' paths.
func (w world) commitWhileArchivingFails() (paths []string) {
	w.Start("archive_command=false")
	for row := 5; row <= 7; row++ {
		name := w.SQL("SELECT FROM pg_switch_wal()", fmt.Sprintf("INSERT INTO orders VALUES (%d)", row),
			"SELECT pg_walfile_name(pg_current_wal_lsn())")
		paths = append(paths, filepath.Join(w.Data(), "pg_wal", name))
	}
	w.Crash()
	return paths
}

func (w world) copyOfVolume() world {
	other := world{pgtest.At(w.T, pgtest.Dir(w.T), w.Repository), w.Story}
	require.NoError(w.T, exec.Command("cp", "--archive", w.Data(), other.Data()).Run())
	return other
}

const allRows = "1,2,3,4,5,6,7"

func TestPostgresUnarchivedWALIsReplayedAndThenArchived(t *testing.T) {
	w := newWorld(t)
	w.commitWhileArchivingFails()
	require.Equal(t, &api.PostgresUnarchived{Claim: "data", Segments: 4}, w.restore(w.options("")).Unarchived)
	w.Start()
	require.Equal(t, allRows, w.SQL(pgtest.Rows))
	w.Archive()
	w.Stop()

	require.NoError(t, os.RemoveAll(w.Data()))
	require.Contains(t, fmt.Sprint(w.restore(w.options("")).Warnings), "restored from the archive alone")
	require.Equal(t, allRows, w.rows(pgtest.Directory))
}

func TestPostgresUnarchivedTimelineIsFollowed(t *testing.T) {
	w := newWorld(t)
	w.restore(w.options(w.Time))
	w.commitWhileArchivingFails()
	require.Equal(t, uint32(2), w.restore(w.options("")).Timeline)
	require.Equal(t, "1,2,5,6,7", w.rows(pgtest.Directory))
}

func TestPostgresOldDataThatWasPutBackKeepsItsTimeline(t *testing.T) {
	w := newWorld(t)
	first := w.restore(w.options(w.Time))
	w.Start()
	w.Archive()
	w.Stop()
	require.NoError(t, exchange(w.Data(), filepath.Join(w.Volume, first.Kept[0].Path)))
	w.commitWhileArchivingFails()
	o := w.options("")
	o.Known = Known{SystemID: first.SystemID, Timeline: first.Reached.NewTimeline}
	w.restore(o)
	require.Equal(t, allRows, w.rows(pgtest.Directory))
}

func TestPostgresWALThatDoesNotContinueTheArchiveIsRefused(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(w world){
		"neither has segment": func(w world) { require.NoError(w.T, os.Remove(w.commitWhileArchivingFails()[0])) },
		"can be replayed only to": func(w world) {
			zero(w, w.commitWhileArchivingFails()[1])
		},
		"its WAL is gone": func(w world) { require.NoError(w.T, os.RemoveAll(filepath.Join(w.Data(), "pg_wal"))) },
		"differs": func(w world) {
			twin := w.copyOfVolume()
			twin.Start()
			twin.SQL("CREATE TABLE other ()")
			twin.Archive()
			twin.Stop()
			w.commitWhileArchivingFails()
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			spoil(w)
			w.fails(w.options(""), api.CauseRefused, want, "--to archive")
			require.Nil(t, w.restore(w.options("archive")).Unarchived)
			require.Equal(t, "1,2,3,4", w.rows(pgtest.Directory))
		})
	}
}

// zero damages the first record of a segment.
func zero(w world, path string) {
	content, err := os.ReadFile(path)
	require.NoError(w.T, err)
	clear(content[40:80])
	require.NoError(w.T, os.WriteFile(path, content, 0o600))
}

func TestPostgresRecordThatACrashCutOffIsNoReasonToRefuse(t *testing.T) {
	w := newWorld(t)
	w.Start("archive_command=false")
	name := w.SQL("INSERT INTO orders VALUES (5)", "SELECT pg_walfile_name(pg_logical_emit_message(true, '', repeat('x', 2500000)))")
	w.Crash()
	require.NoError(t, os.Remove(filepath.Join(w.Data(), "pg_wal", name)))
	w.restore(w.options(""))
	require.Equal(t, "1,2,3,4,5", w.rows(pgtest.Directory))
}

func TestPostgresUnarchivedWALComesFromTheMemberThatTookOver(t *testing.T) {
	w := newWorld(t)
	leader := w.copyOfVolume()
	for _, member := range []world{w, leader} {
		require.NoError(t, os.WriteFile(filepath.Join(member.Data(), "standby.signal"), nil, 0o644))
	}
	leader.Start("archive_command=false")
	leader.SQL("SELECT pg_promote()")
	leader.Stop()
	leader.commitWhileArchivingFails()

	o := w.options("")
	o.Standbys = []string{"second"}
	_, err := w.check(o)
	require.NoError(t, err)
	w.fails(o, api.CauseRefused, "second cannot be mounted beside it", "--to archive")

	o.Peers = []Peer{{Root: leader.Volume, Place: Place{Claim: "second", Directory: pgtest.Directory}}}
	require.Equal(t, "second", w.restore(o).Unarchived.Claim)
	require.Equal(t, allRows, w.rows(pgtest.Directory))
}

func TestPostgresUnarchivedWALOutlivesAnOverwriteThatFails(t *testing.T) {
	t.Parallel()
	volume := pgtest.Dir(t)
	require.NoError(t, unix.Mount("tmpfs", volume, "tmpfs", 0, "size=56m"), "this test needs root")
	t.Cleanup(func() { require.NoError(t, unix.Unmount(volume, unix.MNT_DETACH)) })
	w := worldOn(t, volume)
	path := w.commitWhileArchivingFails()[1]
	o := w.options("")
	o.Overwrite = true

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	zero(w, path)
	w.fails(o, api.CauseRefused, "is damaged", "--to archive")
	require.NoError(t, os.WriteFile(path, whole, 0o600))

	o.Server.Assertions = []Assertion{{Name: "never", SQL: "SELECT false"}}
	report, err := Restore(t.Context(), volume, o, quietly)
	require.ErrorContains(t, err, "assertion never")
	require.Equal(t, api.PostgresRemoved, report.Data)
	w.restore(w.options(""))
	require.Equal(t, allRows, w.rows(pgtest.Directory))
}
