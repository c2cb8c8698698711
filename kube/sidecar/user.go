package sidecar

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// RunAs returns the security context that makes a container of Drydock's image the registry's user,
// whatever user the image names. Where the spec leaves the user to the registry's image, it is taken from
// a pod's status, or else from the gate, or else to be root, as in the official images.
func RunAs(spec *corev1.PodSpec, registry *corev1.Container, pods []corev1.Pod) (*corev1.SecurityContext, error) {
	pod := cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(registry.SecurityContext.DeepCopy(), &corev1.SecurityContext{})
	if cmp.Or(own.RunAsUser, pod.RunAsUser) != nil {
		return own, nil
	}
	user, group := observedUser(spec, registry.Name, pods)
	if nonRoot := cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot, new(false)); user == nil && *nonRoot {
		return nil, api.Refused("only the image of container %s knows its user, and the gate and the executor must be the same; "+
			"set securityContext.runAsUser", registry.Name)
	}
	own.RunAsUser = cmp.Or(user, new(int64(0)))
	if cmp.Or(own.RunAsGroup, pod.RunAsGroup) == nil {
		own.RunAsGroup = group
	}
	return own, nil
}

// observedUser leaves out the group 0, which is the default, so that a pod's start changes no answer.
func observedUser(spec *corev1.PodSpec, container string, pods []corev1.Pod) (user, group *int64) {
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name != container || status.User == nil || status.User.Linux == nil {
				continue
			}
			if status.User.Linux.GID != 0 {
				group = &status.User.Linux.GID
			}
			return &status.User.Linux.UID, group
		}
	}
	if gate := gateOf(spec); gate != nil && gate.SecurityContext != nil {
		return gate.SecurityContext.RunAsUser, gate.SecurityContext.RunAsGroup
	}
	return nil, nil
}
