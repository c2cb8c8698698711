//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestJobRunAsksFirstAndPassesParametersAsTheyAre(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.proceed()
	before := w.ReadyPods("app=app", 1)[0]

	w.Drydock("job", "run", "careful").Expect(3, "stop Deployment app (1 replica)", "pass --yes")
	w.Drydock("job", "run", "careful", "--yes", "--param", "STATUS=0; reboot").Expect(2, "must match [0-9]")
	w.Drydock("job", "run", "careful", "--yes", "--param", "PATH=/data").Expect(2, "it has NOTE, STATUS")
	w.cron("report", "0 0 1 1 *", "true")
	w.Drydock("job", "run", "careful", "--yes").Expect(3, "report would mount PVC data")
	w.Kubectl("delete", "cronjob", "report")
	require.Equal(t, before.UID, w.ReadyPods("app=app", 1)[0].UID, "a refusal stopped the workload")
	require.Zero(t, w.runs())

	const note = "$(SECRET) $$(SECRET) $$ $SECRET `id` \"é\"\na=b,c"
	result := bed.Result[api.JobRunReport](w.Drydock("job", "run", "careful", "--yes", "--param", "NOTE="+note, "-o", "json").Expect(0))
	require.Equal(t, note, result.Report.Output)
	require.Equal(t, []api.JobWorkload{{Kind: "Deployment", Name: "app", Replicas: new(int32(1))}}, result.Report.Workloads)
	require.Contains(t, w.log(), "stopped "+before.Name+"\nbegin\nend\n")
	require.Equal(t, 1, w.runs())
	w.requireBack()
}

func TestJobThatFailsLeavesTheWorkloadDown(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	w.proceed()
	w.Drydock("job", "run", "careful", "--yes", "--id", "broken", "--param", "STATUS=7").Expect(4, "exit status 7", "drydock resolve broken")
	w.requireDown("broken")
	require.NoError(t, w.admit("default"), "the policy reaches beyond its namespace")
	w.Drydock("job", "run", "safe", "--yes").Expect(3, "held by operation broken")

	w.KillWorkers()
	w.Drydock("recover", "--direct", "careful", "-n", w.Namespace).Expect(4, "exit status 7")
	w.requireDown("broken")
	w.Drydock("recover", "--direct", "careful", "-n", w.Namespace, "--assume-stopped", "the data is whole").Expect(0)
	w.writing()

	w.AddWorker()
	result := w.AwaitStatus("broken", func(s api.Status) bool { return s.Outcome != "" })
	require.Equal(t, api.OutcomeFailed, result.Outcome)
	require.Equal(t, "the data is whole", result.Resolution.Reason)
	require.Equal(t, 1, w.runs())
	w.requireBack()
}

func TestJobCompactsTheExampleDatabase(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	t.Cleanup(func() { jobDeletePolicies(b) })
	here := strings.NewReplacer("registry.example.com/sqlite:3", bed.Image(t, "sqlite", "/usr/bin/sqlite3"), "namespace: default", "namespace: "+b.Namespace)
	example := func(name string) string {
		text, err := os.ReadFile(filepath.Join(bed.Root(t), "examples", "sqlite-compaction", name))
		require.NoError(t, err)
		return here.Replace(string(text))
	}
	db := filepath.Join(b.Volume("events"), "events.db")
	sql := func(statement string) string {
		return strings.TrimSpace(b.Start("sqlite3", "-cmd", ".timeout 60000", db, statement).Wait().Expect(0).Stdout)
	}
	size := func() int64 {
		info, err := os.Stat(db)
		require.NoError(t, err)
		return info.Size()
	}
	sql(`CREATE TABLE events (at INTEGER NOT NULL, body BLOB);
		INSERT INTO events SELECT unixepoch() - 10 * 86400, randomblob(1000) FROM generate_series(1, 5000);
		INSERT INTO events SELECT unixepoch() - 5 * 86400, 'recent' FROM generate_series(1, 100)`)
	require.NoError(t, os.Chown(db, 1000, 1000))
	b.Apply(example("app.yaml"))
	b.StartWorker(example("worker.yaml"), "job")
	b.ReadyPods("app=events", 1)
	before := size()

	b.Drydock("job", "run", "compact-events", "--param", "KEEP_DAYS=7", "--yes").Expect(0, "Removed 5000 events", "Put back Deployment events: 1 replica")
	require.Less(t, size(), before/4)
	require.Equal(t, "ok\n100", sql(`PRAGMA integrity_check; SELECT count(*) FROM events WHERE body = 'recent'`))
	count := sql(`SELECT count(*) FROM events`)
	b.Eventually(func() error {
		return jobUnless(sql(`SELECT count(*) FROM events`) != count, "the service does not write")
	})
	b.NothingLeft()
}
