// Package cache reads the specs of a node's pods to find where a build cache is, and which pods can write to it.
//
// This package is part of Drydock's implementation and is not meant for other programs; its exported names are kept
// only for compatibility.
package cache

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// hostMount is one container's mount of a directory of its node.
type hostMount struct {
	// host is the directory on the node, and at is its path in the container. For a subPathExpr, whose value is not
	// known, host is the whole volume.
	host     string
	at       string
	writable bool
	// others are all the mounts of the same container.
	others []corev1.VolumeMount
}

// hostVolume is a pod's volume. Its path is a directory of the node, or "" if the volume is of another kind.
type hostVolume struct {
	path     string
	readOnly bool
}

// hostMounts returns a pod's mounts of those volumes, given by name, that are directories of the node.
func hostMounts(spec *corev1.PodSpec, volumes map[string]hostVolume) (mounts []hostMount) {
	for _, container := range kube.Containers(spec) {
		for _, m := range container.VolumeMounts {
			if volume := volumes[m.Name]; volume.path != "" {
				mounts = append(mounts, hostMount{
					host: path.Join("/", volume.path, m.SubPath), at: path.Join("/", m.MountPath),
					writable: !m.ReadOnly && !volume.readOnly, others: container.VolumeMounts,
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

// entryOf returns the name of the cache entry (a direct child of root) that is or contains a path, or "".
func entryOf(name, root string) string {
	if name == root || !within(name, root) {
		return ""
	}
	entry, _, _ := strings.Cut(strings.TrimPrefix(name[len(root):], "/"), "/")
	return entry
}
