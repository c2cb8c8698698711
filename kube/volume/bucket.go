package volume

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// Finder returns the containers of a pod that are configured to use a bucket. Nothing mounts a bucket, so only their
// settings can show that.
type Finder func(context.Context, *corev1.PodSpec) ([]corev1.Container, error)

// Use says what a writer does with the volume, as in "mounts PVC data read-write".
func (v Volume) Use() string {
	if v.InBucket() {
		return "is configured to use " + v.String()
	}
	return fmt.Sprintf("mounts %s read-write", v)
}

// Remedy says how a writer can go on running without being one.
func (v Volume) Remedy() string {
	switch {
	case v.InBucket():
		return "give it another bucket or rootdirectory"
	case v.Kind() == store.PVC:
		return "mount the PVC read-only"
	}
	return "mount the volume read-only"
}

// Users is WritingContainers for any kind of volume, including a bucket.
func (v Volume) Users(ctx context.Context, cluster *kube.Cluster, spec *corev1.PodSpec) ([]corev1.Container, error) {
	if v.InBucket() {
		return v.NewFinder(cluster)(ctx, spec)
	}
	return v.WritingContainers(spec), nil
}
