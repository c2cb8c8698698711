package registry

import (
	"context"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
	storage "github.com/drydock-ops/drydock/kube/volume"
)

// Store is where a registry keeps its images: a directory on a PVC, a host path or an NFS export, or a prefix in a bucket.
// It does not depend on where or how a container mounts that volume.
type Store struct {
	Claim     string `json:"claim"`
	HostPath  string `json:"hostPath,omitempty"`
	NFSServer string `json:"nfsServer,omitempty"`
	NFSPath   string `json:"nfsPath,omitempty"`
	// Bucket is the bucket's name, and Endpoint the server that has it, unless that is AWS.
	Bucket   string `json:"bucket,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// Dir is the rootdirectory, from the top of the volume. In a bucket it has no slash at either end.
	Dir string `json:"dir"`
}

// storeOn returns the top of a pod's volume as a Store, or false for a kind of volume that a Job cannot share.
func storeOn(source corev1.VolumeSource) (Store, bool) {
	switch {
	case source.PersistentVolumeClaim != nil:
		return Store{Claim: source.PersistentVolumeClaim.ClaimName}, true
	case source.HostPath != nil:
		return Store{HostPath: path.Join("/", source.HostPath.Path)}, true
	case source.NFS != nil:
		return Store{NFSServer: source.NFS.Server, NFSPath: path.Join("/", source.NFS.Path)}, true
	}
	return Store{}, false
}

// Source returns the volume with which another pod mounts the store.
func (s Store) Source() corev1.VolumeSource {
	switch {
	case s.HostPath != "":
		return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: s.HostPath, Type: new(corev1.HostPathDirectory)}}
	case s.NFSServer != "":
		return corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: s.NFSServer, Path: s.NFSPath}}
	}
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: s.Claim}}
}

// Volume returns what nothing else may write to during a collection: the whole of a PVC, or only the rootdirectory of
// a host path, an export or a bucket. The node matters only to a host path.
func (s Store) Volume(namespace, node string) storage.Volume {
	switch {
	case s.Bucket != "":
		return storage.Volume{Namespace: namespace, Bucket: "s3://" + path.Join(s.Bucket, s.Dir), NewFinder: func(cluster *kube.Cluster) storage.Finder {
			reader := NewReader(cluster, namespace)
			reader.missingIsEmpty = true
			return func(ctx context.Context, spec *corev1.PodSpec) ([]corev1.Container, error) {
				return reader.users(ctx, spec, s)
			}
		}}
	case s.HostPath != "":
		return storage.Volume{Node: node, Path: path.Join(s.HostPath, s.Dir)}
	case s.NFSServer != "":
		return storage.Volume{Server: s.NFSServer, Path: path.Join(s.NFSPath, s.Dir)}
	}
	return storage.Volume{Namespace: namespace, Claim: s.Claim}
}

func (s Store) String() string {
	if s.Endpoint != "" {
		return fmt.Sprintf("%s at %s", s.Volume("", ""), s.Endpoint)
	}
	if s.Claim == "" {
		return s.Volume("", "").String()
	}
	return fmt.Sprintf("directory %s of PVC %s", s.Dir, s.Claim)
}
