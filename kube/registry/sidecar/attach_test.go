package sidecar

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
)

func TestGateTakesThePortAndTheCertificate(t *testing.T) {
	spec := gated(t).Spec.Template.Spec
	require.Equal(t, GateContainer, spec.InitContainers[1].Name, "it starts after the volume is prepared")
	gate, registry := gateOf(&spec), &spec.Containers[0]

	assert.Equal(t, ":5000", flag(gate, "listen"))
	assert.Equal(t, "http://127.0.0.1:5081", flag(gate, "upstream"), "5080 is taken")
	assert.Equal(t, "127.0.0.1:5081", literal(registry, envAddr))
	assert.Equal(t, "/tls/tls.crt", flag(gate, "tls-cert"))
	assert.Contains(t, registry.Env, corev1.EnvVar{Name: envCertificate})
	assert.Contains(t, gate.VolumeMounts, corev1.VolumeMount{Name: "tls", MountPath: "/tls", ReadOnly: true})
	assert.Contains(t, gate.VolumeMounts, registry.VolumeMounts[0])
	assert.Equal(t, registry.SecurityContext, gate.SecurityContext)
	assert.Equal(t, bare(t).Spec.Template.Spec.Containers[0].VolumeMounts, registry.VolumeMounts, "only the gate gets the token")
}

func TestAttachingAgainChangesNothing(t *testing.T) {
	live := gated(t)
	again := plan(t, live)
	assert.Equal(t, &live.Spec.Template, again.change.applied(again.bare))
}

func TestDetachingPutsBackWhatWasReplaced(t *testing.T) {
	d, err := cluster(gated(t)).PlanDetach(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &bare(t).Spec.Template, d.plan.Want)
}

// patched applies the last of the printed YAML documents as a patch, and returns the resulting pod template.
func patched(t *testing.T, live *appsv1.Deployment, printed []byte) corev1.PodTemplateSpec {
	t.Helper()
	documents := bytes.Split(printed, []byte("---\n"))
	patch, err := yaml.YAMLToJSON(documents[len(documents)-1])
	require.NoError(t, err)
	original, err := json.Marshal(live)
	require.NoError(t, err)
	result, err := strategicpatch.StrategicMergePatch(original, patch, live)
	require.NoError(t, err)
	return parse[appsv1.Deployment](t, string(result)).Spec.Template
}

func TestPrintedPatchesMakeTheSameChanges(t *testing.T) {
	same := func(want, got corev1.PodTemplateSpec) {
		t.Helper()
		assert.Equal(t, want.Annotations, got.Annotations)
		assert.Equal(t, want.Spec.InitContainers, got.Spec.InitContainers)
		assert.ElementsMatch(t, want.Spec.Containers[0].Env, got.Spec.Containers[0].Env)
		assert.ElementsMatch(t, want.Spec.Volumes, got.Spec.Volumes)
	}
	attach, err := plan(t, bare(t)).Patch()
	require.NoError(t, err)
	text, err := json.Marshal(gated(t))
	require.NoError(t, err)
	same(parse[appsv1.Deployment](t, string(text)).Spec.Template, patched(t, bare(t), attach))

	assert.NotContains(t, string(attach), "$setElementOrder")

	again, err := plan(t, gated(t)).Patch()
	require.NoError(t, err)
	assert.Equal(t, patched(t, bare(t), attach), patched(t, bare(t), again), "the patch is complete even if the gate is attached")

	d, err := cluster(gated(t)).PlanDetach(t.Context())
	require.NoError(t, err)
	detach, err := d.Patch()
	require.NoError(t, err)
	same(bare(t).Spec.Template, patched(t, gated(t), detach))
}

func TestRefusesAGateImageFromTheSameRegistry(t *testing.T) {
	d := cluster(bare(t),
		parse[corev1.Service](t, `{metadata: {namespace: ns, name: hub}, spec: {selector: {app: registry}, clusterIPs: `+
			`[10.96.0.9], ports: [{port: 443, nodePort: 30500}]}}`),
		parse[corev1.Service](t, `{metadata: {namespace: ns, name: other}, spec: {selector: {app: other}, clusterIPs: [10.96.0.10]}}`),
		parse[corev1.Pod](t, `{metadata: {namespace: ns, name: p, labels: {app: registry}}, status: {podIPs: [{ip: 10.244.0.7}]}}`),
		parse[networkingv1.Ingress](t, `{metadata: {namespace: ns, name: web}, spec: {rules: [
			{host: images.example, http: {paths: [{backend: {service: {name: hub}}}]}},
			{host: other.example, http: {paths: [{backend: {service: {name: other}}}]}}]}}`),
	)
	for host, via := range map[string]string{
		"hub.ns:5000": "Service hub", "hub.ns.svc.cluster.local": "Service hub", "10.96.0.9:443": "Service hub",
		"node-3.example:30500": "Service hub", "Images.example": "Ingress web", "10.244.0.7:5000": "pod p",
		"localhost:5443": "hostPort 5443", "alias.example:443": "--host",
		"other.example": "", "10.96.0.10": "", "localhost": "", "hub.ns.example": "", "alias.example:5000": "", "ghcr.io": "",
	} {
		_, err := d.PlanGate(t.Context(), Gate{Image: host + "/tools/drydock:1", Hosts: []string{"https://alias.example"}})
		if via == "" {
			assert.NoError(t, err, host)
		} else if assert.ErrorContains(t, err, "same registry (by "+via+")", host) {
			assert.Equal(t, api.CauseRefused, api.CauseOf(err))
		}
	}
}

func TestWarnsOfASlowOrStuckRestart(t *testing.T) {
	live, claim := plan(t, bare(t)).plan.Live, &corev1.PersistentVolumeClaim{}
	live.Template.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(1000))}
	got := warnings(live, claim)
	require.Len(t, got, 2)
	assert.Contains(t, got[0], "OnRootMismatch")
	assert.Contains(t, got[1], "Recreate")

	live.Template.Spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	assert.Empty(t, warnings(live, claim))
}

func TestRunsAsTheRegistrysUser(t *testing.T) {
	running := []corev1.Pod{*parse[corev1.Pod](t, `status: {containerStatuses: [{name: r, user: {linux: {uid: 7, gid: 8}}}]}`)}
	for name, c := range map[string]struct {
		spec string
		pods []corev1.Pod
		want string
	}{
		"the pod's":          {`{securityContext: {runAsUser: 5}, containers: [{name: r}]}`, running, `{}`},
		"the official image": {`{containers: [{name: r}]}`, nil, `{runAsUser: 0}`},
		"a running pod's": {
			`{containers: [{name: r, securityContext: {runAsNonRoot: true}}]}`, running, `{runAsNonRoot: true, runAsUser: 7, runAsGroup: 8}`,
		},
		"the gate's": {
			`{initContainers: [{name: drydock-gate, restartPolicy: Always, securityContext: {runAsUser: 9}}], containers: [{name: r}]}`,
			nil, `{runAsUser: 9}`,
		},
	} {
		spec := parse[corev1.PodSpec](t, c.spec)
		got, err := RunAs(spec, &spec.Containers[0], c.pods)
		require.NoError(t, err, name)
		assert.Equal(t, parse[corev1.SecurityContext](t, c.want), got, name)
	}
	spec := parse[corev1.PodSpec](t, `{securityContext: {runAsNonRoot: true}, containers: [{name: r}]}`)
	_, err := RunAs(spec, &spec.Containers[0], nil)
	assert.ErrorContains(t, err, "set securityContext.runAsUser")
}

func TestHarborIsRefusedButCanBeDetached(t *testing.T) {
	live := gated(t)
	live.Spec.Template.Spec.Containers[0].Image = "goharbor/registry-photon:v2.13.0"
	d := cluster(live)
	_, err := d.PlanGate(t.Context(), Gate{Image: gateImage})
	require.ErrorContains(t, err, "is Harbor")
	require.ErrorContains(t, d.CheckGated(t.Context(), &live.Spec.Template, location), "is Harbor")

	detachment, err := d.PlanDetach(t.Context())
	require.NoError(t, err)
	assert.Nil(t, gateOf(&detachment.plan.Want.Spec))
	d.AnyProduct = true
	assert.NoError(t, d.CheckGated(t.Context(), &live.Spec.Template, location))
}
