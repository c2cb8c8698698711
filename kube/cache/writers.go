package cache

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/kube"
)

// Cache finds the pods, in all namespaces, that use the cache of one node. It is not safe for concurrent use.
type Cache struct {
	Builders
	Node, Root string
	// volumes remembers the host path of each PVC's volume, by the pod's UID and the PVC's name.
	volumes map[string]string
}

// Watch returns a watch on all pods of the node.
func (c *Cache) Watch() kube.Watch {
	return kube.Watching(c.Cluster.CoreV1().Pods(""), metav1.ListOptions{FieldSelector: onNode(c.Node)})
}

// mounters calls visit for each of the node's pods that is not proven to have terminated.
func (c *Cache) mounters(ctx context.Context, visit func(*corev1.Pod, []hostMount)) error {
	pods, err := c.Cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode(c.Node)})
	if err != nil {
		return fmt.Errorf("listing the pods of node %s: %w", c.Node, err)
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; kube.Terminated(pod) == nil {
			mounts, err := c.mounts(ctx, pod)
			if err != nil {
				return err
			}
			visit(pod, mounts)
		}
	}
	return nil
}

// Certify returns kube.Waiting while a pod could write to the cache without locking entries with "drydock claim". It
// ignores the pods of the Job with this UID.
func (c *Cache) Certify(ctx context.Context, jobUID string) error {
	var writers []string
	err := c.mounters(ctx, func(pod *corev1.Pod, mounts []hostMount) {
		if why := c.objection(pod, mounts); why != "" && !kube.OwnedBy(pod, jobUID) {
			writers = append(writers, fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, why))
		}
	})
	if err != nil {
		return err
	}
	return waitFor(writers)
}

// CertifyCronJobs returns kube.Waiting while a CronJob could start a pod on the node that Certify would wait for.
func (c *Cache) CertifyCronJobs(ctx context.Context) error {
	crons, err := c.Cluster.BatchV1().CronJobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing CronJobs: %w", err)
	}
	node, err := c.Cluster.CoreV1().Nodes().Get(ctx, c.Node, metav1.GetOptions{})
	if err != nil {
		return kube.Found(err, "node", c.Node)
	}
	var writers []string
	for _, cron := range crons.Items {
		template := cron.Spec.JobTemplate.Spec.Template
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.UID = cron.Namespace, cron.UID
		elsewhere := cmp.Or(pod.Spec.NodeName, c.Node) != c.Node || !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels))
		if elsewhere || (cron.Spec.Suspend != nil && *cron.Spec.Suspend) {
			continue
		}
		mounts, err := c.mounts(ctx, pod)
		if err != nil {
			return err
		}
		if why := c.objection(pod, mounts); why != "" {
			writers = append(writers, fmt.Sprintf("CronJob %s/%s is not suspended, and its pod %s", cron.Namespace, cron.Name, why))
		}
	}
	return waitFor(writers)
}

func waitFor(writers []string) error {
	const most = 3
	if len(writers) == 0 {
		return nil
	}
	slices.Sort(writers)
	if len(writers) > most {
		writers = append(writers[:most], fmt.Sprintf("and %d more", len(writers)-most))
	}
	return kube.Waiting("%s", strings.Join(writers, "; "))
}

// objection describes how a pod could write to the cache without locking entries, or returns "".
func (c *Cache) objection(pod *corev1.Pod, mounts []hostMount) string {
	i := slices.IndexFunc(mounts, func(m hostMount) bool { return m.writable && (within(m.host, c.Root) || within(c.Root, m.host)) })
	if i < 0 {
		return ""
	}
	what := "mounts " + mounts[i].host + " read-write"
	switch {
	case !c.Includes(pod):
		return what
	case !declared(pod):
		return fmt.Sprintf(`%s without the annotation %s: "true"`, what, AnnotationClaims)
	case !slices.ContainsFunc(mounts, func(m hostMount) bool { return m.writable && within(c.Root, m.host) }):
		return what + " but not the cache's root, which holds the lock file that \"drydock claim\" needs"
	}
	return ""
}

// Pinned returns the entries that a pod has mounted, or has mounted something inside of, each with a reason to keep it.
// Removing a mount point would take the mount away from that pod.
func (c *Cache) Pinned(ctx context.Context) (map[string]string, error) {
	pinned := map[string]string{}
	err := c.mounters(ctx, func(pod *corev1.Pod, mounts []hostMount) {
		for _, m := range mounts {
			// A pod that could write to the entry without locking it does not pin it, because the clean waits for that
			// pod to end.
			if entry := entryOf(m.host, c.Root); entry != "" && (!m.writable || c.objection(pod, mounts) == "") {
				pinned[entry] = fmt.Sprintf("pod %s/%s has it mounted", pod.Namespace, pod.Name)
			}
			for _, other := range m.others {
				at := path.Join("/", other.MountPath)
				if entry := entryOf(path.Join(m.host, strings.TrimPrefix(at, m.at)), c.Root); entry != "" && at != m.at && within(at, m.at) {
					pinned[entry] = fmt.Sprintf("pod %s/%s has volume %s mounted inside it", pod.Namespace, pod.Name, other.Name)
				}
			}
		}
	})
	return pinned, err
}

// mounts returns a pod's mounts of the node's directories, both by hostPath volumes and through PVCs.
func (c *Cache) mounts(ctx context.Context, pod *corev1.Pod) (_ []hostMount, err error) {
	volumes := map[string]hostVolume{}
	for _, v := range pod.Spec.Volumes {
		var host hostVolume
		switch {
		case v.HostPath != nil:
			host.path = v.HostPath.Path
		case v.PersistentVolumeClaim != nil:
			host.readOnly = v.PersistentVolumeClaim.ReadOnly
			host.path, err = c.behind(ctx, pod, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil && pod.Name != "":
			host.path, err = c.behind(ctx, pod, pod.Name+"-"+v.Name)
		}
		if err != nil {
			return nil, err
		}
		volumes[v.Name] = host
	}
	return hostMounts(&pod.Spec, volumes), nil
}

// behind returns the host path of the volume that a PVC is bound to, or "" if it has none.
func (c *Cache) behind(ctx context.Context, pod *corev1.Pod, name string) (string, error) {
	key := string(pod.UID) + "/" + name
	if host, ok := c.volumes[key]; ok {
		return host, nil
	}
	// The answer can be remembered, because Kubernetes keeps a PVC and its volume for as long as a pod uses them.
	pvc, err := c.Cluster.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || pvc.Spec.VolumeName == "" {
		return "", kube.Found(kube.IgnoreNotFound(err), "PVC", pod.Namespace+"/"+name)
	}
	volume, err := c.Cluster.CoreV1().PersistentVolumes().Get(ctx, pvc.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return "", kube.Found(kube.IgnoreNotFound(err), "PersistentVolume", pvc.Spec.VolumeName)
	}
	if c.volumes == nil {
		c.volumes = map[string]string{}
	}
	c.volumes[key] = cmp.Or(cmp.Or(volume.Spec.HostPath, &corev1.HostPathVolumeSource{}).Path, cmp.Or(volume.Spec.Local, &corev1.LocalVolumeSource{}).Path)
	return c.volumes[key], nil
}
