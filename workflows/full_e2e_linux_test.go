//go:build e2e

package workflows_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

func TestFullLedgerNeverKeepsAdmissionClosed(t *testing.T) {
	for step, want := range map[string]api.Outcome{
		"Submit": api.OutcomeRefused, "Grant": api.OutcomeRefused, "Await": api.OutcomeSucceeded, "Restore": api.OutcomeSucceeded,
	} {
		for _, reserve := range []bool{true, false} {
			t.Run(fmt.Sprintf("before %s/reserve %t", step, reserve), func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=20m"), "this test needs root")
				t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
				filler := filepath.Join(dir, "filler")
				r := &run{world: newWorldIn(t, dir), step: step, strike: func(r *run) error {
					if !reserve {
						assert.True(t, r.shared.Ledger.SpendReserve())
					}
					assert.ErrorIs(t, os.WriteFile(filler, make([]byte, 20<<20), 0o600), unix.ENOSPC)
					return nil
				}}
				// The volume gets its room back only once admission is being reopened.
				var reopenedWhileFull atomic.Bool
				r.pause.Store(new(func(method string) {
					if method == "Reopen" && os.Remove(filler) == nil {
						reopenedWhileFull.Store(true)
					}
				}))

				result := r.execute()

				require.True(t, reopenedWhileFull.Load())
				require.Equal(t, want, result.Outcome, result.String())
				r.judge()
			})
		}
	}
}
