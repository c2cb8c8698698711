package registry

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/volume"
)

// storeOn returns the top of a pod's volume as a Location, or false for a kind of volume that a Job cannot share.
func storeOn(source corev1.VolumeSource) (store.Location, bool) {
	switch {
	case source.PersistentVolumeClaim != nil:
		return store.Location{Claim: source.PersistentVolumeClaim.ClaimName}, true
	case source.HostPath != nil:
		return store.Location{HostPath: path.Join("/", source.HostPath.Path)}, true
	case source.NFS != nil:
		return store.Location{NFSServer: source.NFS.Server, NFSPath: path.Join("/", source.NFS.Path)}, true
	}
	return store.Location{}, false
}

// SourceOf returns the volume with which another pod mounts a store.
func SourceOf(l store.Location) corev1.VolumeSource {
	switch l.Kind() {
	case store.HostPath:
		return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: l.HostPath, Type: new(corev1.HostPathDirectory)}}
	case store.NFS:
		return corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: l.NFSServer, Path: l.NFSPath}}
	}
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: l.Claim}}
}

// VolumeOf returns what nothing else may write to during a collection. The node matters only to a host path.
func VolumeOf(l store.Location, namespace, node string) volume.Volume {
	return volume.Volume{Location: l, Namespace: namespace, Node: node, NewFinder: func(cluster *kube.Cluster) volume.Finder {
		reader := NewReader(cluster, namespace)
		reader.missingIsEmpty = true
		return func(ctx context.Context, spec *corev1.PodSpec) ([]corev1.Container, error) {
			return reader.users(ctx, spec, l)
		}
	}}
}
