//go:build e2e && faults

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
	"github.com/drydock-ops/drydock/kube"
)

func TestPostgresOldDataGoesAtItsTime(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	w.Drydock("postgres", "restore", "db").Expect(3, "The restore can go ahead", "pass --yes")

	first := w.restore(0, "db", "--id", "first", "--to", w.Time, "--keep-old", "30d")
	require.False(t, first.Report.Kept[0].Until.IsZero())
	w.Start("temporal", "workflow", "signal", "--workflow-id", "first.expire", "--name", "cancel").Wait().Expect(0)
	require.NoError(t, w.Temporal.GetWorkflow(w.Ctx, "first.expire", "").Get(w.Ctx, nil))
	w.awaitRows("db-0", postgresRestored)

	w.restore(0, "db", "--id", "second", "--to", w.Backup, "--keep-old", "1s")
	require.NoError(t, w.Temporal.GetWorkflow(w.Ctx, "second.expire", "").Get(w.Ctx, nil))
	require.Equal(t, postgresOld, w.shelvedRows(), "only the second restore's goes")
	w.awaitRows("db-0", "1")
	w.requireClear()
}

func TestPostgresRestoreStopsListedWritersAndRefusesOthers(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	w.server("db", 1)
	w.Apply(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}],
  containers: [{name: main, image: never-run, volumeMounts: [{name: data, mountPath: /data}]}]}}}}}}`)
	w.start(w.target("db", "workloads: [{kind: CronJob, name: backup}]"), w.target("forgetful", "statefulSet: db"))
	w.awaitRows("db-0", postgresOld)
	w.Drydock("postgres", "restore", "forgetful", "--dry-run").Expect(3, "backup would mount PVC data-db-0")
	suspended := func() string { return w.Kubectl("get", "cronjob/backup", "--output", "jsonpath={.spec.suspend}") }

	proceed := w.hold()
	id := w.Begin(w.request())
	w.awaitPhase(id, postgres.PhaseVerify)
	require.Equal(t, "true", suspended())
	for _, command := range []string{"restore", "discard"} {
		w.Drydock("postgres", command, "db", "--dry-run").Expect(3, "held by operation "+id)
		w.Drydock("postgres", command, "db", "--yes").Expect(3, "held by operation "+id)
	}
	proceed()
	require.NoError(t, w.AwaitEnd(id).Err())
	require.Equal(t, "false", suspended())
	w.awaitRows("db-0", postgresRestored)
	w.requireClear()
}

func TestPostgresRepositoryHostGoesHoweverTheOperationEnds(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	w.Volume("scratch", func(volume *corev1.PersistentVolume) {
		volume.Spec.ClaimRef, volume.Spec.StorageClassName = nil, w.Namespace
	})
	w.server("db", 1)
	w.start(w.target("db", "repository: {claim: backups, temporaryHost: true}", "drill: {size: 1Gi, storageClass: "+w.Namespace+"}"))
	w.awaitRows("db-0", postgresOld)
	w.Drydock("postgres", "restore", "db", "--drill").Expect(0, "The drill passed", "to restore", " old)")
	w.requireClear()

	mend := w.site.DamageBackup(w.Backup)
	require.Contains(t, w.restore(1, "db").Message, "restoring backup")
	w.awaitRows("db-0", postgresOld)
	w.requireClear()
	mend()

	stranger := kube.Name("clash") + "-repo"
	w.Kubectl("create", "service", "clusterip", stranger, "--tcp", "80")
	require.Contains(t, w.restore(3, "db", "--id", "clash").Message, "was there already")
	w.awaitRows("db-0", postgresOld)
	w.requireClear()
	w.Kubectl("get", "service", stranger)
}

func TestPostgresPatroniWithEndpointsIsRestoredAfterAFailureAndASwitchover(t *testing.T) {
	t.Parallel()
	w := postgresPair(bed.New(t), true)
	const settings = `{"loop_wait":2,"pause":false,"retry_timeout":10,"synchronous_mode":true,"ttl":30}`
	w.Kubectl("annotate", "--overwrite", "endpoints/db-config", "config="+settings)
	w.awaitAnswer("db-0", "SELECT sync_state FROM pg_stat_replication", "sync")

	mend := w.site.DamageBackup(w.Backup)
	w.restore(1, "db")
	mend()
	require.JSONEq(t, settings, w.annotation("endpoints/db-config", "config"))
	w.requireStreaming("db-0", "db-1", postgresOld)

	w.Eventually(func() error {
		// Patroni names a standby only once it has flushed recent WAL, which an idle leader may not send.
		state := w.answer("db-0", "SELECT FROM txid_current()", "SELECT sync_state, flush_lsn, pg_current_wal_lsn() FROM pg_stat_replication")
		return holds(w.annotation("endpoints/db-sync", "sync_standby") == "db-1", "db-1 may lead; it is "+state)
	})
	w.Apply(`{apiVersion: v1, kind: Endpoints, metadata: {name: db-failover, labels: {app: db, cluster-name: db}, annotations: {leader: db-0, member: db-1}}}`)
	w.awaitAnswer("db-1", "SELECT pg_is_in_recovery()", "f")
	w.requireStreaming("db-1", "db-0", postgresOld)
	w.Kubectl("exec", "db-1", "--", "pgbackrest", "backup", "--type=incr", "--start-fast", "--repo1-bundle", "--pg1-socket-path=/tmp", "--log-level-file=off")
	segment := w.answer("db-1", "INSERT INTO orders VALUES (5)", "SELECT pg_walfile_name(pg_switch_wal())")
	w.Eventually(func() error { return holds(w.site.Segment(segment) != "", "the new leader archives") })

	w.answer("db-1", "INSERT INTO orders VALUES (6)")

	report := w.restore(0, "db").Report
	require.NotEqual(t, w.Backup, report.Backup, "it starts from the backup of Patroni's data directory")
	require.NotNil(t, report.Unarchived)
	w.requireStreaming("db-0", "db-1", "1,2,3,4,5,6")
	require.JSONEq(t, settings, w.annotation("endpoints/db-config", "config"))
	w.Drydock("postgres", "discard", "db", "--yes").Expect(0, "data-db-0", "data-db-1")
	w.requireClear()
}

func TestPostgresRestoreIntoPatroniEndsAtTheConfiguredReplicasWithFailoverOn(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]string{
		"that has never run":                  "",
		"that is paused and knows other data": `{initialize: "42", config: '{"loop_wait": 2, "pause": true}'}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newPostgresWorld(bed.New(t))
			w.Volume("data-staging-0")
			w.Volume("data-staging-1")
			w.server("db", 0)
			w.patroni("staging", 0, false)
			if annotations != "" {
				w.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: staging-config, labels: {app: staging, cluster-name: staging}, annotations: %s}}`, annotations))
			}
			w.start(w.target("db"), w.target("staging", append([]string{"replicas: 2", "patroni: {scope: staging}"}, postgresNoBackups...)...))

			result := w.restore(0, "db", "--into", "staging", "--to", w.Time)
			w.requireStreaming("staging-0", "staging-1", postgresRestored)
			require.Equal(t, result.Report.SystemID, w.annotation("configmap/staging-config", "initialize"))
			require.NotContains(t, w.annotation("configmap/staging-config", "config"), "pause")
			require.Equal(t, "off", w.answer("staging-0", "SHOW archive_mode"))
			histories, _ := filepath.Glob(filepath.Join(w.site.Repository, "archive", "*", "*", "*.history"))
			require.Empty(t, histories, "the clone wrote to its source's stanza")
			w.requireClear()
		})
	}
}

func TestPostgresStandbyWithTheOldDataIsNeverStarted(t *testing.T) {
	t.Parallel()
	w := postgresPair(bed.New(t), false)
	checked := w.Hold(bed.Before("PostgresChecked"))
	id := w.Begin(w.request())
	checked.Reached()
	swapped := w.Hold(bed.Before("PostgresParts"))
	checked.Release()
	swapped.Reached()
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Ctx, id, "", "by the test"))
	w.Drydock("recover")

	stuck := w.AwaitEnd(id)
	require.NotNil(t, stuck.Attention, stuck.String())
	require.Contains(t, stuck.Attention.Reason, "standbys still have the old one on data-db-1")
	require.Empty(t, w.Pods("app=db"))
	w.Kubectl("delete", "persistentvolumeclaim", "data-db-1")
	w.Volume("data-db-1")
	require.Equal(t, api.OutcomeSucceeded, w.AwaitStatus(id, func(s api.Status) bool { return s.Outcome != "" }).Outcome)
	w.requireStreaming("db-0", "db-1", postgresRestored)
	w.requireClear()
}

func TestPostgresCancelInTheSwapStillRelinksTheWALSetsTheTimerAndWaits(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	link := filepath.Join(w.site.Data(), "pg_wal")
	require.NoError(t, os.Rename(link, filepath.Join(w.Claim("wal"), "pg_wal")))
	require.NoError(t, os.Symlink("/wal/pg_wal", link))
	// Like an operator's start script, this script fails unless pg_wal is a symbolic link.
	w.statefulSet("db", 0, postgresImage(w.Bed, "postgres"), "rm -r $PGDATA/pg_wal; ln -s /wal/pg_wal $PGDATA/pg_wal; exec "+pgtest.Programs+"/postgres")
	w.Kubectl("patch", "statefulset/db", "--patch", `{"spec": {"replicas": 1, "template": {"spec": {
		"volumes": [{"name": "wal", "persistentVolumeClaim": {"claimName": "wal"}}],
		"containers": [{"name": "postgres", "volumeMounts": [{"name": "wal", "mountPath": "/wal"}]}]}}}}`)
	w.start(w.target("db", "keepOld: 30d"))
	w.answer("db-0", "INSERT INTO orders VALUES (5)")
	w.Drydock("postgres", "restore", "db", "--dry-run").Expect(0, "replayed from PVC data-db-0")

	proceed := w.hold()
	id := w.Begin(w.request())
	w.awaitPhase(id, postgres.PhaseVerify)
	// The swap's first write blocks for as long as this process holds a file lease on the file that it writes.
	marker, err := os.Create(filepath.Join(w.shelved()[0], "drydock-restore.new"))
	require.NoError(t, errors.Join(err, marker.Chmod(0o666)))
	_, err = unix.FcntlInt(marker.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	require.NoError(t, err)
	proceed()
	w.awaitPhase(id, postgres.PhaseSwap)
	require.NoError(t, w.Client.Cancel(w.Ctx, id))
	w.Eventually(func() error { return holds(w.Executor(id).DeletionTimestamp != nil, "the executor is told to stop") })
	require.NoError(t, marker.Close())

	require.NoError(t, w.AwaitEnd(id).Err())
	rows, err := w.sql("db-0", pgtest.Rows)
	require.NoError(t, err, "the restore succeeded before the database served")
	require.Equal(t, postgresRestored, rows)
	require.Equal(t, "1,2,3,4,5", w.shelvedRows())
	w.Start("temporal", "workflow", "signal", "--workflow-id", id+".expire", "--name", "cancel").Wait().Expect(0)
	w.requireClear()
}

func TestPostgresDrillFailsWhileArchivingDoesAndARestoreLosesNothing(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	w.Drydock("postgres", "restore", "db", "--drill").Expect(0, "leads to the live database")

	w.answer("db-0", "ALTER SYSTEM SET archive_command = 'exit 1'", "SELECT pg_reload_conf()")
	w.awaitAnswer("db-0", "SHOW archive_command", "exit 1")
	w.answer("db-0", "INSERT INTO orders VALUES (5)", "SELECT pg_switch_wal()", "INSERT INTO orders VALUES (6)")
	w.Drydock("postgres", "restore", "db", "--drill").Expect(1, "do not lead to the live database on PVC data-db-0")

	w.restore(0, "db")
	w.awaitRows("db-0", "1,2,3,4,5,6")
	w.requireClear()
}

func TestPostgresRestoreFailsIfTheServerDoesNotStartOnIt(t *testing.T) {
	t.Parallel()
	w := newPostgresWorld(bed.New(t))
	// Kubernetes considers a container without a readiness probe ready, whatever runs in it.
	w.statefulSet("db", 1, postgresImage(w.Bed, "postgres"), "trap exit TERM; sleep 3600 & wait")
	w.start(w.target("db", "readyTimeout: 20s"))

	result := w.restore(1, "db")
	require.Equal(t, api.PostgresRestored, result.Report.Data)
	require.Contains(t, result.Message, "was not seen to serve it within 20s")
	require.Equal(t, api.PostgresFailed, w.state("db").State)
	w.requireClear()
}
