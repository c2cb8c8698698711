//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
	"github.com/drydock-ops/drydock/kube/stop"
)

// These are the rows of the database of pgtest.Story, and the rows that remain after a restore to the Story's Time.
const (
	postgresOld      = "1,2,3,4"
	postgresRestored = "1,2"
)

// postgresWorld has the database of pgtest.Story on PVC data-db-0, and its repository on PVC backups.
type postgresWorld struct {
	*bed.Bed
	*pgtest.Story
	site *pgtest.Site
}

func newPostgresWorld(b *bed.Bed) *postgresWorld {
	b.T.Cleanup(func() { jobDeletePolicies(b) })
	site := pgtest.At(b.T, b.Volume("data-db-0"), b.Claim("backups"))
	return &postgresWorld{Bed: b, Story: site.Seed(), site: site}
}

// postgresAlone returns a world with one running server, and a worker that has the target "db".
func postgresAlone(b *bed.Bed) *postgresWorld {
	w := newPostgresWorld(b)
	w.server("db", 1)
	w.start(w.target("db"))
	w.awaitRows("db-0", postgresOld)
	return w
}

// postgresImage builds an image with Debian's PostgreSQL and pgBackRest, and the given files.
func postgresImage(b *bed.Bed, name string, files ...string) string {
	uid, gid := pgtest.User(b.T)
	passwd := b.WriteFile("passwd", fmt.Sprintf("root:x:0:0::/:/bin/sh\npostgres:x:%d:%d::/tmp:/bin/sh\n", uid, gid))
	for _, library := range []string{"amcheck", "plpgsql", "libpqwalreceiver"} {
		files = append(files, "/usr/lib/postgresql/15/lib/"+library+".so")
	}
	for _, program := range strings.Fields("postgres psql pg_ctl pg_isready pg_amcheck pg_basebackup pg_checksums pg_controldata pg_waldump initdb") {
		files = append(files, pgtest.Programs+"/"+program)
	}
	return bed.Image(b.T, name, append(files, passwd+"=/etc/passwd", "/usr/bin/pgbackrest", "/usr/share/postgresql/15", "/usr/share/zoneinfo/UTC")...)
}

// statefulSet applies a StatefulSet that meets the restricted Pod Security Standard and archives into the repository.
func (w *postgresWorld) statefulSet(name string, replicas int, image, script string) {
	uid, gid := pgtest.User(w.T)
	w.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: %[1]s, cluster-name: %[1]s}}
    spec:
      securityContext: {runAsUser: %[5]d, runAsGroup: %[6]d, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: backups, persistentVolumeClaim: {claimName: backups}}]
      containers:
        - name: postgres
          image: %[3]q
          command: [sh, -c, %[4]q]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: backups, mountPath: /backups}]
          env:
            - {name: PGDATA, value: /data/pgdata}
            - {name: PGBACKREST_PG1_PATH, value: /data/pgdata}
            - {name: PGBACKREST_STANZA, value: db}
            - {name: PGBACKREST_REPO1_PATH, value: /backups}
            - {name: PGBACKREST_COMPRESS_TYPE, value: lz4}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}`, name, replicas, image, script, uid, gid))
}

func (w *postgresWorld) server(name string, replicas int) {
	w.statefulSet(name, replicas, postgresImage(w.Bed, "postgres"), "exec "+pgtest.Programs+"/postgres")
}

// target returns a target's configuration in YAML, with extra settings given as "key: value". The target's assertion
// blocks while the volume has a file named "hold".
func (w *postgresWorld) target(name string, settings ...string) string {
	all := map[string]string{
		"namespace": w.Namespace, "statefulSet": name, "volume": "data", "stanza": pgtest.Stanza, "repository": "{claim: backups}",
		"assertions": `[{name: orders, sql: "SELECT gone('/drydock/volume/hold') AND count(*) > 0 FROM orders"}]`,
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, ": ")
		all[key] = value
	}
	text := "  " + name + ":\n    postgres:\n"
	for key, value := range all {
		if value != "" {
			text += "      " + key + ": " + value + "\n"
		}
	}
	return text
}

// postgresNoBackups are the settings of a target that is only restored into.
var postgresNoBackups = []string{"stanza: ", "repository: ", "assertions: "}

func (w *postgresWorld) start(targets ...string) {
	w.StartWorker("targets:\n"+strings.Join(targets, ""), "postgres")
}

func (w *postgresWorld) request() api.PostgresRestoreRequest {
	return api.PostgresRestoreRequest{Target: "db", To: w.Time}
}

// hold makes executors on the first member's PVC wait in their verification phase.
func (w *postgresWorld) hold() (proceed func()) {
	path := filepath.Join(w.site.Volume, "hold")
	require.NoError(w.T, os.WriteFile(path, nil, 0o644))
	return func() { _ = os.Remove(path) } // The function may be called twice.
}

func (w *postgresWorld) awaitPhase(id, phase string) {
	w.T.Helper()
	result := w.AwaitStatus(id, func(s api.Status) bool {
		return (s.Progress != nil && s.Progress.Phase == phase) || s.Outcome != "" || s.Attention != nil
	})
	require.Equal(w.T, api.StepAwait, result.Step, result.String())
}

// signalExecutor signals the processes of an operation's pod.
func (w *postgresWorld) signalExecutor(id string, signal syscall.Signal) {
	for _, pid := range processWith(&trial{Bed: w.Bed}, "HOSTNAME="+w.Executor(id).Name+"\x00", "environ") {
		_ = syscall.Kill(pid, signal) // The process may have ended already.
	}
}

// sql runs a query on a pod's server, over the network.
func (w *postgresWorld) sql(pod string, statements ...string) (string, error) {
	pods := w.Pods("statefulset.kubernetes.io/pod-name=" + pod)
	if len(pods) == 0 || pods[0].Status.PodIP == "" || pods[0].DeletionTimestamp != nil {
		return "", fmt.Errorf("pod %s does not run", pod)
	}
	args := []string{"-XqAt", "--set=ON_ERROR_STOP=1", "user=postgres connect_timeout=5 host=" + pods[0].Status.PodIP}
	for _, statement := range statements {
		args = append(args, "--command="+statement)
	}
	out, err := exec.Command(pgtest.Programs+"/psql", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("pod %s: %w: %s", pod, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// answer waits until a pod's server accepts a query, and returns the result.
func (w *postgresWorld) answer(pod string, statements ...string) (out string) {
	w.T.Helper()
	w.Eventually(func() (err error) {
		out, err = w.sql(pod, statements...)
		return err
	})
	return out
}

// awaitRows waits until a pod's server answers, and checks that its first answer has the expected rows.
func (w *postgresWorld) awaitRows(pod, rows string) {
	w.T.Helper()
	require.Equal(w.T, rows, w.answer(pod, pgtest.Rows), pod)
}

func (w *postgresWorld) awaitAnswer(pod, query, want string) {
	w.T.Helper()
	w.Eventually(func() error {
		got, err := w.sql(pod, query)
		return cmp.Or(err, holds(got == want, fmt.Sprintf("%s gives %q in pod %s, and not %q", query, want, pod, got)))
	})
}

// shelved lists the copies in PGDATA.drydock on the first member's PVC.
func (w *postgresWorld) shelved() []string {
	found, _ := filepath.Glob(w.site.Data() + ".drydock/*/data") // Glob fails only for a malformed pattern.
	return found
}

// shelvedRows starts a server on a duplicate of the only such copy, and returns its rows.
func (w *postgresWorld) shelvedRows() string {
	w.T.Helper()
	require.Len(w.T, w.shelved(), 1)
	site := pgtest.At(w.T, pgtest.Dir(w.T), "")
	w.Start("cp", "--archive", w.shelved()[0], site.Data()).Wait().Expect(0)
	site.Start("archive_mode=off")
	defer site.Stop()
	return site.SQL(pgtest.Rows)
}

func (w *postgresWorld) restore(status int, args ...string) api.Result[api.PostgresRestoreReport] {
	w.T.Helper()
	return bed.Result[api.PostgresRestoreReport](w.Drydock(append([]string{"postgres", "restore", "--yes", "-o", "json"}, args...)...).Expect(status))
}

func (w *postgresWorld) state(target string) api.PostgresState {
	w.T.Helper()
	return bed.JSON[api.PostgresState](w.Drydock("postgres", "status", target, "-o", "json").Expect(0))
}

func (w *postgresWorld) podUID(pod string) string {
	return w.Kubectl("get", "pod", pod, "--output", "jsonpath={.metadata.uid}")
}

// requireClear checks that an operation has left no objects behind, and that the repository still exists.
func (w *postgresWorld) requireClear() {
	w.T.Helper()
	w.NothingLeft()
	w.Eventually(func() error {
		left := w.Kubectl("get", "deployments,services,secrets,persistentvolumeclaims", "--selector", "drydock.io/operation", "--output", "name")
		return holds(left == "", "gone: "+left)
	})
	require.Empty(w.T, jobPolicies(w.Bed))
	require.NotContains(w.T, w.Kubectl("get", "pods", "--output", "jsonpath={..finalizers}"), stop.FinalizerPrefix)
	require.Empty(w.T, w.Kubectl("get", "persistentvolumeclaim", "backups", "--output", "jsonpath={.metadata.deletionTimestamp}"))
	require.DirExists(w.T, filepath.Join(w.site.Repository, "backup", pgtest.Stanza, w.Backup))
}
