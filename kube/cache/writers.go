// Package cache reads the specs of a node's pods to find where a build cache is, and judges the pods that can write to it.
// It is part of Drydock's implementation and is not meant for other programs.
package cache

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Cache is the cache of one node. It is not safe for concurrent use.
type Cache struct {
	Builders
	Node, Root string

	finder *volume.Node
}

func (c *Cache) node() *volume.Node {
	if c.finder == nil {
		c.finder = &volume.Node{Cluster: c.Cluster, Name: c.Node}
	}
	return c.finder
}

// Watch returns a watch on all pods of the node.
func (c *Cache) Watch() kube.Watch { return c.node().Watch() }

// Certify returns kube.Waiting while a pod could write to the cache without locking entries with "drydock claim". It
// ignores the pods of the Job with this UID.
func (c *Cache) Certify(ctx context.Context, jobUID string) error {
	mounters, err := c.node().Mounters(ctx)
	if err != nil {
		return err
	}
	var writers []string
	for _, m := range mounters {
		why := c.objection(m)
		if why != "" && !kube.OwnedBy(m.Pod, jobUID) {
			writers = append(writers, fmt.Sprintf("pod %s/%s %s", m.Pod.Namespace, m.Pod.Name, why))
		}
	}
	return waitFor(writers)
}

// CertifyCronJobs returns kube.Waiting while a CronJob could start a pod on the node that Certify would wait for.
func (c *Cache) CertifyCronJobs(ctx context.Context) error {
	mounters, err := c.node().CronMounters(ctx)
	if err != nil {
		return err
	}
	var writers []string
	for _, m := range mounters {
		if why := c.objection(m); why != "" {
			writers = append(writers, fmt.Sprintf("CronJob %s/%s is not suspended, and its pod %s", m.Pod.Namespace, m.CronJob, why))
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
func (c *Cache) objection(mounter volume.Mounter) string {
	i := slices.IndexFunc(mounter.Mounts, func(m volume.Mount) bool { return m.CanWrite(c.Root) })
	if i < 0 {
		return ""
	}
	what := "mounts " + mounter.Mounts[i].Dir + " read-write"
	switch {
	case !c.Includes(mounter.Pod):
		return what
	case !declared(mounter.Pod):
		return fmt.Sprintf(`%s without the annotation %s: "true"`, what, AnnotationClaims)
	case !slices.ContainsFunc(mounter.Mounts, func(m volume.Mount) bool { return m.Writable && volume.Within(c.Root, m.Dir) }):
		return what + " but not the cache's root, which holds the lock file that \"drydock claim\" needs"
	}
	return ""
}

// Pinned returns the entries that a pod has mounted, or has mounted something inside of, each with a reason to keep it.
// Removing a mount point would take the mount away from that pod.
func (c *Cache) Pinned(ctx context.Context) (map[string]string, error) {
	mounters, err := c.node().Mounters(ctx)
	pinned := map[string]string{}
	for _, mounter := range mounters {
		c.pin(mounter, pinned)
	}
	return pinned, err
}

func (c *Cache) pin(mounter volume.Mounter, pinned map[string]string) {
	pod := mounter.Pod
	for _, m := range mounter.Mounts {
		// A pod that could write to the entry without locking it does not pin it, because the clean waits for that pod to end.
		awaited := m.Writable && c.objection(mounter) != ""
		if entry := entryOf(m.Dir, c.Root); entry != "" && !awaited {
			pinned[entry] = fmt.Sprintf("pod %s/%s has it mounted", pod.Namespace, pod.Name)
		}
		for _, other := range m.Siblings {
			at := path.Join("/", other.MountPath)
			entry := entryOf(path.Join(m.Dir, strings.TrimPrefix(at, m.At)), c.Root)
			if entry != "" && at != m.At && volume.Within(at, m.At) {
				pinned[entry] = fmt.Sprintf("pod %s/%s has volume %s mounted inside it", pod.Namespace, pod.Name, other.Name)
			}
		}
	}
}

// entryOf returns the name of the cache entry (a direct child of root) that is or contains a path, or "".
func entryOf(name, root string) string {
	if name == root || !volume.Within(name, root) {
		return ""
	}
	entry, _, _ := strings.Cut(strings.TrimPrefix(name[len(root):], "/"), "/")
	return entry
}
