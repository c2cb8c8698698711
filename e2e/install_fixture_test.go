//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// smallVolume makes a registry store its images on a tmpfs of 16 MiB. A mount made by the test would not reach the cluster's
// mount namespace, so the volume is the in-memory emptyDir of an idle pod.
func smallVolume(b *bed.Bed) func(*bed.Registry, *appsv1.Deployment) {
	b.Apply(`
apiVersion: v1
kind: Pod
metadata: {name: disk, labels: {app: disk}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: idle
      image: localhost/pause:testbed
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: disk, mountPath: /disk}]
  volumes: [{name: disk, emptyDir: {medium: Memory, sizeLimit: 16Mi}}]`)
	pod := b.ReadyPods("app=disk", 1)[0]
	b.Claim("small", func(volume *corev1.PersistentVolume) {
		dir := filepath.Join(os.Getenv("STATE"), bed.Node, "kubelet/pods", string(pod.UID))
		volume.Spec.HostPath.Path = filepath.Join(dir, "volumes/kubernetes.io~empty-dir/disk")
	})
	return func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = "small"
	}
}

// prepareInstall gives "drydock install" what a user's cluster would have: volumes for the release's namespace, and a registry
// to push to, whose host it returns. The node shares the test's loopback, from which containerd pulls without TLS.
func prepareInstall(b *bed.Bed, namespace, registryConfig string) (host, temporalImage string) {
	for _, claim := range []string{"drydock-ledger", "drydock-temporal"} {
		b.Volume(claim, func(volume *corev1.PersistentVolume) { volume.Spec.ClaimRef.Namespace = namespace })
	}
	b.T.Cleanup(func() {
		b.Start("helm", "uninstall", "drydock", "--namespace", namespace, "--no-hooks").Wait()
		b.Start("kubectl", "delete", "namespace", namespace, "--wait=false").Wait()
	})
	b.Setenv("TEMPORAL_ADDRESS", "")
	b.Setenv("DRYDOCK_IMAGE", "")
	b.Setenv("DOCKER_CONFIG", filepath.Dir(b.WriteFile("docker/config.json", "{}")))
	url := storetest.Distribution(b.T, storetest.Registry3, b.T.TempDir(), registryConfig)
	return strings.TrimPrefix(url, "http://"), bed.Image(b.T, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
}
