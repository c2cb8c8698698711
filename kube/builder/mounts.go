// Package builder reads a node cache's place and its writers from the pods that mount it.
package builder

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// hostMount is one container's mount of a directory of its node.
type hostMount struct {
	// host is the directory. Of a sub-path that is an expression, it is the whole volume.
	host     string
	at       string
	writable bool
	// others are all the mounts of the same container.
	others []corev1.VolumeMount
}

// hostMounts returns a pod's mounts of the volumes that hostPaths places on the node.
func hostMounts(spec *corev1.PodSpec, hostPaths map[string]string) (mounts []hostMount) {
	for _, container := range kube.Containers(spec) {
		for _, m := range container.VolumeMounts {
			if volume, ok := hostPaths[m.Name]; ok {
				mounts = append(mounts, hostMount{
					host: path.Join("/", volume, m.SubPath), at: path.Join("/", m.MountPath), writable: !m.ReadOnly, others: container.VolumeMounts,
				})
			}
		}
	}
	return mounts
}

// within reports whether a clean absolute path is dir, or lies below it.
func within(name, dir string) bool {
	return name == dir || dir == "/" || strings.HasPrefix(name, dir+"/")
}

// entryOf returns the entry of the cache at root that holds a path, or "".
func entryOf(name, root string) string {
	if name == root || !within(name, root) {
		return ""
	}
	entry, _, _ := strings.Cut(strings.TrimPrefix(name[len(root):], "/"), "/")
	return entry
}
