package kube

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The webhooks of EKS (for IRSA and Pod Identity) and of Azure Workload Identity give a pod the cloud identity of its
// service account. Each adds one of these volumes to the pod, and a mount of it and some of these variables to each
// container. An executor has its workload's service account, so it gains nothing that the workload lacks.
var (
	identityVolumes   = []string{"aws-iam-token", "eks-pod-identity-token", "azure-identity-token"}
	identityVariables = []string{
		"AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_REGION", "AWS_REGION",
		"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST",
		"AZURE_KUBERNETES_TOKEN_PROXY", "AZURE_KUBERNETES_SNI_NAME", "AZURE_KUBERNETES_CA_FILE", "AZURE_KUBERNETES_CA_DATA",
	}
)

// azureVolumePrefix begins the volume's name since Azure Workload Identity 1.6. A hash of the pod's name follows.
const azureVolumePrefix = "azure-workload-identity-reserved-"

// withoutIdentity returns an admitted pod's spec without what such webhooks have added to the wanted one. Anything that
// only resembles those additions stays, and so is seen as a difference.
func withoutIdentity(want, admitted *corev1.PodSpec) *corev1.PodSpec {
	got := admitted.DeepCopy()
	// A pod has several tokens if it has an identity in two clouds, or if Azure's webhook saw it under two names.
	for _, token := range admitted.Volumes {
		if !isIdentityToken(token) {
			continue
		}
		named := func(v corev1.Volume) bool { return v.Name == token.Name }
		if !slices.ContainsFunc(want.Volumes, named) {
			got.Volumes = slices.DeleteFunc(got.Volumes, named)
		}
		for _, own := range Containers(want) {
			for _, containers := range [][]corev1.Container{got.InitContainers, got.Containers} {
				i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == own.Name })
				if i >= 0 {
					dropIdentity(&own, &containers[i], token.Name)
				}
			}
		}
	}
	return got
}

// isIdentityToken reports whether a volume holds only a token that is meant for a cloud. A token without an audience, or with
// the API server's, would give access to Kubernetes instead.
func isIdentityToken(v corev1.Volume) bool {
	azure := strings.HasPrefix(v.Name, azureVolumePrefix)
	if v.Projected == nil || !azure && !slices.Contains(identityVolumes, v.Name) {
		return false
	}
	sources := v.Projected.Sources
	if azure {
		sources = slices.DeleteFunc(slices.Clone(sources), isAzureCA)
	}
	if len(sources) != 1 {
		return false
	}
	token := sources[0].ServiceAccountToken
	return token != nil && token.Audience != "" && !strings.Contains(token.Audience, "kubernetes.default")
}

// isAzureCA reports whether a source is the certificate that Azure's webhook adds for a custom token endpoint.
func isAzureCA(source corev1.VolumeProjection) bool {
	const file = "ca-cert/ca.crt"
	if source.ConfigMap != nil {
		return slices.Equal(source.ConfigMap.Items, []corev1.KeyToPath{{Key: "ca.crt", Path: file}})
	}
	return source.ClusterTrustBundle != nil && source.ClusterTrustBundle.Path == file
}

func dropIdentity(want, got *corev1.Container, token string) {
	got.Env = slices.DeleteFunc(got.Env, func(v corev1.EnvVar) bool {
		own := slices.ContainsFunc(want.Env, func(w corev1.EnvVar) bool { return w.Name == v.Name })
		return slices.Contains(identityVariables, v.Name) && v.ValueFrom == nil && !own
	})
	got.VolumeMounts = slices.DeleteFunc(got.VolumeMounts, func(m corev1.VolumeMount) bool {
		// Anywhere else, the mount could hide a program or some of the data.
		hides := !strings.HasPrefix(path.Clean(m.MountPath)+"/", "/var/run/secrets/") || hidesOwnMount(want, m.MountPath)
		return m.Name == token && m.ReadOnly && !hides
	})
}
