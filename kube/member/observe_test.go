package member

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// world is a deleted pod on a cordoned node. Its volume is a zonal disk, which can follow the pod to another node.
type world struct {
	Pod       corev1.Pod
	Claim     corev1.PersistentVolumeClaim
	Volume    corev1.PersistentVolume
	Node      corev1.Node
	Set       appsv1.StatefulSet
	Namespace corev1.Namespace
	Layout    Layout
}

func newWorld(t *testing.T) *world {
	w := &world{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
pod:
  metadata:
    {namespace: ns, name: db-0, uid: pod, deletionTimestamp: "2999-01-01T00:00:00Z", finalizers: [members.drydock.io/db],
     ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set, controller: true}]}
  spec:
    nodeName: n1
    containers: [{name: db, volumeMounts: [{name: data, mountPath: /data}]}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: tmp, emptyDir: {}}]
  status:
    phase: Running
    podIP: 10.0.0.1
    containerStatuses: [{name: db, state: {running: {}}}]
    conditions: [{type: PodScheduled, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]
claim: {metadata: {namespace: ns, name: data}, spec: {volumeName: disk}}
volume:
  metadata: {name: disk}
  spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [west]}]}]}}}
node: {metadata: {name: n1, labels: {kubernetes.io/hostname: host1}}, spec: {unschedulable: true}}
set: {metadata: {namespace: ns, name: db, uid: set}, spec: {replicas: 3}}
namespace: {metadata: {name: ns}}`), w))
	return w
}

func (w *world) pin(values ...string) {
	w.Volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values = values
}

func TestMemberWhatKubernetesSaysOfAMember(t *testing.T) {
	const restart, bound, deleted = "plain restart", "bound to that node", "its PVC is being deleted"
	now := metav1.Now()
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a zone's disk":              {func(*world) {}, restart},
		"a disk of two nodes":        {func(w *world) { w.pin("n1", "n2") }, restart},
		"a local disk":               {func(w *world) { w.pin("n1") }, bound},
		"a local disk by host name":  {func(w *world) { w.pin("host1") }, bound},
		"a local disk, not cordoned": {func(w *world) { w.pin("n1"); w.Node.Spec.Unschedulable = false }, restart},
		"a host path": {func(w *world) {
			w.Pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}
		}, bound},
		"a host path that is only read": {func(w *world) {
			w.Pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}
			w.Pod.Spec.Containers[0].VolumeMounts[0].ReadOnly, w.Node.Spec.Unschedulable = true, false
		}, "deleted with its pod"},
		"a sidecar's claim": {func(w *world) {
			w.pin("n1")
			w.Pod.Spec.Containers = []corev1.Container{{Name: "db"}, {Name: "backup", VolumeMounts: w.Pod.Spec.Containers[0].VolumeMounts}}
		}, "does not write to PVC data"},
		"no volume":                 {func(w *world) { w.Pod.Spec.Volumes = nil }, "deleted with its pod"},
		"a named emptyDir":          {func(w *world) { w.Layout.Volume = "tmp" }, "deleted with its pod"},
		"a claim that the pod owns": {func(w *world) { w.Claim.OwnerReferences = []metav1.OwnerReference{{UID: "pod"}} }, "deleted with its pod"},
		"the claim is deleted":      {func(w *world) { w.Claim.DeletionTimestamp = &now }, deleted},
		"the claim is gone":         {func(w *world) { w.Claim.Name = "other" }, deleted},
		"the claim is a namesake":   {func(w *world) { w.Claim.CreationTimestamp = now }, deleted},
		"the node is gone":          {func(w *world) { w.pin("n1"); w.Node.Name = "other" }, "its node n1 is gone"},
		"the grace period is over":  {func(w *world) { w.pin("n1"); w.Pod.DeletionTimestamp.Time = now.AddDate(0, 0, -1) }, "terminated before"},
		"the set is gone":           {func(w *world) { w.Set.Name = "other" }, "whole workload"},
		"the set is scaled to zero": {func(w *world) { *w.Set.Spec.Replicas = 0 }, "whole workload"},
		"the namespace is deleted":  {func(w *world) { w.Namespace.DeletionTimestamp = &now }, "whole workload"},
		"the set orphans its pods": {func(w *world) {
			w.pin("n1")
			w.Set.DeletionTimestamp, w.Set.Finalizers = &now, []string{metav1.FinalizerOrphanDependents}
		}, bound},
		"two claims": {
			func(w *world) { w.pin("n1"); w.Pod.Spec.Volumes[1].VolumeSource = w.Pod.Spec.Volumes[0].VolumeSource },
			`set "volume" in the target's configuration`,
		},
		"the volume is misspelt":   {func(w *world) { w.pin("n1"); w.Layout.Volume = "date" }, `no volume "date"`},
		"the container is missing": {func(w *world) { w.pin("n1"); w.Layout.Container = "main" }, `no container "main"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.change(w)
			cluster := &kube.Cluster{Interface: fake.NewClientset(&w.Claim, &w.Volume, &w.Node, &w.Set, &w.Namespace)}
			observed, err := Observe(t.Context(), cluster, &w.Pod, w.Layout)
			require.NoError(t, err)
			observed.Standing = &member.Standing{}
			require.Contains(t, member.Judge(observed.Situation).Reason, c.want)
		})
	}
}
