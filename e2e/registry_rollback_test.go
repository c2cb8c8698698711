//go:build e2e && faults

package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

const absentImage = "localhost/absent:1"

func TestRegistryAttachThatGoesWrongIsTakenBack(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	require.NoError(t, reg.Push("app:v1"))
	original := liveRegistry(b, reg).Spec.Template
	requireAsBefore := func() {
		t.Helper()
		require.Equal(t, original, liveRegistry(b, reg).Spec.Template)
		require.EqualValues(t, 1, liveRegistry(b, reg).Status.AvailableReplicas)
		require.NotContains(t, b.Kubectl("get", "roles,rolebindings", "--output", "name"), "drydock-registry")
		reg.Await()
		reg.PullAll(t)
	}

	// This image does not contain drydock, so the gate's container never starts.
	broken := bed.Image(t, "busybox")
	b.Drydock("registry", "attach", reg.String(), "--image", broken, "--timeout", "3m").Expect(1, "serves as before", "container drydock-gate")
	requireAsBefore()

	attach := b.Start("drydock", "registry", "attach", reg.String(), "--image", absentImage)
	b.Eventually(func() error { return holds(strings.Contains(attach.Stderr(), absentImage), "the pull has failed") })
	attach.Signal(os.Interrupt)
	attach.Wait().Expect(5, "serves as before", "interrupted")
	requireAsBefore()
}

// ownImage gives the registry a custom image, whose entrypoint reads the given configuration file.
func ownImage(b *bed.Bed, d *appsv1.Deployment, file string, more ...string) *corev1.Container {
	c := &d.Spec.Template.Spec.Containers[0]
	entrypoint := fmt.Sprintf(`["/bin/registry", "serve", %q]`, file)
	c.Image = bed.Image(b.T, "registry", append([]string{"--entrypoint", entrypoint, os.Getenv("REGISTRY2") + "=/bin/registry"}, more...)...)
	c.Command, c.VolumeMounts = nil, c.VolumeMounts[:1]
	return c
}

// tlsFiles returns a directory to mount at /tls. It holds a certificate, its key, and a config.yml that uses them.
func tlsFiles(b *bed.Bed, r *bed.Registry, d *appsv1.Deployment) string {
	certificate := storetest.NewCertificate(b.T, strings.TrimSuffix(r.Address, ":5000"))
	r.Scheme, r.Transport.TLSClientConfig = "https", &tls.Config{RootCAs: certificate.Pool()}
	d.Spec.Template.Spec.Containers[0].ReadinessProbe = nil
	b.WriteFile("tls/key", string(certificate.KeyPEM))
	b.WriteFile("tls/config.yml", "version: 0.1\nstorage: {filesystem: {rootdirectory: /var/lib/registry}}\n"+
		"http: {addr: ':5000', tls: {certificate: /tls/crt, key: /tls/key}}")
	return filepath.Dir(b.WriteFile("tls/crt", string(certificate.PEM)))
}

func TestRegistryKeepsTLSFromAFileThatOnlyItsImageNames(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		dir := tlsFiles(b, r, d)
		b.Kubectl("create", "secret", "generic", "files", "--from-file", dir)
		d.Spec.Template.Spec.Volumes[1].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "files"}}
		c := ownImage(b, d, "/etc/registry/config.yml")
		c.VolumeMounts = append(c.VolumeMounts,
			corev1.VolumeMount{Name: "config", MountPath: "/etc/registry/config.yml", SubPath: "config.yml"}, corev1.VolumeMount{Name: "config", MountPath: "/tls"})
	}})
	require.NoError(t, reg.Push("app:v1"))
	for _, verb := range []string{"attach", "detach"} {
		require.NotContains(t, b.Drydock("registry", verb, reg.String()).Expect(0, "Restarting").Stderr, "only the new pods' readiness")
		reg.Await()
		reg.PullAll(t)
	}
}

// asDeployer returns a --kubeconfig flag for a user who may attach the gate, but may neither create pods nor forward a
// port.
func asDeployer(b *bed.Bed) string {
	b.Kubectl("create", "role", "deployer", "--verb=get,list,watch,create,update,patch,delete",
		"--resource=deployments,configmaps,services,ingresses,persistentvolumeclaims,roles,rolebindings,leases")
	b.Kubectl("create", "role", "reader", "--verb=get,list,watch", "--resource=pods")
	for _, role := range []string{"deployer", "reader"} {
		b.Kubectl("create", "rolebinding", role, "--role", role, "--serviceaccount", b.Namespace+":deployer")
	}
	b.Kubectl("create", "serviceaccount", "deployer")
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(b.T, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Token = b.Kubectl("create", "token", "deployer")
	file := filepath.Join(b.Dir, "deployer.kubeconfig")
	require.NoError(b.T, clientcmd.WriteToFile(*config, file))
	return "--kubeconfig=" + file
}

func TestRegistryWithTLSInsideItsImageIsRefused(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		dir := tlsFiles(b, r, d)
		ownImage(b, d, "/tls/config.yml", dir+"=/tls")
	}})
	generation := liveRegistry(b, reg).Generation
	b.Drydock("registry", "attach", reg.String()).Expect(3, "answers with HTTPS")
	b.Drydock("registry", "attach", reg.String(), "--print").Expect(3, "answers with HTTPS")
	b.Drydock("registry", "attach", reg.String(), asDeployer(b)).Expect(3, "pods/portforward")
	require.Equal(t, generation, liveRegistry(b, reg).Generation)
}

func TestRegistryThatAnswersDifferentlyBehindTheGateIsTakenBack(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	// This entrypoint switches to another store when the gate sets the registry's address. Nothing in the pod spec
	// reveals that, so only the comparison of answers can catch it.
	script := b.WriteFile("start", "#!/bin/sh\n[ -z \"$REGISTRY_HTTP_ADDR\" ] || export REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY=/var/lib/registry/other\nexec /bin/registry \"$@\"\n")
	require.NoError(t, os.Chmod(script, 0o755))
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		c := &d.Spec.Template.Spec.Containers[0]
		c.Image, c.Command[0] = bed.Image(t, "registry", os.Getenv("REGISTRY2")+"=/bin/registry", script+"=/start"), "/start"
	}})
	require.NoError(t, reg.Push("app:v1"))
	b.Drydock("registry", "attach", reg.String()).Expect(1, "no longer has the tags of repository app", "serves as before")
	reg.Await()
	reg.PullAll(t)
}

func TestRegistryAttachSaysWhatItMayNotCheck(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	b.Drydock("registry", "attach", reg.String(), asDeployer(b)).Expect(0, "may not create pods", "only the new pods' readiness", "is attached")
}

func TestRegistryOfHarborIsRefusedAndCanBeDetached(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Garbage("app:v1")
	b.Kubectl("set", "env", "deployment", reg.Name, "--containers=registry", "JOBSERVICE_SECRET=x")
	b.Kubectl("rollout", "status", "deployment", reg.Name)
	for _, args := range [][]string{{"gc", "demo"}, {"gc", "demo", "--dry-run"}, {"attach", reg.String()}, {"attach", reg.String(), "--print"}} {
		b.Drydock(append([]string{"registry"}, args...)...).Expect(3, "Harbor's own garbage collection")
	}
	require.True(t, reg.Stores(garbage))
	b.Drydock("registry", "detach", reg.String()).Expect(0, "is detached")
}
