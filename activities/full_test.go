package activities

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

func TestFullLedgerDoesNotReopenAdmissionWhileWorkFollowsTheExecutor(t *testing.T) {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	l.SpendReserve()
	before := catalog
	t.Cleanup(func() { catalog = before })
	catalog = []Entry{{Workflow: "Done"}, {Workflow: "Unfinished", WorkFollows: true}}

	for _, entry := range catalog {
		row, err := l.Add(t.Context(), ledger.Operation{ID: entry.Workflow, Workflow: entry.Workflow, Source: []byte("{}")})
		require.NoError(t, err)
		row.Phase = ledger.Active
		client := fake.NewClientset()
		a := &Activities{Env: Env{Ledger: l, Cluster: &kube.Cluster{Interface: client}}}

		err = a.reopenIfProofIsUnstored(t.Context(), &job{Operation: &Operation{Operation: row}}, syscall.ENOSPC)

		require.ErrorIs(t, err, syscall.ENOSPC)
		require.Equal(t, entry.WorkFollows, len(client.Actions()) == 0, entry.Workflow)
	}
}
