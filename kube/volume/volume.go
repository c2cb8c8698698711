// Package volume is the one answer to the question "which pods can write here?". A Volume is a PVC, a directory or a
// prefix in a bucket, and finds its writers. A Node tells a caller that tolerates some writers what each pod mounts.
// The package is part of Drydock's implementation and is not meant for other programs.
package volume

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// Volume is what nothing else may write to during an operation: the whole of a PVC, or only the Location's directory on a
// node, on an NFS server or in a bucket.
type Volume struct {
	store.Location
	// Namespace is that of the PVC, or the one in which to look for a bucket's writers. A directory can be mounted from any
	// namespace.
	Namespace string
	// Node is the node that has a host path. If it is empty, the directory of that name counts on every node.
	Node string
	// NewFinder must be set for a bucket.
	NewFinder func(*kube.Cluster) Finder
}

// PVC returns the Volume that is the whole of a PersistentVolumeClaim.
func PVC(namespace, name string) Volume {
	return Volume{Location: store.Location{Claim: name}, Namespace: namespace}
}

func (v Volume) String() string { return v.Volume() }

// Lock returns the name of the lock that keeps two operations off one volume, even if their targets differ.
func (v Volume) Lock() string { return v.Location.Lock(v.Namespace, v.Node) }

// WritingContainers returns the containers that mount the volume read-write. For a directory, that includes a mount of
// anything above or below it. It does not see a directory behind a PVC, as Writers does.
func (v Volume) WritingContainers(spec *corev1.PodSpec) []corev1.Container {
	if v.Kind() == store.PVC {
		return kube.WritingContainers(spec, v.Claim)
	}
	return v.writingContainers(spec, nil)
}

// writingContainers is WritingContainers for a directory. behind maps a PVC's name to the directory that it is bound to.
func (v Volume) writingContainers(spec *corev1.PodSpec, behind map[string]string) []corev1.Container {
	directories := map[string]directory{}
	for _, source := range spec.Volumes {
		dir := directory{path: v.directory(source.HostPath, source.NFS), readOnly: source.NFS != nil && source.NFS.ReadOnly}
		if pvc := source.PersistentVolumeClaim; pvc != nil {
			dir = directory{path: behind[pvc.ClaimName], readOnly: pvc.ReadOnly}
		}
		directories[source.Name] = dir
	}
	return slices.DeleteFunc(kube.Containers(spec), func(c corev1.Container) bool {
		return !slices.ContainsFunc(mountsOf(c, directories), func(m Mount) bool { return m.CanWrite(v.Path()) })
	})
}

// directory returns the path of a volume source if that is on the same file system as v, and otherwise "".
func (v Volume) directory(host *corev1.HostPathVolumeSource, nfs *corev1.NFSVolumeSource) string {
	switch {
	case host != nil && v.Kind() != store.NFS:
		return host.Path
	case nfs != nil && strings.EqualFold(nfs.Server, v.NFSServer):
		return nfs.Path
	}
	return ""
}
