//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// memberArango guards idle pods as the DB-Servers of a simulated ArangoDB cluster, whose moves a test can delay. The
// Coordinator's pod uses the node's network, so that its address reaches the test's own server.
func memberArango(db *mb.Set, copies int) *at.Cluster {
	cluster := at.Start(db.T, bed.NodeIP, db.Replicas, copies)
	_, port, _ := net.SplitHostPort(cluster.Coordinator)
	db.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: jwt}
stringData: {token: %s}
---
apiVersion: v1
kind: Pod
metadata: {name: coordinator, labels: {app: coordinator}}
spec: {hostNetwork: true, terminationGracePeriodSeconds: 0, containers: [{name: idle, image: %q, command: [sleep, 1d]}]}
`, at.Secret, bed.Image(db.T, "busybox")))
	mb.Guard(db.Idle("backend: arangodb, coordinators: app=coordinator, secret: jwt, port: " + port))
	db.ReadyPods("app=coordinator", 1)
	cluster.With(func(s *at.State) {
		s.Running, s.Stopped = true, func(server *at.Server) bool {
			return !slices.ContainsFunc(db.Pods("app=db"), func(pod corev1.Pod) bool {
				return strings.Contains(server.Endpoint, pod.Name+".") && kubemember.Down(&pod, "") == ""
			})
		}
	})
	return cluster
}

func memberAwaitJobs(db *mb.Set, cluster *at.Cluster, want string) {
	db.T.Helper()
	db.Eventually(func() error {
		var states []string
		for _, job := range cluster.Jobs() {
			states = append(states, job.Status)
		}
		return holds(strings.Join(states, " ") == want, fmt.Sprintf("the jobs %v are %s", states, want))
	})
}

func memberAwaitWaiting(db *mb.Set, id, text string) {
	db.T.Helper()
	db.AwaitStatus(id, func(s api.Status) bool { return strings.Contains(s.Waiting, text) })
}
