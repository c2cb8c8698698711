package member

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// clockSlack is the tolerance when comparing timestamps, which may come from API servers whose clocks differ.
const clockSlack = 5 * time.Second

// Layout names the container that runs the database, and the volume that holds its data. Either may be "" if it can be
// detected.
type Layout struct{ Container, Volume string }

// Observed is what Kubernetes knows about a database member.
type Observed struct {
	member.Situation
	// Claim is the member's PVC. It is nil if the member has no PVC, if the PVC is gone, or if there are several.
	Claim *corev1.PersistentVolumeClaim
}

// Observe reads the state of a pod and of its node, volumes, namespace and StatefulSet. From these facts the worker
// decides whether the member is only restarting, or must be emptied.
func Observe(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, layout Layout) (o Observed, err error) {
	o.PodDeleted, o.Terminated, o.Down = pod.DeletionTimestamp != nil, Ended(pod, layout.Container), Down(pod, layout.Container)
	if o.WorkloadDeleted, err = workloadDeleted(ctx, c, pod); err != nil {
		return o, err
	}
	nodeNames, err := o.readNode(ctx, c, pod.Spec.NodeName)
	if err != nil {
		return o, err
	}
	volumes := DataVolumes(pod, layout.Volume)
	o.DiesWithPod = len(volumes) == 0
	for _, v := range volumes {
		o.DiesWithPod, o.VolumeBound = o.DiesWithPod || v.EmptyDir != nil, o.VolumeBound || v.HostPath != nil
		if name := ClaimName(pod, v); name != "" {
			if err := o.readClaim(ctx, c, pod, name, nodeNames); err != nil {
				return o, err
			}
		}
	}
	keepsData := func(c corev1.Container) bool {
		return c.Name == container(pod, layout.Container) && kube.Writes(c, volumes[0].Name)
	}
	switch {
	case layout.Volume != "" && (len(volumes) != 1 || volumes[0].Name != layout.Volume):
		o.Claim, o.Obstacle = nil, fmt.Sprintf("it has no volume %q; correct \"volume\" in the target's configuration", layout.Volume)
	case len(volumes) > 1:
		o.Claim, o.Obstacle = nil, fmt.Sprintf("%d of its volumes could hold its data; "+
			"set \"volume\" in the target's configuration to the right one", len(volumes))
	case container(pod, layout.Container) == "":
		o.Obstacle = fmt.Sprintf("it has no container %q; correct \"container\" in the target's configuration", layout.Container)
	case layout.Volume == "" && o.Claim != nil && !o.ClaimDeleted && !slices.ContainsFunc(pod.Spec.Containers, keepsData):
		// The pod's only PVC may hold a sidecar's backups, which emptying the member would not save.
		o.Obstacle = fmt.Sprintf("its container %s does not write to PVC %s, which may hold other data; "+
			`set "volume" or "container" in the target's configuration`, container(pod, layout.Container), o.Claim.Name)
		o.Claim = nil
	}
	return o, nil
}

func (o *Observed) readNode(ctx context.Context, c *kube.Cluster, name string) (names []string, err error) {
	if name == "" {
		return nil, nil
	}
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		o.NodeCordoned, o.Down = true, "its node "+name+" is gone"
		return []string{name}, nil
	}
	if err != nil {
		return nil, kube.Found(err, "node", name)
	}
	o.NodeCordoned = node.Spec.Unschedulable
	return []string{name, cmp.Or(node.Labels[corev1.LabelHostname], name)}, nil
}

func (o *Observed) readClaim(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, name string, nodeNames []string) error {
	claim, err := c.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		claim = nil
	} else if err != nil {
		return kube.Found(err, "PVC", name)
	}
	gone := ClaimGone(pod, claim)
	if gone || claim == nil {
		o.ClaimDeleted = o.ClaimDeleted || gone
		return nil
	}
	o.Claim = claim
	o.ClaimDeleted, o.DiesWithPod = o.ClaimDeleted || claim.DeletionTimestamp != nil, o.DiesWithPod || ownedBy(claim, pod)
	if claim.Spec.VolumeName == "" || !o.NodeCordoned {
		return nil
	}
	volume, err := c.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	// A PersistentVolume that no longer exists cannot follow the pod to another node, so it counts as bound.
	o.VolumeBound = o.VolumeBound || err != nil || boundTo(volume, nodeNames...)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return kube.Found(err, "volume", claim.Spec.VolumeName)
}

// workloadDeleted reports whether all members are being removed, in which case there is nowhere to move data to.
func workloadDeleted(ctx context.Context, c *kube.Cluster, pod *corev1.Pod) (bool, error) {
	namespace, err := c.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
	if err != nil {
		return false, kube.Found(err, "namespace", pod.Namespace)
	}
	owner := metav1.GetControllerOf(pod)
	if namespace.DeletionTimestamp != nil || owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "StatefulSet" {
		return namespace.DeletionTimestamp != nil, nil
	}
	set, err := c.AppsV1().StatefulSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err), kube.IgnoreNotFound(err)
	}
	deleted := set.DeletionTimestamp != nil && !slices.Contains(set.Finalizers, metav1.FinalizerOrphanDependents)
	return deleted || set.UID != owner.UID || (set.Spec.Replicas != nil && *set.Spec.Replicas == 0), nil
}

// container returns the name of the database's container. If no name is given, it picks the container with the hook, or
// else the first one. It returns "" if the pod has no container with the given name.
func container(pod *corev1.Pod, name string) string {
	for _, c := range pod.Spec.Containers {
		if c.Name == name || (name == "" && hooked(c)) {
			return c.Name
		}
	}
	if name != "" || len(pod.Spec.Containers) == 0 {
		return ""
	}
	return pod.Spec.Containers[0].Name
}

// Down explains why the database in a pod is not running, or returns "" if it is running.
func Down(pod *corev1.Pod, name string) string {
	name = container(pod, name)
	running := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return (c.Name == name || name == "") && c.State.Running != nil
	})
	switch {
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return "its pod has ended"
	case !running || pod.Status.PodIP == "":
		return "its container is not running"
	}
	return ""
}

// Ended reports whether a deleted pod's database has stopped or has used up its grace period. On an unreachable node,
// the end of the grace period does not prove that the process has stopped. That is acceptable here, because the only
// consequence is that Drydock stops holding the pod.
func Ended(pod *corev1.Pod, container string) bool {
	return pod.DeletionTimestamp != nil && (Down(pod, container) != "" || time.Now().After(pod.DeletionTimestamp.Time))
}
