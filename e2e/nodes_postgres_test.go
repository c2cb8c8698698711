//go:build e2e && nodes

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

func TestPostgresWithPatroniOnThreeNodesIsRestoredAndBootstrapped(t *testing.T) {
	b := bed.New(t, bed.Options{Alone: true})
	t.Cleanup(func() { jobDeletePolicies(b) })
	site := pgtest.At(t, b.Machine("node-2").Claim("data-db-0"), b.Claim("backups"))
	w := &postgresWorld{Bed: b, Story: site.Seed(), site: site}
	for _, name := range []string{"db", "staging"} {
		w.patroni(name, 0, false)
		b.OnePerNode("statefulset/" + name)
	}
	b.Kubectl("scale", "statefulset/db", "--replicas", "1")
	w.start(w.target("db", "patroni: {scope: db}"), w.target("staging", append([]string{"replicas: 3", "patroni: {scope: staging}"}, postgresNoBackups...)...))
	w.awaitAnswer("db-0", "SELECT pg_is_in_recovery()", "f")
	b.Kubectl("scale", "statefulset/db", "--replicas", "3")
	w.requireThreeMembers("db", postgresOld)

	require.Len(t, w.restore(0, "db", "--to", w.Time).Report.Kept, 3)
	w.requireThreeMembers("db", postgresRestored)
	require.Len(t, w.shelved(), 1)
	w.Drydock("postgres", "discard", "db", "--yes").Expect(0, "data-db-0", "data-db-1", "data-db-2")
	require.Empty(t, w.shelved())

	// The clone's first PVC does not exist, and once it does, it has no volume until the executor is scheduled.
	require.NotContains(t, b.Kubectl("get", "persistentvolumeclaims", "--output", "name"), "staging")
	w.restore(0, "db", "--into", "staging", "--to", w.Backup)
	w.requireThreeMembers("staging", "1")
	w.answer("staging-0", "INSERT INTO orders VALUES (7)")
	w.awaitAnswer("staging-2", pgtest.Rows, "1,7")
	w.requireThreeMembers("db", postgresRestored)
	w.requireClear()
}

// requireThreeMembers checks that a leader and two streaming standbys, each on its own node, have exactly these rows.
func (w *postgresWorld) requireThreeMembers(name, rows string) {
	w.T.Helper()
	for i := range 3 {
		w.awaitRows(fmt.Sprintf("%s-%d", name, i), rows)
	}
	w.awaitAnswer(name+"-0", "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming' AND application_name LIKE '"+name+"-_'", "2")
	require.Len(w.T, bed.NodesOf(w.Pods("app="+name)), 3)
}
