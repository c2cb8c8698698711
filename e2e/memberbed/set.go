//go:build e2e

package memberbed

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/e2e/bed"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// Set is a database's StatefulSet, and the target of the same name.
type Set struct {
	*bed.Bed
	Name     string
	Replicas int
	// Bare leaves out the preStop hook.
	Bare bool
	// Replace leaves the target's setting of that name at its default. Otherwise it is turned off, because on one node a
	// replacement has no volume until the test makes one.
	Replace bool
	// Grace is the pods' termination grace period. The default is five minutes.
	Grace string
	// ChangeVolume, if set, changes each volume, which is otherwise bound to the node.
	ChangeVolume func(*corev1.PersistentVolume)

	port     int
	settings string
}

// Valkey starts the pods of a Valkey Cluster. Call Form to join them into a cluster.
func (s *Set) Valkey() *Set {
	s.port, s.settings = 6379, "backend: valkey, secret: password"
	s.Apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: password}\nstringData: {password: %q}", Password+"\n"))
	image := bed.Image(s.T, "valkey", bed.Tool("valkey/bin/valkey-server"))
	return s.Run(image, append([]string{bed.Tool("valkey/bin/valkey-server"), "--dir", "/data"}, ValkeyArgs...)...)
}

// Form gives each pod of a Valkey Cluster its share of the slots.
func (s *Set) Form() *Set {
	s.Ready()
	FormValkey(s.T, s.Addresses(), s.Replicas)
	return s
}

// Etcd starts the pods of an etcd cluster. Once the file "founded" exists in the bed's Dir, a pod with an empty volume
// joins the existing cluster instead of starting a new one.
func (s *Set) Etcd() *Set {
	s.port, s.settings = 2379, "backend: etcd"
	var cluster []string
	for i := range s.Replicas {
		cluster = append(cluster, s.PodName(i)+"="+s.PeerURL(s.PodName(i)))
	}
	return s.Run(bed.Image(s.T, "etcd", bed.Tool("bin/etcd")+"=/usr/bin/etcd"), "sh", "-c", fmt.Sprintf(
		`state=new; [ -e /bed/founded ] && state=existing
		for pod in $(seq 0 %d); do until nslookup -type=a %s-$pod.%[2]s.%s.svc.cluster.local >/dev/null; do sleep 0.3; done; done
		exec etcd --name $HOSTNAME --data-dir /data/etcd --initial-cluster %s --initial-cluster-state $state --initial-advertise-peer-urls %s \
		--listen-peer-urls http://0.0.0.0:2380 --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://$HOSTNAME:2379`,
		s.Replicas-1, s.Name, s.Namespace, strings.Join(cluster, ","), s.PeerURL("$HOSTNAME")))
}

// PeerURL is where the other members of etcd reach a pod.
func (s *Set) PeerURL(pod string) string {
	return fmt.Sprintf("http://%s.%s.%s.svc.cluster.local:2380", pod, s.Name, s.Namespace)
}

// Idle starts pods that only wait to be stopped, for a database that the test itself serves.
func (s *Set) Idle(settings string) *Set {
	s.settings = settings
	return s.Run(bed.Image(s.T, "busybox"), "sh", "-c", "trap exit TERM; sleep 1d & wait")
}

// Run starts the pods. It attaches the preStop hook while the StatefulSet has no pods yet, which saves a rollout. On
// several nodes, each pod gets a node of its own and a volume that is provisioned there.
func (s *Set) Run(image string, command ...string) *Set {
	s.T.Helper()
	words, err := json.Marshal(command)
	require.NoError(s.T, err)
	s.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {clusterIP: None, selector: {app: %[1]s}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: 0
  serviceName: %[1]s
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, bed: %[2]s}}
    spec:
      terminationGracePeriodSeconds: 5
      automountServiceAccountToken: false
      containers: [{name: db, image: %[3]q, command: %[4]s, volumeMounts: [{name: data, mountPath: /data}, {name: bed, mountPath: /bed}]}]
      volumes: [{name: bed, hostPath: {path: %[5]q}}]
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`, s.Name, s.Namespace, image, words, s.Dir))
	if bed.SeveralNodes() {
		s.OnePerNode("statefulset/" + s.Name)
	} else {
		for i := range s.Replicas {
			s.NewVolume(i)
		}
	}
	if s.Grace == "" {
		s.Grace = "5m"
	}
	if !s.Bare {
		s.Drydock("member", "attach", s.Namespace+"/"+s.Name, "--grace-period", s.Grace, "--timeout", "0s").Expect(0)
	}
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, s.Replicas)
	_, err = s.Kube.AppsV1().StatefulSets(s.Namespace).Patch(s.Ctx, s.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(s.T, err)
	return s
}

// NewVolume makes an empty volume for a pod's next PVC. Without one, a replacement pod stays pending.
func (s *Set) NewVolume(i int) {
	s.Volume(s.ClaimName(i), func(volume *corev1.PersistentVolume) {
		if s.ChangeVolume != nil {
			s.ChangeVolume(volume)
		}
	})
}

// Guard starts a worker with the sets as its targets, and waits until it guards all of their pods.
func Guard(sets ...*Set) {
	config := "targets:\n"
	for _, s := range sets {
		config += s.Target("")
	}
	sets[0].StartWorker(config, "members")
	for _, s := range sets {
		s.Ready()
		s.AwaitGuarded(true)
	}
}

// Target returns the set's entry for the targets in a worker's configuration.
func (s *Set) Target(more string) string {
	if !s.Replace {
		more = "replace: false, " + more
	}
	return fmt.Sprintf("  %[1]s: {members: {namespace: %[2]s, selector: app=%[1]s, %[3]s, %[4]s}}\n", s.Name, s.Namespace, s.settings, more)
}

// AwaitGuarded waits until all of the pods have the guard's finalizer, or until none has it, as the argument says.
func (s *Set) AwaitGuarded(guarded bool) {
	s.T.Helper()
	s.Eventually(func() error {
		for _, pod := range s.Pods("app=" + s.Name) {
			if kubemember.Guarded(&pod) != guarded {
				return fmt.Errorf("pod %s has the finalizers %v", pod.Name, pod.Finalizers)
			}
		}
		return nil
	})
}

// Ready waits until every pod is ready.
func (s *Set) Ready() { s.ReadyPods("app="+s.Name, s.Replicas) }

// PodName is the name of the pod with this ordinal.
func (s *Set) PodName(i int) string { return s.Name + "-" + strconv.Itoa(i) }

// ClaimName is the name of the PVC of the pod with this ordinal.
func (s *Set) ClaimName(i int) string { return "data-" + s.PodName(i) }

// Service creates a Service for clients, and returns its address once it answers.
func (s *Set) Service() string {
	s.T.Helper()
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %[1]s-clients}, spec: {selector: {app: %[1]s}, ports: [{port: %d}]}}", s.Name, s.port))
	address := net.JoinHostPort(s.Kubectl("get", "service", s.Name+"-clients", "--output", "jsonpath={.spec.clusterIP}"), strconv.Itoa(s.port))
	s.Eventually(func() error {
		connection, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return address
}

// Addresses returns the client addresses of the running pods, in the order of their ordinals.
func (s *Set) Addresses() (addresses []string) {
	for _, pod := range s.Pods("app=" + s.Name) {
		if kubemember.Down(&pod, "") == "" {
			addresses = append(addresses, net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(s.port)))
		}
	}
	return addresses
}
