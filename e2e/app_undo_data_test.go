//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

// localPath runs helm on a release of Rancher's local-path-provisioner chart in $NS2. Its storage class is $NS, and it really
// destroys a released volume's data.
func (w *appWorld) localPath(verb string, args ...string) {
	w.T.Helper()
	image := func(reference string) string {
		repository, tag, _ := strings.Cut(reference, ":")
		return fmt.Sprintf("{repository: %s, tag: %q}", repository, tag)
	}
	values := w.file(fmt.Sprintf(`{image: %s, helperImage: %s, health: {enabled: false}, `+
		`storageClass: {name: $NS}, nodePathMap: [{node: DEFAULT_PATH_FOR_NON_LISTED_NODES, paths: [%q]}]}`,
		image(bed.Image(w.T, "local-path", bed.Tool("go/local-path-provisioner")+"=/usr/bin/local-path-provisioner")),
		image(bed.Image(w.T, "busybox")), filepath.Join(w.Dir, "volumes")))
	args = append([]string{verb, "$NS", bed.Tool("local-path-chart"), "--namespace", "$NS2", "--values", values, "--wait"}, args...)
	w.Start("helm", w.expandAll(args)...).Wait().Expect(0)
}

// database is a PostgreSQL server that initializes an empty volume, as the usual images do.
func (w *appWorld) database() string {
	uid, gid := pgtest.User(w.T)
	script := `cd ` + pgtest.Programs + `; test -d $PGDATA || { ./initdb --no-sync && echo host all all all trust >>$PGDATA/pg_hba.conf; }; ` +
		`exec ./postgres -h "*" -k /tmp`
	return appWith(appObject("apps/v1", "StatefulSet", "db"), fmt.Sprintf(`spec: {selector: {matchLabels: {app: db}}, `+
		`persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: data}, `+
		`spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], `+
		`template: {metadata: {labels: {app: db}}, spec: {securityContext: {runAsUser: %d, runAsGroup: %d}, containers: [{name: postgres, `+
		`image: %q, command: [sh, -c, %q], env: [{name: PGDATA, value: /data/pgdata}], volumeMounts: [{name: data, mountPath: /data}]}]}}}`,
		uid, gid, postgresImage(w.Bed, "postgres", "/usr/lib/postgresql/15/lib/dict_snowball.so"), script))
}

func TestAppUndoBringsBackADatabaseAndAPublicChart(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	w.namespace("$NS2")
	t.Cleanup(func() { w.Start("helm", "uninstall", w.Namespace, "--namespace", w.expand("$NS2")).Wait() })
	w.localPath("install")
	w.localPath("upgrade", "--set", "commonLabels.tier=old")
	file := w.install(appNamespace, w.database())
	db := &postgresWorld{Bed: w.Bed}
	db.answer("db-0", "CREATE TABLE IF NOT EXISTS orders AS SELECT id, md5(id::text) AS note FROM generate_series(1, 50000) id")
	const checksum = "SELECT count(*), md5(string_agg(note, '' ORDER BY id)) FROM orders"
	orders := db.answer("db-0", checksum)
	volume := "persistentvolume/" + w.field("persistentvolumeclaim/data-db-0", ".spec.volumeName")
	directory, marks := w.field(volume, ".spec.hostPath.path"), w.field(volume, ".metadata.annotations}{.metadata.labels")

	w.app(0, "delete", "-f", file, "--cascade")
	w.gone("namespace/$NS")
	w.other(0, "delete", "storage", "--helm-release", "$NS", "-n", "$NS2", "--cascade")
	w.gone("storageclass/$NS")

	w.other(0, "undo", "storage").has(api.AppRestored, "StorageClass/$NS", "Secret/sh.helm.release.v1.$NS.v1")
	w.Start("helm", "history", w.Namespace, "--namespace", w.expand("$NS2")).Wait().Expect(0, "superseded", "deployed")
	// Helm applies on the server, so this conflicts, or leaves the label behind, unless the fields are Helm's again.
	w.localPath("upgrade", "--set", "configmap.teardown=rm -r $VOL_DIR")
	require.NotContains(t, w.field("storageclass/$NS", ".metadata.labels"), "tier")
	w.Start("helm", "rollback", w.Namespace, "2", "--namespace", w.expand("$NS2"), "--wait").Wait().Expect(0)

	// While no PVC can be created, no workload is.
	w.install(appBlock("", "persistentvolumeclaims"))
	w.undo(1, "--timeout", "3s").has(api.AppLeft, "PersistentVolumeClaim/data-db-0", "StatefulSet/db")
	w.gone("statefulset/db")
	w.kubectl("delete", "validatingwebhookconfiguration/$NS-block")

	// The StatefulSet is held back in turn, to see that the PVC has been bound before it.
	w.install(appBlock("apps", "statefulsets"))
	ending := w.home.Hold(bed.Before("AppUndoEnd"))
	undo := w.Start("drydock", "app", "undo", w.Namespace, "--yes")
	w.Eventually(func() error {
		return holds(strings.Contains(undo.Stderr(), "creating workloads"), "the workloads' turn has come")
	})
	require.Equal(t, "Bound", w.field("persistentvolumeclaim/data-db-0", ".status.phase"))
	w.kubectl("delete", "validatingwebhookconfiguration/$NS-block")
	ending.Reached()
	w.home.KillWorkers()
	ending.Release()
	require.Equal(t, "Retain", w.field(volume, ".spec.persistentVolumeReclaimPolicy"))
	w.home.AddWorker()
	undo.Wait().Expect(0, "PersistentVolumeClaim "+w.Namespace+"/data-db-0: bound to its old volume")

	require.Equal(t, orders, db.answer("db-0", checksum))
	require.Equal(t, "Delete Bound", w.field(volume, ".spec.persistentVolumeReclaimPolicy} {.status.phase"))
	require.Equal(t, marks, w.field(volume, ".metadata.annotations}{.metadata.labels"))
	require.Equal(t, w.uid("statefulset/db"), w.field("persistentvolumeclaim/data-db-0", ".metadata.ownerReferences[0].uid"))
	require.False(t, w.hasSaved())

	// The data was at stake all along: without a window, the provisioner destroys it.
	w.app(0, "delete", "-f", file, "--cascade", "--undo-window", "0s")
	_, err := os.Stat(directory)
	require.ErrorIs(t, err, os.ErrNotExist)
}
