package sidecar

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
)

// labelZarf, with the value "ignore", keeps Zarf's webhook from pointing a pod's images at Zarf's registry. That registry
// cannot hold Drydock's image, because it could not restart then.
const labelZarf = "zarf.dev/agent"

// Exemptions returns the labels that exempt the registry's pods from a webhook, and that Drydock's pods need too.
func (l *Live) Exemptions() map[string]string {
	if value, set := l.state.Template.Labels[labelZarf]; set {
		return map[string]string{labelZarf: value}
	}
	return nil
}

// Access returns what a container needs in order to use the registry's bucket.
func (l *Live) Access() (kuberegistry.Access, error) {
	access, err := l.BucketAccess(l.Pod)
	if err != nil {
		return access, fmt.Errorf("%s %s/%s: %w", l.Subject.Kind, l.Subject.Namespace, l.Subject.Name, err)
	}
	return access, nil
}

// Beside returns a pod in which the container reaches the store as the registry does, at the same Root. The pod runs on
// the node, or if that is empty, wherever the registry may.
func (d Deployment) Beside(
	ctx context.Context, live *Live, container corev1.Container, node string, readOnly bool,
) (pod corev1.PodTemplateSpec, err error) {
	source := live.Pod
	pod.Labels = live.Exemptions()
	pod.Spec = corev1.PodSpec{
		Containers:      []corev1.Container{container},
		SecurityContext: source.SecurityContext, HostUsers: source.HostUsers,
		Tolerations: slices.Clone(source.Tolerations), NodeSelector: source.NodeSelector,
		// The service account is copied because it may have image pull secrets, or a role for the bucket. Its token for
		// Kubernetes is not mounted.
		ImagePullSecrets: source.ImagePullSecrets, ServiceAccountName: source.ServiceAccountName,
	}
	if node != "" {
		pod.Spec.Affinity, pod.Spec.NodeSelector = kube.OnNode(node), nil
	} else if source.Affinity != nil && source.Affinity.NodeAffinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: source.Affinity.NodeAffinity}
	}
	if live.Store.InBucket() {
		err = reachBucket(&pod.Spec, live)
	} else {
		err = d.mountStore(ctx, &pod, live, readOnly)
	}
	return pod, err
}

// reachBucket lets a pod find the bucket as the registry's pods do, and use their credentials.
func reachBucket(pod *corev1.PodSpec, live *Live) error {
	access, err := live.Access()
	if err != nil {
		return err
	}
	pod.Containers[0].Env, pod.Containers[0].VolumeMounts, pod.Volumes = access.Env, access.Mounts, access.Volumes
	pod.HostAliases, pod.DNSPolicy, pod.DNSConfig = live.Pod.HostAliases, live.Pod.DNSPolicy, live.Pod.DNSConfig
	return nil
}

// mountStore gives a pod the registry's volume. Such a pod has no use for an AWS role that its service account may have,
// so it asks EKS's webhook to leave that out.
func (d Deployment) mountStore(ctx context.Context, pod *corev1.PodTemplateSpec, live *Live, readOnly bool) error {
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = []corev1.VolumeMount{
		{Name: "store", MountPath: live.Mount.MountPath, SubPath: live.Mount.SubPath, ReadOnly: readOnly},
	}
	pod.Spec.Volumes = []corev1.Volume{{Name: "store", VolumeSource: kuberegistry.SourceOf(live.Store)}}
	pod.Annotations = map[string]string{"eks.amazonaws.com/skip-containers": container.Name}
	level, err := d.StoreLevel(ctx, live.Store)
	*pod = kube.WithSELinuxLevel(*pod, level)
	return err
}
