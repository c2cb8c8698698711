package cache

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// AnnotationClaims is set to "true" on a builder pod to promise that it uses cache entries only under "drydock claim",
// which locks them. A clean does not wait for such a pod to end.
const AnnotationClaims = "drydock.io/claims"

// Builders are the pods that share a cache on each node.
type Builders struct {
	Cluster   *kube.Cluster
	Namespace string
	Selector  labels.Selector
	// Mount is the cache's path in a builder's container.
	Mount string
}

// Location is a cache's directory on its node.
type Location struct {
	Volume  string `json:"volume"`
	SubPath string `json:"subPath,omitempty"`
}

// Path returns the cache's root directory on the node.
func (l Location) Path() string { return path.Join(l.Volume, l.SubPath) }

func (b Builders) String() string {
	return fmt.Sprintf("%q in namespace %s", b.Selector.String(), b.Namespace)
}

// Includes reports whether a pod is one of the builders.
func (b Builders) Includes(pod *corev1.Pod) bool {
	return pod.Namespace == b.Namespace && b.Selector.Matches(labels.Set(pod.Labels)) && pod.Labels[kube.LabelOperation] == ""
}

func declared(pod *corev1.Pod) bool { return pod.Annotations[AnnotationClaims] == "true" }

// live calls visit for each builder that has a node, has not ended, and matches the field selector.
func (b Builders) live(ctx context.Context, fieldSelector string, visit func(*corev1.Pod)) error {
	for options := (metav1.ListOptions{LabelSelector: b.Selector.String(), FieldSelector: fieldSelector, Limit: 500}); ; {
		page, err := b.Cluster.CoreV1().Pods(b.Namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing the builder pods that match %s: %w", b, err)
		}
		for i := range page.Items {
			pod := &page.Items[i]
			over := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
			if b.Includes(pod) && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !over {
				visit(pod)
			}
		}
		if page.Continue == "" {
			return nil
		}
		options.Continue = page.Continue
	}
}

// Nodes returns the names of the nodes that have a live builder, in order.
func (b Builders) Nodes(ctx context.Context) ([]string, error) {
	nodes := sets.New[string]()
	err := b.live(ctx, "", func(pod *corev1.Pod) { nodes.Insert(pod.Spec.NodeName) })
	return sets.List(nodes), err
}

func onNode(name string) string { return fields.OneTermEqualSelector("spec.nodeName", name).String() }

// Source returns where a node's cache is, and the builder pod from whose spec that was read. It chooses the builder
// that is likeliest to stay: the oldest of those with AnnotationClaims, or else the oldest of all.
func (b Builders) Source(ctx context.Context, node string) (*corev1.Pod, Location, error) {
	var pods []*corev1.Pod
	if err := b.live(ctx, onNode(node), func(pod *corev1.Pod) { pods = append(pods, pod) }); err != nil {
		return nil, Location{}, err
	}
	if len(pods) == 0 {
		return nil, Location{}, api.Refused("node %s has no live builder pod that matches %s", node, b)
	}
	// A clean waits for builders without the annotation to end, so those are the last choice.
	waitedFor := map[bool]int{false: 1}
	slices.SortFunc(pods, func(p, q *corev1.Pod) int {
		return cmp.Or(cmp.Compare(waitedFor[declared(p)], waitedFor[declared(q)]),
			p.CreationTimestamp.Compare(q.CreationTimestamp.Time), cmp.Compare(p.Name, q.Name))
	})
	var source *corev1.Pod
	var place Location
	var objection error
	for _, pod := range pods {
		switch own, err := b.Locate(pod); {
		case err != nil:
			objection = cmp.Or(objection, err)
		case source == nil:
			source, place = pod, own
		case own.Path() != place.Path():
			return nil, place, api.Refused("builders %s and %s keep %s in different directories of their node, %s and %s; "+
				"configure a separate target for each directory",
				source.Name, pod.Name, b.Mount, place.Path(), own.Path())
		}
	}
	if source == nil {
		return nil, place, objection
	}
	return source, place, nil
}

// Locate reads the cache's directory from a builder's spec. It requires a read-write mount. Otherwise any pod with the
// right label could have Drydock, which runs as root, remove files that the pod may only read.
func (b Builders) Locate(pod *corev1.Pod) (found Location, err error) {
	refuse := func(format string, args ...any) (Location, error) {
		return Location{}, api.Refused("builder %s/%s %s", pod.Namespace, pod.Name, fmt.Sprintf(format, args...))
	}
	for _, container := range kube.Containers(&pod.Spec) {
		for _, m := range container.VolumeMounts {
			if path.Join("/", m.MountPath) != path.Clean(b.Mount) || m.ReadOnly {
				continue
			}
			i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.HostPath != nil })
			if i < 0 {
				return refuse("mounts volume %s at %s, which is not a hostPath", m.Name, b.Mount)
			}
			if m.SubPathExpr != "" {
				return refuse("mounts %s with a subPathExpr, which differs from pod to pod; use a subPath", b.Mount)
			}
			here := Location{Volume: path.Join("/", pod.Spec.Volumes[i].HostPath.Path), SubPath: m.SubPath}
			if found != (Location{}) && here.Path() != found.Path() {
				return refuse("mounts both %s and %s at %s", found.Path(), here.Path(), b.Mount)
			}
			found = here
		}
	}
	if found == (Location{}) {
		return refuse("mounts nothing read-write at %s; set mount in the target's configuration to the cache's path in the builder",
			b.Mount)
	}
	if why := forbidden(found.Path(), path.Clean(b.Mount)); why != "" {
		return refuse("mounts %s at %s: %s", found.Path(), b.Mount, why)
	}
	return found, nil
}

var (
	systemTrees = []string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr/bin", "/usr/lib", "/usr/sbin",
		"/var/lib/etcd", "/var/lib/kubelet", "/var/lib/rancher", "/var/log",
	}
	systemDirs = []string{
		"/home", "/mnt", "/opt", "/root", "/run", "/tmp", "/usr/local", "/usr/share", "/var/cache", "/var/run", "/var/tmp",
	}
)

// forbidden returns why Drydock must not clean a directory as a cache, or "".
func forbidden(host, mount string) string {
	for _, name := range []string{host, mount} {
		if daemon, ok := cache.DaemonAt(name); ok {
			return daemon.String()
		}
	}
	if slices.Contains(systemDirs, host) ||
		slices.ContainsFunc(systemTrees, func(tree string) bool { return volume.Within(host, tree) || volume.Within(tree, host) }) {
		return "that directory belongs to the node's system; move the cache to a directory of its own, such as /var/cache/builds"
	}
	return ""
}
