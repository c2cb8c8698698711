package job

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/stop"
)

func configWith(t *testing.T, overlay string) Config {
	t.Helper()
	c := Config{
		Namespace: "shop", Workloads: []stop.Workload{{Kind: stop.Deployment, Name: "app"}}, Claims: []string{"data"},
		Parameters: map[string]Parameter{"DAYS": {Pattern: "[0-9]+"}},
		Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "tool"}}}},
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(overlay), &c))
	return c
}

func inSpec(fields string) string { return "template: {spec: {" + fields + "}}" }

func inContainer(fields string) string {
	return inSpec("containers: [{name: main, image: tool, " + fields + "}]")
}

func mounting(claim, options string) string {
	return inSpec("volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}], " +
		"containers: [{name: main, image: tool, volumeMounts: [{name: v, mountPath: /v, " + options + "}]}]")
}

func TestJobConfigAcceptsWhatKeepsTheProtocol(t *testing.T) {
	for _, overlay := range []string{
		"workloads: []", inSpec("restartPolicy: Never, automountServiceAccountToken: false"),
		inContainer(`args: ['echo "$DAYS" $(date)']`), mounting("data", ""), mounting("backups", "readOnly: true"),
		"template: {metadata: {labels: {team: shop}}}",
	} {
		require.NoError(t, configWith(t, overlay).Validate(), overlay)
	}
}

func TestJobConfigRefusesWhatWouldDefeatTheProtocol(t *testing.T) {
	for _, c := range [][2]string{
		{"namespace: ''", "namespace must"},
		{"claims: []", "claims is empty"},
		{`claims: ['a"] || true']`, "not a valid PVC name"},
		{"claims: [data, data]", "twice"},
		{"workloads: [{kind: DaemonSet, name: app}]", "kind must be"},
		{"workloads: [{kind: CronJob, name: a}, {kind: CronJob, name: a}]", "twice"},
		{"parameters: {A: {}}", "no pattern"},
		{"parameters: {A: {pattern: 'a)|(b'}}", "the pattern of A"},
		{"parameters: {A: {pattern: a, default: b}}", "must match"},
		{"parameters: {A=B: {pattern: a}}", "not a parameter's name"},
		{"template: {metadata: {finalizers: [a/b]}}", "only labels and annotations"},
		{"template: {metadata: {labels: {drydock.io/operation: x}}}", "reserved for Drydock"},
		{inSpec("containers: []"), "containers is empty"},
		{inSpec("nodeName: a"), "before the workloads have stopped"},
		{inSpec("restartPolicy: OnFailure"), "twice"},
		{inSpec("schedulingGates: [{name: a}]"), "own scheduling gate"},
		{inSpec("automountServiceAccountToken: true"), "no service-account token"},
		{inSpec("volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]"), "no service-account token"},
		{inSpec("volumes: [{name: drydock-input}]"), "reserved for Drydock"},
		{inSpec("securityContext: {fsGroupChangePolicy: Always}"), "OnRootMismatch"},
		{inSpec("initContainers: [{name: side, image: tool, restartPolicy: Always}]"), "twice"},
		{inContainer("volumeMounts: [{name: v, mountPath: /etc/drydock/}]"), "reserved for Drydock"},
		{inContainer("env: [{name: DAYS, value: '1'}]"), "both a variable and a parameter"},
		{inContainer("args: ['echo $(DAYS)']"), "would paste"},
		{inContainer("volumeMounts: [{name: v, mountPath: /v, subPathExpr: $(DAYS)}]"), "would paste"},
		{mounting("backups", ""), "would write to PVC backups"},
	} {
		err := configWith(t, c[0]).Validate()
		require.ErrorContains(t, err, c[1], c[0])
		require.Equal(t, api.CauseBadInput, api.CauseOf(err))
	}
}
