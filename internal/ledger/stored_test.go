package ledger_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// storedFormat1 opens a dump of a released ledger, with one finished collection and one whose executor
// was running. Never change the dump: a new format gets one of its own.
func storedFormat1(t *testing.T, d database) {
	dump, err := os.ReadFile("testdata/format1.sql")
	require.NoError(t, err)
	require.NoError(t, d.exec(d.versionTable+string(dump)))
	l, ctx := d.ledger(t), t.Context()

	done, err := l.Get(ctx, "finished")
	require.NoError(t, err)
	result, err := api.As[api.RegistryGCReport](done.Result())
	require.NoError(t, err)
	require.Equal(t, api.OutcomeSucceeded, result.Outcome)
	require.EqualValues(t, 1, result.Report.Removed.Tags)
	require.NotNil(t, done.Termination.Receipt())
	expired, err := ledger.Items[api.ExpiredTag](l, "finished").Page(ctx, "")
	require.NoError(t, err)
	require.Equal(t, "old", expired.Items[0].Tag)

	running, err := l.Get(ctx, "running")
	require.NoError(t, err)
	require.Equal(t, ledger.Active, running.Phase)
	require.NotEmpty(t, running.PodUID)
	add(t, l, "next")
	_, err = l.Take(ctx, "next", snapshot, nil, []string{"target demo"})
	require.ErrorContains(t, err, "held by operation running")
	require.NoError(t, finish(ctx, l, "running"))
	next, err := l.Take(ctx, "next", snapshot, nil, []string{"target demo"})
	require.NoError(t, err)
	require.Greater(t, next.Epoch, running.Epoch+1)
}
