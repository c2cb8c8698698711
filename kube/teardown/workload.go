package teardown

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
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		corev1.PodSpec `json:",inline"`
		Template       *corev1.PodTemplateSpec        `json:"template"`
		JobTemplate    *batchv1.JobTemplateSpec       `json:"jobTemplate"`
		Claims         []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"spec"`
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
	u.use(app.ServiceAccount, u.Account)
	for _, secret := range pod.Spec.ImagePullSecrets {
		u.use(app.Secret, secret.Name)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		u.container(&container)
	}
	for _, volume := range pod.Spec.Volumes {
		u.volume(&volume)
	}
	for _, claim := range w.Spec.Claims {
		u.ClaimPrefixes = append(u.ClaimPrefixes, claim.Name+"-"+w.Metadata.Name+"-")
	}
	return &u.Details
}

type usage struct {
	app.Details
	namespace string
}

func (u *usage) use(kind schema.GroupKind, name string) {
	u.Uses = append(u.Uses, app.Key{GroupKind: kind, Namespace: u.namespace, Name: name})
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
