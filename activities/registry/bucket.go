package registry

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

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
