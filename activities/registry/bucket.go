package registry

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// bucketMode is online whenever a gate can be running, on whichever nodes, because gates and the executor meet in the
// bucket.
func bucketMode(writers []corev1.Pod) sidecar.Mode {
	if slices.ContainsFunc(writers, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }) {
		return sidecar.Online
	}
	return sidecar.Exclusive
}

func bucketAccess(registry *sidecar.Live) (kuberegistry.Access, error) {
	access, err := registry.BucketAccess(registry.Pod)
	if err != nil {
		return access, fmt.Errorf("%s %s/%s: %w", registry.Subject.Kind, registry.Subject.Namespace, registry.Subject.Name, err)
	}
	return access, nil
}

// reachBucket lets an executor's pod find the bucket as the registry's pods do, and use their credentials.
func reachBucket(pod *corev1.PodSpec, registry *sidecar.Live) error {
	access, err := bucketAccess(registry)
	if err != nil {
		return err
	}
	pod.Containers[0].Env, pod.Containers[0].VolumeMounts, pod.Volumes = access.Env, access.Mounts, access.Volumes
	pod.HostAliases, pod.DNSPolicy, pod.DNSConfig = registry.Pod.HostAliases, registry.Pod.DNSPolicy, registry.Pod.DNSConfig
	return nil
}
