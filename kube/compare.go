package kube

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// jobDifference describes how a live Job differs from the expected one, or returns "".
func jobDifference(want, got *batchv1.Job) string {
	// Every change to a Job's spec raises its generation. Drydock makes exactly one, when it resumes the Job, so any
	// higher generation means that someone else has edited it.
	generation := int64(1)
	if got.Annotations[annotationResumed] != "" {
		generation++
	}
	return cmp.Or(
		differs("parallelism", want.Spec.Parallelism, got.Spec.Parallelism),
		differs("backoffLimit", want.Spec.BackoffLimit, got.Spec.BackoffLimit),
		PodDifference(&want.Spec.Template, got.Spec.Template.Finalizers, &got.Spec.Template.Spec),
		differs("spec", generation, got.Generation),
	)
}

// PodDifference describes how a pod differs from its template in anything that decides what runs, as which user, where,
// or on which data. It returns "" if there is no such difference. Admission controllers are allowed to add tolerations,
// resources, labels, image pull secrets, and the AWS role of the pod's service account.
func PodDifference(template *corev1.PodTemplateSpec, finalizers []string, spec *corev1.PodSpec) string {
	want, got := &template.Spec, withoutIdentity(&template.Spec, spec)
	gated := slices.Contains(got.SchedulingGates, corev1.PodSchedulingGate{Name: SchedulingGate})
	return cmp.Or(
		differs("scheduling gate", true, gated),
		differs("finalizer", true, slices.Contains(finalizers, Finalizer)),
		differs("nodeName", want.NodeName, got.NodeName),
		differs("affinity", want.Affinity, got.Affinity),
		differs("restartPolicy", want.RestartPolicy, got.RestartPolicy),
		differs("service account", cmp.Or(want.ServiceAccountName, "default"), cmp.Or(got.ServiceAccountName, "default")),
		differs("service-account token", want.AutomountServiceAccountToken, got.AutomountServiceAccountToken),
		differs("securityContext", want.SecurityContext, got.SecurityContext),
		differs("host namespaces", []bool{want.HostPID, want.HostIPC, want.HostNetwork}, []bool{got.HostPID, got.HostIPC, got.HostNetwork}),
		differs("volumes", volumes(want), volumes(got)),
		differs("init containers", len(want.InitContainers), len(got.InitContainers)),
		containersDifference(Containers(want), Containers(got)),
	)
}

func containersDifference(want, got []corev1.Container) string {
	if len(want) != len(got) {
		return fmt.Sprintf("it has %d containers instead of %d", len(got), len(want))
	}
	for i, w := range want {
		g := got[i]
		if difference := cmp.Or(
			differs("name", w.Name, g.Name),
			differs("image", w.Image, g.Image),
			differs("command", w.Command, g.Command),
			differs("args", w.Args, g.Args),
			differs("workingDir", w.WorkingDir, g.WorkingDir),
			differs("env", env(w), env(g)),
			differs("envFrom", w.EnvFrom, g.EnvFrom),
			differs("volumeMounts", w.VolumeMounts, g.VolumeMounts),
			differs("volumeDevices", w.VolumeDevices, g.VolumeDevices),
			differs("securityContext", w.SecurityContext, g.SecurityContext),
			differs("restartPolicy", w.RestartPolicy, g.RestartPolicy),
			differs("lifecycle", w.Lifecycle == nil, g.Lifecycle == nil),
		); difference != "" {
			return fmt.Sprintf("in container %s, %s", w.Name, difference)
		}
	}
	return ""
}

// differs returns a description if want and got differ. It names only the field, because the values may be secret.
func differs[T any](field string, want, got T) string {
	if equality.Semantic.DeepEqual(want, got) {
		return ""
	}
	return "its " + field + " changed"
}

// volumes returns a spec's volumes without the fields that the API server fills in.
func volumes(spec *corev1.PodSpec) []corev1.Volume {
	all := spec.DeepCopy().Volumes
	for _, v := range all {
		switch {
		case v.ConfigMap != nil:
			v.ConfigMap.DefaultMode = nil
		case v.Secret != nil:
			v.Secret.DefaultMode = nil
		case v.Projected != nil:
			v.Projected.DefaultMode = nil
		case v.DownwardAPI != nil:
			v.DownwardAPI.DefaultMode = nil
			for _, item := range v.DownwardAPI.Items {
				if item.FieldRef != nil {
					item.FieldRef.APIVersion = ""
				}
			}
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode = nil
		case v.HostPath != nil && v.HostPath.Type == nil:
			v.HostPath.Type = new(corev1.HostPathUnset)
		}
	}
	return all
}

// env returns a container's variables without the fields that the API server fills in.
func env(container corev1.Container) []corev1.EnvVar {
	all := container.DeepCopy().Env
	for _, v := range all {
		if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil {
			v.ValueFrom.FieldRef.APIVersion = ""
		}
	}
	return all
}
