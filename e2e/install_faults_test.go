//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// privateInstall is a release that "drydock install" makes from an image that only ada can push and pull.
type privateInstall struct {
	*bed.Bed
	namespace, host string
	// images are the flags that name both images.
	images []string
}

func newPrivateInstall(t *testing.T) privateInstall {
	b := bed.New(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	require.NoError(t, err)
	auth := fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}", b.WriteFile("htpasswd", "ada:"+string(hash)))
	namespace := b.Namespace + "-own"
	host, temporal := prepareInstall(b, namespace, auth)
	b.Setenv("DRYDOCK_RELEASE", namespace+"/drydock")
	b.WriteFile("docker/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "ada", "password": "right"}}}`, host))
	b.Kubectl("create", "secret", "docker-registry", "login", "--docker-server", host, "--docker-username=ada", "--docker-password=right")
	return privateInstall{b, namespace, host, []string{"--image", host + "/drydock", "--temporal-image", temporal}}
}

func (p privateInstall) install(args ...string) bed.Output {
	p.T.Helper()
	return p.Drydock(append(append([]string{"install"}, p.images...), args...)...)
}

func (p privateInstall) helm(args ...string) bed.Output {
	p.T.Helper()
	return p.Start("helm", append(args, "--namespace", p.namespace)...).Wait()
}

func TestInstallChangesNothingUntilAllIsCheckedAndPrintsManifests(t *testing.T) {
	t.Parallel()
	p := newPrivateInstall(t)
	registry := p.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Template.Labels["zarf.dev/agent"] = "ignore"
	}})
	name, pod := registry.String(), p.Pods("app=registry")[0].UID
	values := func(text string) string { return p.WriteFile("values.yaml", text) }

	p.Drydock("install", name).Expect(2, "--image is missing")
	p.install(p.Namespace+"/misspelt", "--yes").Expect(3, "misspelt does not exist")
	p.install(name, "--yes", "-f", values("replcas: 1")).Expect(2, "values.yaml:1", "replicas")
	p.install(name, "--yes", "-f", values("replicas: 2")).Expect(3, "several workers cannot share")
	p.install(name, "--yes", "-f", values("ledger: {keepFor: soon}")).Expect(2, "keepFor")
	p.install(name, "--yes", "-f", values("targets: {old: {registry: {namespace: gone, deployment: a}}}")).Expect(3, "namespace gone")
	p.install(name, "--yes", "--image", registry.Address+"/drydock").Expect(3, "comes from this same registry")
	p.install(name).Expect(3, "push     image "+p.host, "create   Deployment "+p.namespace+"/drydock", "restart  Deployment "+name, "--yes")
	p.install(name, "--yes").Expect(3, `podLabels.zarf.dev/agent: "ignore"`, "namespace "+p.Namespace+" cannot pull", "--pull-secret")

	printed := p.install(name, "--print", "--pull-secret", "login").Expect(0).Stdout
	p.Start("kubectl", "get", "namespace", p.namespace).Wait().Expect(1, "NotFound")
	require.Equal(t, pod, p.Pods("app=registry")[0].UID)
	require.NotContains(t, printed, "helm.sh/hook")
	require.NotContains(t, printed, "dockerconfigjson")

	// What was printed is a whole installation.
	file := p.WriteFile("drydock.yaml", printed)
	t.Cleanup(func() { p.Start("kubectl", "delete", "--filename", file, "--wait=false").Wait() })
	p.Start("kubectl", "apply", "--filename", file).Wait().Expect(0)
	p.Start("kubectl", "create", "secret", "docker-registry", "login", "--namespace", p.namespace,
		"--from-file", ".dockerconfigjson="+p.Dir+"/docker/config.json").Wait().Expect(0)
	patch := p.Start("sed", "-n", "s/^#| //p", file).Wait().Expect(0).Stdout
	p.Kubectl("patch", "deployment", "registry", "--patch", patch)
	p.Kubectl("rollout", "status", "deployment/registry")
	p.Start("kubectl", "rollout", "status", "deployment/drydock", "--namespace", p.namespace).Wait().Expect(0)
	p.Drydock("doctor").Expect(0, "ok       target registry")
	p.Drydock("uninstall", "--yes").Expect(3, "there is no Helm release")
}

func TestInstallIsRepeatedBesideHelmAndUninstallSaysWhatItLeaves(t *testing.T) {
	t.Parallel()
	p := newPrivateInstall(t)
	first, second := p.Registry(bed.RegistryOptions{Ungated: true}), p.Registry(bed.RegistryOptions{Name: "second", Ungated: true})
	first.Garbage("app:latest")
	p.install(first.String(), "--pull-secret", "login", "--target", "demo", "--yes").Expect(0, "a copy of the pull secret", "target demo")
	pod := p.ReadyPods("app=registry", 1)[0].UID
	p.Drydock("registry", "gc", "demo", "--undo-window", "3d", "--yes").Expect(0)

	p.helm("upgrade", "drydock", bed.Root(t)+"/deploy/chart", "--reuse-values",
		"--set", "targets.demo.registry.keepUntagged=true").Expect(0)

	// A hook that cannot read its configuration fails, and leaves a release that can still be upgraded.
	p.Start("kubectl", "rollout", "status", "deployment/drydock", "--namespace", p.namespace).Wait().Expect(0)
	p.Start("kubectl", "patch", "configmap", "drydock", "--namespace", p.namespace,
		"--patch", `{"data": {"worker.yaml": "broken: true"}}`).Wait().Expect(0)
	p.Drydock("uninstall", "--yes").Expect(1, "is still installed", "broken")
	p.Start("kubectl", "get", "job", "drydock-uninstall", "--namespace", p.namespace).Wait().Expect(1, "NotFound")

	added := p.Drydock("install", second.String(), "--pull-secret", "login", "--yes").Expect(0, "target demo", "target second")
	require.NotContains(t, added.Stderr, "push ")
	require.NotContains(t, added.Stderr, "set      image")
	p.helm("get", "values", "drydock").Expect(0, "keepUntagged: true", "localhost/temporal")
	again := p.Drydock("install", first.String()).Expect(3)
	require.NotRegexp(t, `(?m)^  (restart|set|create|update|delete) `, again.Stderr)
	p.Drydock("install", "--yes", "-f", p.WriteFile("smaller.yaml", "ledger: {volume: {size: 1Mi}}")).Expect(3, "drydock-ledger exists")

	p.Drydock("schedule", "create", "yearly", "--cron", "0 3 1 7 *", "--workflow", "RegistryCheck", "--target", "demo").Expect(0)
	p.Eventually(func() error {
		return holds(strings.Contains(p.Drydock("schedule", "list").Stdout, "yearly"), "it is listed")
	})
	saved := p.Dir + "/saved.yaml"
	left := p.Drydock("uninstall", "--yes", "--context", "testbed", "--save-values", saved).Expect(0,
		"KiB that is set aside for undo in target demo", "--purge-undo --context testbed --release "+p.namespace+"/drydock",
		"drydock registry detach "+second.String()+" --context testbed", "persistentvolumeclaims/drydock-ledger --context testbed")
	require.Equal(t, 1, strings.Count(left.Stderr, "set aside for undo"))
	p.helm("status", "drydock").Expect(1, "not found")
	require.NotContains(t, p.Kubectl("get", "clusterroles,clusterrolebindings,roles", "--output", "name"), p.namespace+":drydock")
	require.Equal(t, pod, p.Pods("app=registry")[0].UID)
	require.NoError(t, first.Push("app:after"))
	first.PullAll(t)

	p.Drydock("install", "--values", saved, "--yes").Expect(0, "reuse    PersistentVolumeClaim", "keepUntagged: true", "ok       target demo")
	p.Drydock("schedule", "list", "-o", "json").Expect(0, `"paused": true`)
}
