//go:build e2e

package e2e

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/internal/webhook"
)

func TestPostgresRestoreToATimeKeepsTheOldDataUntilItIsDiscarded(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	w.Kubectl("label", "namespace", w.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w.server("db", 1)
	hook := &receiver{t: t, secret: "a-secret-of-some-length", up: true}
	server := httptest.NewServer(hook)
	defer server.Close()
	w.Setenv("HOOK_URL", server.URL)
	w.Setenv("HOOK_SECRET", hook.secret)
	w.Setenv("DRYDOCK_REQUESTER", "on-call")
	w.start(w.target("db"), "webhook: {url: {env: HOOK_URL}, secret: {env: HOOK_SECRET}}")
	w.awaitRows("db-0", postgresOld)
	w.Drydock("doctor").Expect(0)
	w.Drydock("postgres", "restore", "db", "--to", "2026-03-01 14:30").Expect(2, "ambiguous")

	proceed := w.hold()
	command := w.Start("drydock", "postgres", "restore", "db", "--to", w.Time, "--id", "undo", "--yes")
	w.awaitPhase("undo", postgres.PhaseVerify)
	require.Equal(t, api.PostgresBootstrapping, w.state("db").State)
	require.Empty(t, w.Pods("app=db"))
	proceed()
	command.Wait().Expect(0, "out of recovery, point reached, pg_amcheck, assertion orders, clean shutdown, checksums", "The old data is kept")

	w.awaitRows("db-0", postgresRestored)
	require.Equal(t, api.PostgresBootstrapped, w.state("db").State)
	require.Equal(t, postgresOld, w.shelvedRows())
	segment := w.answer("db-0", "INSERT INTO orders VALUES (5)", "SELECT pg_walfile_name(pg_switch_wal())")
	require.Equal(t, "00000002", segment[:8])
	w.Eventually(func() error { return holds(w.site.Segment(segment) != "", "the new timeline is archived") })

	w.Drydock("recover").Expect(0)
	hook.mu.Lock()
	events := slices.CompactFunc(slices.Clone(hook.stored), func(a, b webhook.Event) bool { return a.ID == b.ID })
	hook.mu.Unlock()
	require.Len(t, events, 1, "the parts of a restore send nothing")
	require.Equal(t, []string{"io.drydock.operation.succeeded", "db", "on-call"}, []string{events[0].Type, events[0].Subject, events[0].Data.Requester})
	require.Equal(t, "PostgresRestore undo on target db, requested by on-call, succeeded",
		w.Kubectl("get", "events", "--field-selector", "reason=OperationSucceeded,involvedObject.name=db", "--output", "jsonpath={.items[*].message}"))

	running := w.podUID("db-0")
	w.Drydock("postgres", "discard", "db", "--yes").Expect(0, "old data", "Removed")
	require.Empty(t, w.shelved())
	require.Equal(t, running, w.podUID("db-0"))
	w.awaitRows("db-0", "1,2,5")
	w.requireClear()
}
