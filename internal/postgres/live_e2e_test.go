//go:build e2e && faults

package postgres

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// drill restores to a scratch volume, as if the live database had been located too long ago to wait for its archiver.
func (w world) drill(live Position, maxAge time.Duration) (api.PostgresRestoreReport, error) {
	o := w.options("")
	o.Drill, o.Live, o.MaxDataAge = true, live, api.Duration(maxAge)
	o.Live.Seen = time.Time{}
	return Restore(w.T.Context(), pgtest.Dir(w.T), o, quietly)
}

func TestPostgresDrillPassesWhileOnlyTheOpenSegmentIsUnarchived(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.Archive()
	w.SQL("INSERT INTO orders VALUES (5)")
	report, err := w.drill(Locate(w.Volume, w.place()), time.Hour)
	require.NoError(t, err)
	require.Subset(t, report.Passed, []string{"leads to the live database", "data age"})
}

func TestPostgresDrillFailsIfTheArchiveDoesNotLeadToTheLiveDatabase(t *testing.T) {
	t.Parallel()
	switchWAL := func(w world, setting string) {
		w.Start(setting)
		w.SQL("INSERT INTO orders VALUES (5)", "SELECT pg_switch_wal()")
	}
	for name, c := range map[string]struct {
		arrange func(world) world
		want    string
	}{
		"archiving fails":  {func(w world) world { switchWAL(w, "archive_command=false"); return w }, "is complete, but not in the archive"},
		"archiving is off": {func(w world) world { switchWAL(w, "archive_mode=off"); w.SQL("CHECKPOINT"); return w }, "not in the archive"},
		"a new timeline":   {func(w world) world { w.restore(w.options(w.Time)); return w }, "on timeline 2"},
		"another database": {func(w world) world { return worldOf(w.T.(*testing.T), 15) }, "its system identifier is"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			_, err := w.drill(Locate(c.arrange(w).Volume, w.place()), 0)
			requireError(t, err, api.CauseFailed, "do not lead to the live database", c.want)
		})
	}
}

func TestPostgresDrillFailsOnDataOlderThanItsLimit(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.SQL("SELECT pg_sleep(2.5)")
	_, err := w.drill(Position{}, time.Second)
	requireError(t, err, api.CauseFailed, "drill.maxDataAge is 1s")
}
