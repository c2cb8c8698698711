// Package volume names the storage behind a pod's volume, and finds the pods that can write to it.
package volume

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// Volume is a PVC if Claim is set, a directory of an NFS server if Server is set, a prefix in a bucket if Bucket is set,
// and otherwise a directory of a node.
type Volume struct {
	// Namespace is that of the PVC, or the one in which to look for a bucket's writers. A directory can be mounted from any namespace.
	Namespace, Claim string
	Server, Path     string
	// Node is the node that has the directory. If it is empty, the directory of that name counts on every node.
	Node string
	// Bucket is s3://BUCKET/PREFIX. NewFinder must be set with it.
	Bucket    string
	NewFinder func(*kube.Cluster) Finder
}

func (v Volume) String() string {
	switch {
	case v.Claim != "":
		return "PVC " + v.Claim
	case v.Bucket != "":
		return v.Bucket
	case v.Server != "":
		return fmt.Sprintf("NFS directory %s:%s", v.Server, v.Path)
	}
	return "host path " + v.Path
}

// Lock returns the name of the lock that keeps two operations off one volume, even if their targets differ.
func (v Volume) Lock() string {
	switch {
	case v.Claim != "":
		return kube.ClaimLock(v.Namespace, v.Claim)
	case v.Bucket != "":
		return "bucket " + v.Bucket
	case v.Server != "":
		return fmt.Sprintf("nfs %s:%s", strings.ToLower(v.Server), v.Path)
	}
	return fmt.Sprintf("hostPath %s:%s", v.Node, v.Path)
}

// WritingContainers returns the containers that mount the volume read-write. For a directory, that includes a mount of
// anything above or below it. It does not see a directory behind a PVC, as Writers does.
func (v Volume) WritingContainers(spec *corev1.PodSpec) []corev1.Container {
	if v.Claim != "" {
		return kube.WritingContainers(spec, v.Claim)
	}
	return v.writingContainers(spec, nil)
}

// writingContainers is WritingContainers for a directory. behind maps a PVC's name to the directory that it is bound to.
func (v Volume) writingContainers(spec *corev1.PodSpec, behind map[string]string) []corev1.Container {
	writable := map[string]string{}
	for _, source := range spec.Volumes {
		switch nfs, pvc := source.NFS, source.PersistentVolumeClaim; {
		case pvc != nil && !pvc.ReadOnly:
			writable[source.Name] = behind[pvc.ClaimName]
		case nfs == nil || !nfs.ReadOnly:
			writable[source.Name] = v.directory(source.HostPath, nfs)
		}
	}
	return slices.DeleteFunc(kube.Containers(spec), func(c corev1.Container) bool {
		return !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			// The value of a subPathExpr is not known, so such a mount counts as one of the whole volume.
			return !m.ReadOnly && writable[m.Name] != "" && overlap(path.Join("/", writable[m.Name], m.SubPath), v.Path)
		})
	})
}

// directory returns the path of a volume source if that is on the same file system as v, and otherwise "".
func (v Volume) directory(host *corev1.HostPathVolumeSource, nfs *corev1.NFSVolumeSource) string {
	switch {
	case host != nil && v.Server == "":
		return host.Path
	case nfs != nil && strings.EqualFold(nfs.Server, v.Server):
		return nfs.Path
	}
	return ""
}

// overlap reports whether one of two clean absolute paths contains the other.
func overlap(a, b string) bool {
	a, b = strings.TrimSuffix(a, "/")+"/", strings.TrimSuffix(b, "/")+"/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
