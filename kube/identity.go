package kube

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// On EKS, amazon-eks-pod-identity-webhook gives a pod the AWS role of its service account, for both IRSA and Pod Identity.
// It adds one of these volumes to the pod, and a mount of it and some of these variables to each container. An executor
// has its workload's service account, so it gains nothing that the workload lacks.
var (
	identityVolumes   = []string{"aws-iam-token", "eks-pod-identity-token"}
	identityVariables = []string{
		"AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_REGION", "AWS_REGION",
	}
)

// withoutIdentity returns an admitted pod's spec without what that webhook has added to the wanted one. Anything that
// only resembles those additions stays, and so is seen as a difference.
func withoutIdentity(want, admitted *corev1.PodSpec) *corev1.PodSpec {
	at := slices.IndexFunc(admitted.Volumes, isIdentityToken)
	if at < 0 {
		return admitted
	}
	got, token := admitted.DeepCopy(), admitted.Volumes[at].Name
	if !slices.ContainsFunc(want.Volumes, func(v corev1.Volume) bool { return v.Name == token }) {
		got.Volumes = slices.Delete(got.Volumes, at, at+1)
	}
	for i := range min(len(want.InitContainers), len(got.InitContainers)) {
		dropIdentity(&want.InitContainers[i], &got.InitContainers[i], token)
	}
	for i := range min(len(want.Containers), len(got.Containers)) {
		dropIdentity(&want.Containers[i], &got.Containers[i], token)
	}
	return got
}

// isIdentityToken reports whether a volume holds only a token that is meant for AWS. A token without an audience, or with
// the API server's, would give access to Kubernetes instead.
func isIdentityToken(v corev1.Volume) bool {
	if !slices.Contains(identityVolumes, v.Name) || v.Projected == nil || len(v.Projected.Sources) != 1 {
		return false
	}
	token := v.Projected.Sources[0].ServiceAccountToken
	return token != nil && token.Audience != "" && !strings.Contains(token.Audience, "kubernetes.default")
}

func dropIdentity(want, got *corev1.Container, token string) {
	got.Env = slices.DeleteFunc(got.Env, func(v corev1.EnvVar) bool {
		own := slices.ContainsFunc(want.Env, func(w corev1.EnvVar) bool { return w.Name == v.Name })
		return slices.Contains(identityVariables, v.Name) && v.ValueFrom == nil && !own
	})
	got.VolumeMounts = slices.DeleteFunc(got.VolumeMounts, func(m corev1.VolumeMount) bool {
		// Anywhere else, the mount could hide a program or some of the data.
		dir := path.Clean(m.MountPath) + "/"
		hides := !strings.HasPrefix(dir, "/var/run/secrets/") || slices.ContainsFunc(want.VolumeMounts, func(w corev1.VolumeMount) bool {
			return strings.HasPrefix(dir, path.Clean(w.MountPath)+"/")
		})
		return m.Name == token && m.ReadOnly && !hides
	})
}
