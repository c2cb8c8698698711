//go:build e2e

package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// doomed describes an executor that is killed after a given number of the swap's steps.
type doomed struct {
	Volume  string
	Options Options
	Steps   int64
}

func TestMain(m *testing.M) {
	var d doomed
	if json.Unmarshal([]byte(os.Getenv("DOOMED")), &d) != nil {
		os.Exit(m.Run())
	}
	work := Restore
	if d.Options.Undo != nil {
		work = Undo
	}
	fmt.Println(work(context.Background(), d.Volume, d.Options, func(p api.Progress) {
		if p.Phase == PhaseSwap && p.Done == d.Steps {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}))
}

func (w world) killInTheSwap(o Options, steps int64) {
	w.T.Helper()
	input, err := json.Marshal(doomed{w.Volume, o, steps})
	require.NoError(w.T, err)
	self, err := os.Executable()
	require.NoError(w.T, err)
	executor := exec.Command(self)
	executor.Env = append(os.Environ(), "DOOMED="+string(input), "TMPDIR="+pgtest.Dir(w.T))
	out, err := executor.CombinedOutput()
	require.EqualError(w.T, err, "signal: killed", "%s", out)
}

func TestPostgresExecutorKilledInTheSwapLosesNeitherCopy(t *testing.T) {
	t.Parallel()
	const old, restored = "1,2,3,4", "1,2"
	for steps := range int64(5) {
		t.Run(fmt.Sprint("after step ", steps), func(t *testing.T) {
			w := newWorld(t)
			w.killInTheSwap(w.options(w.Time), steps)

			copies := w.copies()
			require.Len(t, copies, 1)
			got := []any{w.rows(pgtest.Directory), w.rows(copies[0].Path), copies[0].Leftover}
			if steps < 3 {
				require.Equal(t, []any{old, restored, true}, got)
			} else {
				require.Equal(t, []any{restored, old, false}, got)
			}
			if steps == 2 || steps == 3 {
				// The next restore removes an unfinished copy, but never old data.
				w.restore(w.options(w.Story.Backup))
				require.Len(t, w.copies(), int(steps)-1)
			}
		})
	}
}
