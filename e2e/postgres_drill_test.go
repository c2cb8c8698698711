//go:build e2e && faults

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// standingHost starts a repository host that stands for the user's own, and creates the Secret with which pgBackRest
// connects to it.
func (w *postgresWorld) standingHost(secret string) (key string) {
	host := &postgres.Host{Name: bed.NodeIP, Port: bed.FreePort(w.T), Credentials: filepath.Join(w.Dir, "tls")}
	files, err := postgres.NewCredentials(host.Name)
	require.NoError(w.T, err)
	for name, content := range files {
		w.WriteFile("tls/"+name, string(content))
	}
	ctx, stop := context.WithCancel(w.Ctx)
	stopped := make(chan error)
	go func() {
		stopped <- postgres.Serve(ctx, bed.NodeIP, postgres.Repository{Host: host, Stanza: pgtest.Stanza, Path: w.site.Repository})
	}()
	w.T.Cleanup(func() {
		stop()
		assert.NoError(w.T, <-stopped)
	})
	config := w.WriteFile("pgbackrest.conf", fmt.Sprintf(`[global]
repo1-path=%s
repo1-host=%s
repo1-host-port=%d
repo1-host-type=tls
repo1-host-ca-file=/etc/pgbackrest/tls.crt
repo1-host-cert-file=/etc/pgbackrest/tls.crt
repo1-host-key-file=/etc/pgbackrest/tls.key
delta=y
archive-async=y
[db]
pg1-path=/data/pgdata
`, w.site.Repository, host.Name, host.Port))
	w.Kubectl("create", "secret", "generic", secret, "--from-file", config, "--from-file", host.Credentials)
	return string(files["tls.key"][30:80])
}

func TestPostgresDrillAndCloneLeaveTheSourceAlone(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	key := w.standingHost("pgbackrest")
	w.server("db", 1)
	w.server("staging", 0)
	w.Volume("data-staging-0")
	w.start(w.target("db", "repository: {secret: pgbackrest}"), w.target("staging", postgresNoBackups...))
	w.awaitRows("db-0", postgresOld)
	running := w.podUID("db-0")

	w.Drydock("schedule", "create", "nightly", "--cron", "0 3 1 1 *", "--workflow", "PostgresRestore", "--target", "db", "--request", `{"drill": true}`).Expect(0)
	var id string
	require.NoError(t, w.Temporal.ScheduleClient().GetHandle(w.Ctx, "drydock/nightly").Trigger(w.Ctx, client.ScheduleTriggerOptions{}))
	w.Eventually(func() error {
		schedules, err := w.Client.Schedules(w.Ctx)
		if err == nil && len(schedules) > 0 {
			id = schedules[0].LastID
		}
		return cmp.Or(err, holds(id != "", "the schedule has started a drill"))
	})
	drill, err := api.As[api.PostgresRestoreReport](w.AwaitEnd(id))
	require.NoError(t, err)
	require.Equal(t, api.OutcomeSucceeded, drill.Outcome, drill.String())
	require.Subset(t, drill.Report.Passed, []string{"pg_amcheck", "assertion orders", "checksums"})
	require.Positive(t, drill.Report.Took.Restore)
	require.Positive(t, drill.Report.Reached.Age)
	point, err := api.ParsePostgresPoint(w.Time)
	require.NoError(t, err)
	require.True(t, drill.Report.Reached.Time.After(point.Time))

	w.restore(0, "db", "--into", "staging", "--to", w.Time)
	w.awaitRows("staging-0", postgresRestored)
	require.Equal(t, "off", w.answer("staging-0", "SHOW archive_mode"))
	require.Equal(t, []api.PostgresPhase{"", api.PostgresBootstrapped}, []api.PostgresPhase{w.state("db").State, w.state("staging").State})

	require.Equal(t, running, w.podUID("db-0"))
	w.awaitRows("db-0", postgresOld)
	require.Empty(t, w.shelved())
	w.requireClear()
	w.Kubectl("get", "secret", "pgbackrest")
	w.NeverRevealed(key)
}
