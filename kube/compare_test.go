package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

const executorPod = `
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}}
securityContext: {runAsGroup: 5}
volumes:
  - {name: data, persistentVolumeClaim: {claimName: data}}
  - {name: tools, image: {reference: "tools:1"}}
  - {name: about, projected: {sources: [{downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}
  - {name: scratch}
containers:
  - {name: main, image: "drydock:1", env: [{name: OWN, value: own}], volumeMounts: [{name: data, mountPath: /data}]}`

// afterAdmission applies a strategic merge patch to the executor's pod, and returns how the result differs.
func afterAdmission(t *testing.T, leeway Leeway, patch string) string {
	t.Helper()
	var template corev1.PodTemplateSpec
	var admitted corev1.PodSpec
	original, err := yaml.YAMLToJSON([]byte(executorPod))
	require.NoError(t, err)
	changes, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(t, err)
	patched, err := strategicpatch.StrategicMergePatch(original, changes, corev1.PodSpec{})
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(original, &template.Spec))
	require.NoError(t, yaml.UnmarshalStrict(patched, &admitted))
	admitted.SchedulingGates = []corev1.PodSchedulingGate{{Name: SchedulingGate}}
	return leeway.Difference(&template, []string{Finalizer}, &admitted)
}

const openShift = `{securityContext: {fsGroup: 1000650000, seLinuxOptions: {level: "s0:c26,c5"}, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: main, securityContext: {runAsUser: 1000650000, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}`

func TestOrdinaryChangesByAdmissionAreAccepted(t *testing.T) {
	for name, patch := range map[string]string{
		"OpenShift": openShift,
		"GKE Autopilot": `{tolerations: [{key: arch}], containers: [{name: main, resources: {limits: {cpu: 1}}, securityContext: ` +
			`{capabilities: {drop: [NET_RAW]}}}]}`,
		"a mirror": `containers: [{name: main, image: "mirror.example.com:5000/docker.io/library/drydock:1"}]`,
		"the defaults": `volumes: [{name: tools, image: {pullPolicy: IfNotPresent}}, {name: scratch, emptyDir: {}},
  {name: about, projected: {defaultMode: 420, sources: [{downwardAPI: {items: [{path: name, fieldRef: {apiVersion: v1, fieldPath: metadata.name}}]}}]}}]`,
	} {
		require.Empty(t, afterAdmission(t, Leeway{}, patch), name)
	}
}

func TestFilledInOwnersMustBeThoseOfTheWorkload(t *testing.T) {
	same := []string{"runAsUser=1000650000", "fsGroup=1000650000", `seLinuxOptions={"level":"s0:c26,c5"}`}
	require.Empty(t, afterAdmission(t, Leeway{Owners: same}, openShift))
	require.Contains(t, afterAdmission(t, Leeway{Owners: []string{"runAsUser=0", "fsGroup="}}, openShift),
		"[securityContext.fsGroup, securityContext.runAsUser, securityContext.seLinuxOptions]")
}

func TestOtherChangesAreRefusedUntilTheNamedSettingAllowsThem(t *testing.T) {
	for _, c := range []struct{ patch, difference, setting string }{
		{
			`containers: [{name: main, env: [{name: HTTPS_PROXY, value: hunter2}]}]`,
			"variable HTTPS_PROXY of container main was added", "env.HTTPS_PROXY",
		},
		{`containers: [{name: main, env: [{name: OWN, value: hunter2}]}]`, "variable OWN of container main was changed", "env.OWN"},
		{`containers: [{name: main, command: [hunter2]}]`, "the command of container main changed", "command"},
		{`containers: [{name: main, image: "drydock:2"}]`, "from drydock:1 to drydock:2", "image"},
		{`containers: [{name: main, livenessProbe: {exec: {command: [rm]}}}]`, "hooks or probes", "hooks"},
		{`containers: [{name: main, securityContext: {runAsUser: 0}}]`, "runAsUser of container main was set to 0", "securityContext.runAsUser"},
		{`containers: [{name: main, securityContext: {runAsGroup: 6}}]`, "from 5 to 6", "securityContext.runAsGroup"},
		{`containers: [{name: main, securityContext: {privileged: true}}]`, "from none to true", "securityContext.privileged"},
		{`containers: [{name: main, securityContext: {capabilities: {add: [SYS_ADMIN]}}}]`, "SYS_ADMIN", "securityContext.capabilities"},
		{`containers: [{name: agent, image: agent}]`, "container agent (image agent) was added", "containers.agent"},
		{`initContainers: [{name: agent, image: agent}]`, "container agent (image agent) was added", "initContainers.agent"},
		{
			`{volumes: [{name: ca, hostPath: {path: /etc}}], containers: [{name: main, volumeMounts: [{name: ca, mountPath: /etc/ssl}]}]}`,
			"volume ca (hostPath) was added", "volumes.ca",
		},
		{`hostAliases: [{ip: 127.0.0.1, hostnames: [s3]}]`, "its hostAliases changed", "hostAliases"},
		{`serviceAccountName: admin`, "from default to admin", "serviceAccount.name"},
		{`affinity: {podAntiAffinity: {}}`, "its affinity changed", "affinity"},
	} {
		difference := afterAdmission(t, Leeway{}, c.patch)
		require.Contains(t, difference, c.difference)
		require.Contains(t, difference, "allowChanges: ["+c.setting+"]")
		require.NotContains(t, difference, "hunter2")
		require.Empty(t, afterAdmission(t, Leeway{Allowed: []string{c.setting}}, c.patch))
	}
}

func TestNoSettingAllowsAChangeToTheDataOrTheNode(t *testing.T) {
	for _, patch := range []string{
		`volumes: [{name: data, persistentVolumeClaim: {claimName: other}}]`,
		`containers: [{name: main, volumeMounts: [{name: data, mountPath: /data, subPath: other}]}]`,
		`containers: [{name: main, volumeMounts: [{name: scratch, mountPath: /data/docker}]}]`,
		`containers: [{name: main, $patch: delete}]`,
		`affinity: null`,
		`affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: ` +
			`pool, operator: Exists}]}]}}}`,
		`nodeName: n2`,
		`restartPolicy: Always`,
	} {
		require.Contains(t, afterAdmission(t, Leeway{Allowed: []string{"*"}}, patch), "no setting allows that", patch)
	}
}

func TestAMirrorKeepsTheRepositoryAndTheVersion(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"docker.io/library/postgres:17", "localhost:7439/postgres:17"}:        true,
		{"ghcr.io/team/app:1", "mirror.example.com/ghcr/team/app:1"}:           true,
		{"team/app", "mirror.example.com/team/app:latest"}:                     true,
		{"team/app:1", "index.docker.io/team/app@sha256:aa"}:                   true,
		{"team/app:1@sha256:aa", "mirror.example.com/team/app@sha256:aa"}:      true,
		{"team/app:1@sha256:aa", "mirror.example.com/team/app:1"}:              false,
		{"team/app:1", "team/app:2@sha256:aa"}:                                 false,
		{"team/app:1", "mirror.example.com/other-team/app:1"}:                  false,
		{"images.example.com:5000/app:1", "images.example.com:5000/another:1"}: false,
	} {
		require.Equal(t, same, sameImage(pair[0], pair[1]), pair)
	}
}
