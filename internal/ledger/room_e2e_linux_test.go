//go:build e2e

package ledger_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// smallVolume returns the path of a ledger on a volume of 20 MiB.
func smallVolume(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=20m"), "this test needs root")
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return filepath.Join(dir, "ledger.db")
}

func TestLedgerOpensOnAFullVolume(t *testing.T) {
	path := smallVolume(t)
	l, err := ledger.OpenSQLite(t.Context(), path)
	require.NoError(t, err)
	add(t, l, "running")
	require.NoError(t, l.Close())
	require.ErrorIs(t, os.WriteFile(path+".filler", make([]byte, 20<<20), 0o600), unix.ENOSPC)

	l, err = ledger.OpenSQLite(t.Context(), path)

	require.NoError(t, err)
	defer l.Close()
	require.NoError(t, finish(t.Context(), l, "running"))
	require.ErrorContains(t, l.CheckRoom(t.Context()), "the ledger is nearly full")
	require.NoError(t, os.Remove(path+".filler"))
	require.NoError(t, l.CheckRoom(t.Context()))
	require.True(t, l.SpendReserve(), "the reserve is back")
}

func TestListThatDoesNotFitKeepsNeitherTheProofOutNorPassesForEmpty(t *testing.T) {
	ctx := t.Context()
	l, err := ledger.OpenSQLite(ctx, smallVolume(t))
	require.NoError(t, err)
	defer l.Close()
	_, err = l.Add(ctx, ledger.Operation{ID: "plan", Request: json.RawMessage(`{"dryRun":true}`)})
	require.NoError(t, err)
	items := slices.Repeat([]json.RawMessage{[]byte(`"` + strings.Repeat("x", 1<<14) + `"`)}, 1000)

	op, err := l.SetTermination(ctx, "plan", &executor.Termination{Ran: true}, []byte("{}"), items)

	require.NoError(t, err)
	require.Contains(t, op.Termination.LogLost, "no room")
	_, err = ledger.Items[string](l, "plan").Page(ctx, "")
	require.ErrorContains(t, err, "is gone")
}
