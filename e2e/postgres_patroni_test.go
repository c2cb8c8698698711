//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/postgres/pgtest"
)

const patroniConfig = `
scope: %[1]s
name: $HOSTNAME
kubernetes: {namespace: %[2]s, labels: {app: %[1]s}, use_endpoints: %[3]t, pod_ip: $POD_IP, ports: [{port: 5432}]}
restapi: {listen: '0.0.0.0:8008', connect_address: '$POD_IP:8008'}
bootstrap: {dcs: {loop_wait: 2, ttl: 30, retry_timeout: 10}}
postgresql:
  listen: 0.0.0.0:5432
  connect_address: $POD_IP:5432
  data_dir: /data/pgdata
  bin_dir: %[4]s
  basebackup: {checkpoint: fast}
  authentication: {superuser: {username: postgres}, replication: {username: postgres}}
`

// patroni applies a StatefulSet that runs Debian's Patroni, with the StatefulSet's name as the scope.
func (w *postgresWorld) patroni(name string, replicas int, endpoints bool) {
	files := []string{"/usr/bin/python3", "/usr/lib/python3.11", "/usr/bin/patroni"}
	for _, module := range strings.Fields("patroni patroni-3.0.2.egg-info yaml urllib3 six.py psycopg2 psutil dateutil") {
		files = append(files, "/usr/lib/python3/dist-packages/"+module)
	}
	w.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: patroni}
rules: [{apiGroups: [""], resources: [pods, configmaps, endpoints, services], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: patroni}
subjects: [{kind: ServiceAccount, name: default}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patroni}`)
	config := fmt.Sprintf(patroniConfig, name, w.Namespace, endpoints, pgtest.Programs)
	w.statefulSet(name, replicas, postgresImage(w.Bed, "patroni", files...), "cat >/tmp/patroni.yaml <<END"+config+"END\nexec patroni /tmp/patroni.yaml")
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Log(w.Start("kubectl", "logs", "--namespace", w.Namespace, "--selector", "app="+name, "--prefix", "--tail", "30").Wait().Stdout)
		}
	})
}

// postgresPair returns a world in which db-0 is the leader and db-1 a standby, and a worker that has the target "db".
func postgresPair(b *bed.Bed, endpoints bool) *postgresWorld {
	w := newPostgresWorld(b)
	w.Volume("data-db-1")
	w.patroni("db", 1, endpoints)
	w.start(w.target("db", fmt.Sprintf("patroni: {scope: db, endpoints: %t}", endpoints)))
	w.awaitAnswer("db-0", "SELECT pg_is_in_recovery()", "f")
	w.Kubectl("scale", "statefulset/db", "--replicas", "2")
	w.requireStreaming("db-0", "db-1", postgresOld)
	return w
}

// requireStreaming checks the rows of both members, and that the standby follows the leader's timeline.
func (w *postgresWorld) requireStreaming(leader, standby, rows string) {
	w.T.Helper()
	w.awaitRows(leader, rows)
	w.awaitRows(standby, rows)
	w.awaitAnswer(leader, "SELECT application_name, state FROM pg_stat_replication", standby+"|streaming")
	timeline := w.answer(leader, "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int")
	w.awaitAnswer(standby, "SELECT received_tli FROM pg_stat_wal_receiver", timeline)
}

func (w *postgresWorld) annotation(object, key string) string {
	return w.Kubectl("get", object, "--output", "jsonpath={.metadata.annotations."+key+"}")
}
