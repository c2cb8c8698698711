//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryPrintedPatchGatesAStoreBelowASubPath(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Apply("apiVersion: v1\nkind: Secret\nmetadata: {name: settings}\nstringData: {REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY: /data/images/v2, REGISTRY_HTTP_SECRET: hush-hush}")
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Version: "2", Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		spec := &d.Spec.Template.Spec
		c := &spec.Containers[0]
		spec.SecurityContext = nil
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
		c.VolumeMounts[0].MountPath, c.VolumeMounts[0].SubPath = "/data", "team"
		r.Dir += "/team/images/v2"
	}})
	documents := strings.Split(b.Drydock("registry", "attach", reg.String(), "--print").Expect(0).Stdout, "---\n")
	require.Len(t, documents, 3)
	b.Apply(documents[0] + "---\n" + documents[1])
	b.Kubectl("patch", "deployment", reg.Name, "--patch", documents[2])
	b.Kubectl("rollout", "status", "deployment", reg.Name)

	b.StartWorker(reg.Config(), "registry")
	reg.Await()
	garbage := reg.Garbage("app:v1")
	require.True(t, reg.Stores(garbage))
	collect(b)
	require.False(t, reg.Stores(garbage))
	requireServing(b, reg)
	b.NeverRevealed("hush-hush")
}

func TestRegistryKeepsTLSAndTokensBehindTheGate(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	issuer := storetest.NewCertificate(t, bed.NodeIP)
	const config = "auth: {token: {realm: 'https://issuer.invalid/token', service: registry, issuer: issuer, rootcertbundle: /secrets/issuer.pem}}"
	reg := securedRegistry(b, "3", config, map[string][]byte{"issuer.pem": issuer.PEM})
	forged := storetest.NewCertificate(t, bed.NodeIP)
	requireGuarded(b, reg, authn.AuthConfig{RegistryToken: registryToken(t, forged)}, authn.AuthConfig{RegistryToken: registryToken(t, issuer)})
}

func TestRegistryIsCollectedByTheChartOnOtherServers(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	address, cert, key := guardedTemporal(b, "the-api-key")
	b.Kubectl("create", "secret", "generic", "outside", "--from-file", "tls.crt="+cert, "--from-file", "tls.key="+key, "--from-file", "ca.crt="+cert,
		"--from-literal", "key=the-api-key", "--from-literal", "url=postgres://postgres@"+bed.NewProxy(t, bed.PostgresServer(t)).Address+"/postgres?sslmode=disable")
	r := installChart(b, registry.Config()+fmt.Sprintf(`
image: %s
replicas: 2
ledger: {postgres: {secret: outside}}
temporal: {address: %q, apiKey: {secret: outside}, tls: {serverName: temporal.test, clientSecret: outside, caSecret: outside}}
`, bed.DrydockImage(t), address))

	workers, err := b.Client.Workers(b.Ctx)
	require.NoError(t, err)
	require.Len(t, workers, 2)
	require.EqualValues(t, 1, bed.Result[api.RegistryGCReport](r.drydock(2, "registry", "gc", "demo", "-o", "json").Expect(0)).Report.Removed.Manifests)
	require.False(t, registry.Stores(garbage))
	b.NothingLeft()
	b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--wait").Wait().Expect(0)
}

func TestRegistryRefusesWhatItCannotMakeSafe(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Garbage("app:v1")
	refused := func(texts ...string) {
		t.Helper()
		b.Drydock("registry", "gc", "demo").Expect(3, texts...)
		require.True(t, reg.AdmissionOpen())
	}

	startWriter(b, "backup", false)
	refused("pod "+b.Namespace+"/backup mounts PVC registry read-write without a gate", "mount the PVC read-only")
	b.Kubectl("delete", "pod", "backup")
	startWriter(b, "reader", true)

	b.Apply(fmt.Sprintf("apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: old-gc}\nspec: {schedule: '0 0 29 2 *', jobTemplate: {spec: {template: {spec: %s}}}}", writerPod(b, false)))
	refused("CronJob "+b.Namespace+"/old-gc", "suspend")
	b.Kubectl("patch", "cronjob", "old-gc", "--patch", `{"spec": {"suspend": true}}`)

	b.Kubectl("rollout", "pause", "deployment", reg.Name)
	template := liveRegistry(b, reg).Spec.Template
	setTemplate := func(to *corev1.PodTemplateSpec) {
		b.Eventually(func() error {
			live := liveRegistry(b, reg)
			live.Spec.Template = *to
			_, err := b.Kube.AppsV1().Deployments(b.Namespace).Update(b.Ctx, live, metav1.UpdateOptions{})
			return err
		})
	}
	for variable, message := range map[string]string{
		"REGISTRY_STORAGE=gcs":                           "storage driver is gcs",
		"REGISTRY_PROXY_REMOTEURL=http://127.0.0.1:1":    "pull-through cache",
		"REGISTRY_HTTP_ADDR=:5080":                       "not on loopback",
		"REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=inmemory": "descriptor cache",
	} {
		edited := template.DeepCopy()
		name, value, _ := strings.Cut(variable, "=")
		edited.Spec.Containers[0].Env = append(edited.Spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value})
		setTemplate(edited)
		refused(message)
	}

	b.Claim("single", func(v *corev1.PersistentVolume) {
		v.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	})
	edited := template.DeepCopy()
	edited.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = "single"
	setTemplate(edited)
	refused("ReadWriteOncePod")
	b.Drydock("registry", "attach", reg.String()).Expect(3, "ReadWriteOncePod")
	setTemplate(&template)

	b.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: drydock-registry}\ndata: {mode: exclusive, epoch: '1', operation: of-another-ledger}")
	b.Drydock("registry", "gc", "demo").Expect(3, "operation of-another-ledger holds the admission")
	require.Equal(t, "of-another-ledger", reg.Admission().Operation)
	b.Kubectl("delete", "configmap", "drydock-registry")

	require.True(t, reg.Stores(garbage))
	collect(b)
	require.False(t, reg.Stores(garbage))
}

func TestRegistryGatesThatStartAfterTheGrantAdmitNoWrite(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	id := afterTheGrant(b, reg, func(string) {
		restartGate(b)
		addReplica(b, reg)
	})
	require.EqualValues(t, 1, requireOutcome(b, reg, id, api.OutcomeSucceeded, "").Report.Removed.Manifests)
	requireServing(b, reg)
}
