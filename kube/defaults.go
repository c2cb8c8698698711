package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// withDefaults returns a copy of a spec in which the fields that are compared have the API server's defaults, so that a
// template and the pod made from it look alike.
func withDefaults(spec *corev1.PodSpec) *corev1.PodSpec {
	spec = spec.DeepCopy()
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, "default")
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	for _, container := range Containers(spec) {
		for _, v := range container.Env {
			if from := v.ValueFrom; from != nil {
				defaultField(from.FieldRef)
				if from.FileKeyRef != nil {
					from.FileKeyRef.Optional = cmp.Or(from.FileKeyRef.Optional, new(false))
				}
			}
		}
	}
	return spec
}

func defaultVolume(v *corev1.VolumeSource) {
	mode := new(corev1.SecretVolumeSourceDefaultMode)
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.ConfigMap != nil:
		v.ConfigMap.DefaultMode = cmp.Or(v.ConfigMap.DefaultMode, mode)
	case v.Secret != nil:
		v.Secret.DefaultMode = cmp.Or(v.Secret.DefaultMode, mode)
	case v.DownwardAPI != nil:
		v.DownwardAPI.DefaultMode = cmp.Or(v.DownwardAPI.DefaultMode, mode)
		defaultFiles(v.DownwardAPI.Items)
	case v.Projected != nil:
		v.Projected.DefaultMode = cmp.Or(v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			defaultProjection(source)
		}
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		claim := &v.Ephemeral.VolumeClaimTemplate.Spec
		claim.VolumeMode = cmp.Or(claim.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	case v.HostPath != nil:
		v.HostPath.Type = cmp.Or(v.HostPath.Type, new(corev1.HostPathUnset))
	case v.Image != nil:
		// The default depends on the tag. As with a container, admission may choose when the image is pulled.
		v.Image.PullPolicy = ""
	case v.ISCSI != nil:
		v.ISCSI.ISCSIInterface = cmp.Or(v.ISCSI.ISCSIInterface, "default")
	case v.RBD != nil:
		v.RBD.RBDPool, v.RBD.RadosUser = cmp.Or(v.RBD.RBDPool, "rbd"), cmp.Or(v.RBD.RadosUser, "admin")
		v.RBD.Keyring = cmp.Or(v.RBD.Keyring, "/etc/ceph/keyring")
	case v.AzureDisk != nil:
		disk := v.AzureDisk
		disk.CachingMode, disk.Kind = cmp.Or(disk.CachingMode,
			new(corev1.AzureDataDiskCachingReadWrite)), cmp.Or(disk.Kind, new(corev1.AzureSharedBlobDisk))
		disk.FSType, disk.ReadOnly = cmp.Or(disk.FSType, new("ext4")), cmp.Or(disk.ReadOnly, new(false))
	}
}

func defaultProjection(source corev1.VolumeProjection) {
	switch {
	case source.DownwardAPI != nil:
		defaultFiles(source.DownwardAPI.Items)
	case source.ServiceAccountToken != nil:
		source.ServiceAccountToken.ExpirationSeconds = cmp.Or(source.ServiceAccountToken.ExpirationSeconds, new(int64(3600)))
	case source.PodCertificate != nil:
		source.PodCertificate.MaxExpirationSeconds = cmp.Or(source.PodCertificate.MaxExpirationSeconds, new(int32(86400)))
	}
}

func defaultFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultField(file.FieldRef)
	}
}

func defaultField(field *corev1.ObjectFieldSelector) {
	if field != nil {
		field.APIVersion = cmp.Or(field.APIVersion, "v1")
	}
}
