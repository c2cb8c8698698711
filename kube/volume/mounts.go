package volume

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Mount is one container's mount of a directory of a node, or of an NFS server.
type Mount struct {
	// Dir is the directory on the node or the server. For a subPathExpr, whose value is not known, it is the whole volume.
	Dir string
	// At is the path in the container.
	At       string
	Writable bool
	// Siblings are all the mounts of the same container, of any kind of volume.
	Siblings []corev1.VolumeMount
}

// CanWrite reports whether the mount is read-write, and is of dir or of anything above or below it.
func (m Mount) CanWrite(dir string) bool {
	return m.Writable && (Within(m.Dir, dir) || Within(dir, m.Dir))
}

// Within reports whether a clean absolute path is dir, or lies below it.
func Within(name, dir string) bool {
	return name == dir || dir == "/" || strings.HasPrefix(name, dir+"/")
}

// directory is what one of a pod's volumes leads to. Its path is "" if that is not on the file system in question.
type directory struct {
	path     string
	readOnly bool
}

// mountsOf returns a container's mounts of the directories, which are given by the names of the pod's volumes.
func mountsOf(container corev1.Container, directories map[string]directory) (mounts []Mount) {
	for _, m := range container.VolumeMounts {
		if dir := directories[m.Name]; dir.path != "" {
			mounts = append(mounts, Mount{
				Dir: path.Join("/", dir.path, m.SubPath), At: path.Join("/", m.MountPath),
				Writable: !m.ReadOnly && !dir.readOnly, Siblings: container.VolumeMounts,
			})
		}
	}
	return mounts
}

// hostPathOf returns the directory of a node that a PersistentVolume is, or nil if it is of another kind.
func hostPathOf(volume *corev1.PersistentVolume) *corev1.HostPathVolumeSource {
	if local := volume.Spec.Local; local != nil {
		return &corev1.HostPathVolumeSource{Path: local.Path}
	}
	return volume.Spec.HostPath
}
