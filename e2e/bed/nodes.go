//go:build e2e

package bed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Machine is one node of a cluster of several. Whatever a test does to it is undone when the test ends.
type Machine struct {
	Name string
	b    *Bed
}

// SeveralNodes reports whether the cluster has more than one node. Only such a cluster provisions volumes.
func SeveralNodes() bool {
	count, err := os.ReadFile(filepath.Join(os.Getenv("STATE"), "nodes"))
	return err == nil && strings.TrimSpace(string(count)) != "1"
}

// Machines returns the three nodes of the cluster.
func (b *Bed) Machines() []Machine {
	return []Machine{b.Machine("node-1"), b.Machine("node-2"), b.Machine("node-3")}
}

// Machine returns the node of this name. The test must have the cluster to itself.
func (b *Bed) Machine(name string) Machine {
	b.T.Helper()
	require.True(b.T, SeveralNodes(), "this test needs three nodes; run it with make faults")
	require.True(b.T, b.options.Alone, "a test that handles nodes needs Options.Alone")
	return Machine{Name: name, b: b}
}

// Kill ends all of the node's processes at once, as a power cut does.
func (m Machine) Kill() {
	m.b.T.Cleanup(m.Mend)
	m.cluster("kill")
}

// Cut keeps the node and its pods from reaching the API server. The pods keep running, and can still be reached.
func (m Machine) Cut() {
	m.b.T.Cleanup(m.Mend)
	m.cluster("cut")
}

// Cordon keeps new pods off the node.
func (m Machine) Cordon() {
	m.b.T.Cleanup(m.Mend)
	m.b.Kubectl("cordon", m.Name)
}

// Uncordon undoes Cordon.
func (m Machine) Uncordon() { m.b.Kubectl("uncordon", m.Name) }

// TaintOutOfService tells Kubernetes that the node is powered off, which makes it delete the node's pods by force.
func (m Machine) TaintOutOfService() {
	m.b.T.Cleanup(m.Mend)
	m.b.Kubectl("taint", "node", m.Name, corev1.TaintNodeOutOfService+":NoExecute")
}

// AwaitSilent waits until Kubernetes has noticed that the node no longer reports.
func (m Machine) AwaitSilent() {
	m.b.Kubectl("wait", "node/"+m.Name, "--for", "condition=Ready=Unknown", "--timeout", patience.String())
}

// Mend undoes every fault, and waits until the node takes pods again. It restarts the node only if it has to.
func (m Machine) Mend() {
	m.b.T.Helper()
	nodes := m.b.Kube.CoreV1().Nodes()
	if _, err := nodes.Get(m.b.Ctx, m.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		// A kubelet registers its node only when it starts.
		m.cluster("kill")
	}
	m.cluster("heal")
	m.cluster("start")
	m.b.Eventually(func() error {
		node, err := nodes.Get(m.b.Ctx, m.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return errors.New("node " + m.Name + " is not ready")
		}
		if len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable {
			return nil
		}
		_, err = nodes.Patch(m.b.Ctx, m.Name, types.MergePatchType, []byte(`{"spec": {"taints": null, "unschedulable": null}}`), metav1.PatchOptions{})
		return errors.Join(err, errors.New("node "+m.Name+" is tainted"))
	})
}

func (m Machine) cluster(verb string) {
	m.b.T.Helper()
	_, err := output(Root(m.b.T), "hack/cluster", verb, m.Name)
	require.NoError(m.b.T, err)
}

// LocalDisk is the path at which every node mounts a disk of its own.
func LocalDisk() string { return filepath.Join(os.Getenv("STATE"), "local") }

// Path returns where the test finds what the node sees at a path on its LocalDisk.
func (m Machine) Path(onNode string) string {
	return filepath.Join(os.Getenv("STATE"), m.Name, "local", strings.TrimPrefix(onNode, LocalDisk()))
}

// Claim provisions a PVC on the node's own disk, and returns the volume's directory on the host.
func (m Machine) Claim(name string) string {
	m.b.T.Helper()
	// The scheduler sets this annotation when it places the PVC's first pod.
	m.b.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, annotations: {volume.kubernetes.io/selected-node: %s}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name, m.Name))
	return m.Path(m.b.VolumePath(name))
}

// sharedClaim provisions a PVC that all nodes can mount, and returns the volume's directory.
func (b *Bed) sharedClaim(name string) string {
	b.T.Helper()
	b.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
  spec: {storageClassName: shared, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`, name))
	return b.VolumePath(name)
}

// VolumePath waits until a PVC is bound, and returns its volume's directory as the node sees it.
func (b *Bed) VolumePath(claim string) string {
	b.T.Helper()
	b.Kubectl("wait", "persistentvolumeclaim/"+claim, "--for", "jsonpath={.status.phase}=Bound", "--timeout", patience.String())
	volume := b.Kubectl("get", "persistentvolumeclaim/"+claim, "--output", "jsonpath={.spec.volumeName}")
	return b.Kubectl("get", "persistentvolume/"+volume, "--output", "jsonpath={.spec.local.path}{.spec.hostPath.path}")
}

// OnePerNode makes the pods of a workload, such as "statefulset/db", run on different nodes. They must have the
// workload's name as their label "app".
func (b *Bed) OnePerNode(workload string) {
	b.T.Helper()
	_, name, _ := strings.Cut(workload, "/")
	b.Kubectl("patch", workload, "--patch", fmt.Sprintf(`{"spec": {"template": {"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		[{"topologyKey": %q, "labelSelector": {"matchLabels": {"app": %q}}}]}}}}}}`, corev1.LabelHostname, name))
}

// NodesOf returns the nodes that the pods are on, in order and without repeats.
func NodesOf(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Spec.NodeName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
