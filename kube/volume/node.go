package volume

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/kube"
)

// Node finds the pods, in all namespaces, that mount directories of one node. It is for a caller that lets some writers
// go on, and so must see each mount. It is not safe for concurrent use.
//
// Node reads only that node's pods and the volumes that they name, so that it can be asked often and for every node.
// Unlike Volume.Writers, it therefore does not see a pod that has no node yet.
type Node struct {
	Cluster *kube.Cluster
	Name    string
	// bound remembers the host path of each PVC's volume, by the pod's UID and the PVC's name. Kubernetes keeps a PVC and
	// its volume for as long as a pod uses them.
	bound map[string]string
}

// Mounter is a pod with its mounts of the node's directories, both by hostPath volumes and through PVCs.
type Mounter struct {
	Pod    *corev1.Pod
	Mounts []Mount
	// CronJob is the name of the CronJob that would start the pod, if the pod does not exist yet.
	CronJob string
}

func (n *Node) selector() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()}
}

// Watch returns a watch on all pods of the node.
func (n *Node) Watch() kube.Watch {
	return kube.Watching(n.Cluster.CoreV1().Pods(metav1.NamespaceAll), n.selector())
}

// Mounters returns the node's pods that are not proven to have terminated.
func (n *Node) Mounters(ctx context.Context) (mounters []Mounter, err error) {
	pods, err := n.Cluster.CoreV1().Pods(metav1.NamespaceAll).List(ctx, n.selector())
	if err != nil {
		return nil, fmt.Errorf("listing the pods of node %s: %w", n.Name, err)
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if kube.Terminated(pod) != nil {
			continue
		}
		mounts, err := n.mounts(ctx, pod)
		if err != nil {
			return nil, err
		}
		mounters = append(mounters, Mounter{Pod: pod, Mounts: mounts})
	}
	return mounters, nil
}

// CronMounters returns the pods that unsuspended CronJobs could start on the node.
func (n *Node) CronMounters(ctx context.Context) (mounters []Mounter, err error) {
	crons, err := activeCronJobs(ctx, n.Cluster, metav1.NamespaceAll)
	if err != nil {
		return nil, fmt.Errorf("listing CronJobs: %w", err)
	}
	node, err := n.Cluster.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "node", n.Name)
	}
	for _, cron := range crons {
		template := cron.Spec.JobTemplate.Spec.Template
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.UID = cron.Namespace, cron.UID
		selected := labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels))
		if !selected || cmp.Or(pod.Spec.NodeName, n.Name) != n.Name {
			continue
		}
		mounts, err := n.mounts(ctx, pod)
		if err != nil {
			return nil, err
		}
		mounters = append(mounters, Mounter{Pod: pod, Mounts: mounts, CronJob: cron.Name})
	}
	return mounters, nil
}

func (n *Node) mounts(ctx context.Context, pod *corev1.Pod) (mounts []Mount, err error) {
	directories := map[string]directory{}
	for _, v := range pod.Spec.Volumes {
		var dir directory
		switch {
		case v.HostPath != nil:
			dir.path = v.HostPath.Path
		case v.PersistentVolumeClaim != nil:
			dir.readOnly = v.PersistentVolumeClaim.ReadOnly
			dir.path, err = n.behind(ctx, pod, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil && pod.Name != "":
			dir.path, err = n.behind(ctx, pod, pod.Name+"-"+v.Name)
		}
		if err != nil {
			return nil, err
		}
		directories[v.Name] = dir
	}
	for _, container := range kube.Containers(&pod.Spec) {
		mounts = append(mounts, mountsOf(container, directories)...)
	}
	return mounts, nil
}

// behind returns the host path of the volume that a PVC is bound to, or "" if it has none.
func (n *Node) behind(ctx context.Context, pod *corev1.Pod, claim string) (string, error) {
	key := string(pod.UID) + "/" + claim
	if host, ok := n.bound[key]; ok {
		return host, nil
	}
	pvc, err := n.Cluster.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, claim, metav1.GetOptions{})
	if err != nil || pvc.Spec.VolumeName == "" {
		return "", kube.Found(kube.IgnoreNotFound(err), "PVC", pod.Namespace+"/"+claim)
	}
	volume, err := n.Cluster.CoreV1().PersistentVolumes().Get(ctx, pvc.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return "", kube.Found(kube.IgnoreNotFound(err), "PersistentVolume", pvc.Spec.VolumeName)
	}
	if n.bound == nil {
		n.bound = map[string]string{}
	}
	n.bound[key] = cmp.Or(hostPathOf(volume), &corev1.HostPathVolumeSource{}).Path
	return n.bound[key], nil
}
