package app

import (
	"cmp"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/internal/app"
)

// workload decodes any kind in app.Workloads. It has a field for each place where those kinds keep their pod spec.
type workload struct {
	Kind     string            `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		corev1.PodSpec `json:",inline"`
		Template       *corev1.PodTemplateSpec        `json:"template"`
		JobTemplate    *batchv1.JobTemplateSpec       `json:"jobTemplate"`
		Claims         []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
		ServiceName    string                         `json:"serviceName"`
		Replicas       *int32                         `json:"replicas"`
	} `json:"spec"`
	Status status `json:"status"`
}

// finished reports whether the workload will start no container again. A Deployment's old ReplicaSet counts as finished.
func (w *workload) finished() bool {
	switch w.Kind {
	case "Pod":
		return w.Status.Phase == string(corev1.PodSucceeded) || w.Status.Phase == string(corev1.PodFailed)
	case "Job":
		complete, _ := w.Status.holds(string(batchv1.JobComplete))
		failed, _ := w.Status.holds(string(batchv1.JobFailed))
		return complete || failed
	case "ReplicaSet":
		controller := metav1.GetControllerOfNoCopy(&w.Metadata)
		return controller != nil && controller.Kind == "Deployment" && w.Spec.Replicas != nil && *w.Spec.Replicas == 0
	}
	return false
}

func workloadDetails(w *workload) *app.Details {
	pod := &corev1.PodTemplateSpec{ObjectMeta: w.Metadata, Spec: w.Spec.PodSpec}
	if w.Spec.JobTemplate != nil {
		pod = &w.Spec.JobTemplate.Spec.Template
	}
	pod = cmp.Or(w.Spec.Template, pod)
	u := &usage{namespace: w.Metadata.Namespace}
	u.PodLabels, u.Account = pod.Labels, cmp.Or(pod.Spec.ServiceAccountName, "default")
	u.Names = []string{w.Metadata.Name, u.Account}
	for _, label := range []string{"app.kubernetes.io/name", "app", "name"} {
		u.Names = append(u.Names, w.Metadata.Labels[label], pod.Labels[label])
	}
	u.Finished = w.finished()
	u.pod(&pod.Spec)
	u.use(app.Service, w.Spec.ServiceName)
	for _, claim := range w.Spec.Claims {
		u.ClaimPrefixes = append(u.ClaimPrefixes, claim.Name+"-"+w.Metadata.Name+"-")
		u.useClass(app.StorageClass, claim.Spec.StorageClassName)
	}
	for _, volume := range pod.Spec.Volumes {
		if w.Kind == "Pod" && volume.Ephemeral != nil {
			u.use(app.Claim, w.Metadata.Name+"-"+volume.Name)
		}
	}
	if metav1.GetControllerOfNoCopy(&w.Metadata) != nil && (w.Kind == "Pod" || w.Kind == "ReplicaSet") {
		// The controller stands for these as an operator or a backend. What they use still counts, because it can differ
		// from the controller's template, and because a custom controller has no template that Drydock can read.
		u.Names, u.PodLabels = nil, nil
	}
	return &u.Details
}

type usage struct {
	app.Details
	namespace string
}

func (u *usage) use(kind schema.GroupKind, name string) {
	if name != "" {
		u.Uses = append(u.Uses, app.Key{GroupKind: kind, Namespace: u.namespace, Name: name})
	}
}

func (u *usage) useClass(kind schema.GroupKind, name *string) {
	if name != nil && *name != "" {
		u.Uses = append(u.Uses, app.Key{GroupKind: kind, Name: *name})
	}
}

func (u *usage) secret(ref *corev1.LocalObjectReference) {
	if ref != nil {
		u.use(app.Secret, ref.Name)
	}
}

func (u *usage) pod(spec *corev1.PodSpec) {
	const devices = "resource.k8s.io"
	u.use(app.ServiceAccount, u.Account)
	u.useClass(app.PriorityClass, &spec.PriorityClassName)
	u.useClass(app.RuntimeClass, spec.RuntimeClassName)
	for _, secret := range spec.ImagePullSecrets {
		u.secret(&secret)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		u.container(&container)
	}
	for _, container := range spec.EphemeralContainers {
		u.container(new(corev1.Container(container.EphemeralContainerCommon)))
	}
	for _, volume := range spec.Volumes {
		u.volume(&volume)
		u.secret(volumeSecret(&volume))
	}
	for _, claim := range spec.ResourceClaims {
		u.use(schema.GroupKind{Group: devices, Kind: "ResourceClaim"}, *cmp.Or(claim.ResourceClaimName, new("")))
		u.use(schema.GroupKind{Group: devices, Kind: "ResourceClaimTemplate"}, *cmp.Or(claim.ResourceClaimTemplateName, new("")))
	}
}

func (u *usage) container(c *corev1.Container) {
	image, _, _ := strings.Cut(strings.ReplaceAll(path.Base(c.Image), "@", ":"), ":")
	u.Names = append(u.Names, c.Name, image)
	// Collect arguments and values as possible names: a field manager defaults to the program's file name, and a
	// provisioner's name is often passed as a setting.
	for _, word := range slices.Concat(c.Command, c.Args) {
		u.Names = append(u.Names, path.Base(word[strings.LastIndex(word, "=")+1:]))
	}
	for _, env := range c.Env {
		switch from := env.ValueFrom; {
		case from == nil:
			u.Names = append(u.Names, path.Base(env.Value))
		case from.ConfigMapKeyRef != nil:
			u.use(app.ConfigMap, from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			u.use(app.Secret, from.SecretKeyRef.Name)
		}
	}
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef != nil {
			u.use(app.ConfigMap, from.ConfigMapRef.Name)
		}
		if from.SecretRef != nil {
			u.use(app.Secret, from.SecretRef.Name)
		}
	}
}

func (u *usage) volume(v *corev1.Volume) {
	switch {
	case v.ConfigMap != nil:
		u.use(app.ConfigMap, v.ConfigMap.Name)
	case v.Secret != nil:
		u.use(app.Secret, v.Secret.SecretName)
	case v.PersistentVolumeClaim != nil:
		u.use(app.Claim, v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		u.useClass(app.StorageClass, v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.ConfigMap != nil {
				u.use(app.ConfigMap, source.ConfigMap.Name)
			}
			if source.Secret != nil {
				u.use(app.Secret, source.Secret.Name)
			}
		}
	}
}

// volumeSecret returns the Secret with which a volume's driver logs in, or nil.
func volumeSecret(v *corev1.Volume) *corev1.LocalObjectReference {
	switch {
	case v.CSI != nil:
		return v.CSI.NodePublishSecretRef
	case v.AzureFile != nil:
		return &corev1.LocalObjectReference{Name: v.AzureFile.SecretName}
	case v.CephFS != nil:
		return v.CephFS.SecretRef
	case v.RBD != nil:
		return v.RBD.SecretRef
	case v.ISCSI != nil:
		return v.ISCSI.SecretRef
	case v.FlexVolume != nil:
		return v.FlexVolume.SecretRef
	case v.Cinder != nil:
		return v.Cinder.SecretRef
	}
	return nil
}
