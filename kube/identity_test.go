package kube

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// admitted is an executor's pod after EKS's webhook has given it a role for IRSA.
const admitted = `
volumes:
  - {name: aws-iam-token, projected: {defaultMode: 420, sources: [{serviceAccountToken: {audience: sts.amazonaws.com, expirationSeconds: 86400, path: token}}]}}
  - {name: data, emptyDir: {}}
initContainers:
  - {name: first, env: [{name: AWS_ROLE_ARN, value: role}], volumeMounts: [{name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount, readOnly: true}]}
containers:
  - name: executor
    env:
      - {name: AWS_REGION, value: own}
      - {name: AWS_STS_REGIONAL_ENDPOINTS, value: regional}
      - {name: AWS_ROLE_ARN, value: role}
      - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/secrets/eks.amazonaws.com/serviceaccount/token}
    volumeMounts:
      - {name: data, mountPath: /var/run/secrets/own}
      - {name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount, readOnly: true}`

// differenceWith compares the admitted pod with its template, after replacing pairs of texts in it.
func differenceWith(t *testing.T, replacements ...string) string {
	t.Helper()
	var template corev1.PodTemplateSpec
	var got corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{volumes: [{name: data, emptyDir: {}}], initContainers: [{name: first}],
		containers: [{name: executor, env: [{name: AWS_REGION, value: own}], volumeMounts: [{name: data, mountPath: /var/run/secrets/own}]}]}`), &template.Spec))
	require.NoError(t, yaml.UnmarshalStrict([]byte(strings.NewReplacer(replacements...).Replace(admitted)), &got))
	got.SchedulingGates = []corev1.PodSchedulingGate{{Name: SchedulingGate}}
	return Leeway{}.Difference(&template, []string{Finalizer}, &got)
}

func TestAnExecutorMayGainItsServiceAccountsRole(t *testing.T) {
	require.Empty(t, differenceWith(t))
	require.Empty(t, differenceWith(t, "aws-iam-token", "eks-pod-identity-token", "sts.amazonaws.com", "pods.eks.amazonaws.com",
		"AWS_ROLE_ARN", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
}

func TestAnExecutorMayGainAzuresTokenUnderAHashedName(t *testing.T) {
	const name, token = "azure-workload-identity-reserved-0f343b0931126a20f133d67c2b018a", "path: token}}"
	azure := func(more ...string) string {
		return differenceWith(t, append(more, "aws-iam-token", name, "sts.amazonaws.com", "'api://AzureADTokenExchange'",
			"eks.amazonaws.com/serviceaccount", "azure/wi", "AWS_ROLE_ARN", "AZURE_CLIENT_ID",
			"AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_FEDERATED_TOKEN_FILE")...)
	}
	require.Empty(t, azure())
	require.Empty(t, azure(token, token+", {configMap: {name: ca, items: [{key: ca.crt, path: ca-cert/ca.crt}]}}",
		"AWS_STS_REGIONAL_ENDPOINTS", "AZURE_KUBERNETES_TOKEN_PROXY"))
	require.Empty(t, azure(token, token+", {clusterTrustBundle: {signerName: example.com/ca, path: ca-cert/ca.crt}}"))
	const second = "\n  - {name: aws-iam-token, projected: {sources: [{serviceAccountToken: {audience: sts}}]}}"
	require.Empty(t, azure("\nvolumes:", "\nvolumes:"+second))

	require.Contains(t, azure(token, token+", {configMap: {name: settings}}"), "volume "+name+" (projected) was added")
	require.Contains(t, azure(token, token+", {secret: {name: s}}"), "volume "+name+" (projected) was added")
}

func TestAnExecutorMayGainNothingThatOnlyResemblesARole(t *testing.T) {
	const dir = "mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount"
	for name, c := range map[string]struct{ old, replacement, want string }{
		"another variable":             {"AWS_STS_REGIONAL_ENDPOINTS", "AWS_ENDPOINT_URL", "[env.AWS_ENDPOINT_URL]"},
		"its own variable changed":     {"value: own", "value: other", "[env.AWS_REGION]"},
		"a variable from a Secret":     {"value: regional", "valueFrom: {secretKeyRef: {name: s, key: k}}", "[env.AWS_STS_REGIONAL_ENDPOINTS]"},
		"a token for Kubernetes":       {"audience: sts.amazonaws.com, ", "", "volume aws-iam-token (projected) was added"},
		"the API server's audience":    {"sts.amazonaws.com", "'https://kubernetes.default.svc'", "volume aws-iam-token (projected) was added"},
		"a Secret beside the token":    {"path: token}}", "path: token}}, {secret: {name: s}}", "volume aws-iam-token (projected) was added"},
		"another volume":               {"aws-iam-token", "other", "volume other (projected) was added"},
		"a mount over the program":     {dir, "mountPath: /var/run/secrets/../../../usr/local/bin", "was mounted at"},
		"a mount over some of its own": {dir, "mountPath: /var/run/secrets/own/part", "no setting allows that"},
	} {
		require.Contains(t, differenceWith(t, c.old, c.replacement), c.want, name)
	}
}
