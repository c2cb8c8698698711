package sidecar

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// RunAs returns a security context that makes a Drydock container run as the same user as the registry. If the pod spec
// leaves the user to the registry's image, RunAs takes the user from a running pod, or else from the attached
// gate. Failing both, it assumes root, as in the official images.
func RunAs(spec *corev1.PodSpec, registry *corev1.Container, pods []corev1.Pod) (*corev1.SecurityContext, error) {
	pod := cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(registry.SecurityContext.DeepCopy(), &corev1.SecurityContext{})
	if cmp.Or(own.RunAsUser, pod.RunAsUser) != nil {
		return own, nil
	}
	user, group := observedUser(spec, registry.Name, pods)
	nonRoot := cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot, new(false))
	if user == nil && *nonRoot {
		return nil, api.Refused("the user of container %s is set only in its image, "+
			"and the gate and Drydock's Job must run as that same user; "+
			"set securityContext.runAsUser on the container", registry.Name)
	}
	own.RunAsUser = cmp.Or(user, new(int64(0)))
	if cmp.Or(own.RunAsGroup, pod.RunAsGroup) == nil {
		own.RunAsGroup = group
	}
	return own, nil
}

// observedUser returns the user and group that a pod or the attached gate shows. It omits group 0, which is
// the default, so that the result is the same before and after the registry's first pod starts.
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
		if user := admittedUser(&pod.Spec, container); user != nil {
			return user, nil
		}
	}
	gate := gateOf(spec)
	if gate != nil && gate.SecurityContext != nil {
		return gate.SecurityContext.RunAsUser, gate.SecurityContext.RunAsGroup
	}
	return nil, nil
}

// admittedUser returns the user that admission gave a container, as OpenShift does, or nil.
func admittedUser(pod *corev1.PodSpec, container string) *int64 {
	for _, c := range pod.Containers {
		if c.Name == container {
			return cmp.Or(cmp.Or(c.SecurityContext, &corev1.SecurityContext{}).RunAsUser,
				cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{}).RunAsUser)
		}
	}
	return nil
}
