//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

func TestRegistryIsCollectedThroughTheChartsWholeLife(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	values := registry.HeldImage() + registry.Config() + fmt.Sprintf("temporal: {bundled: {image: %q}}\n", temporal)
	r := installChart(b, values)
	r.drydock(1, "doctor").Expect(0, "target demo")
	b.Start("kubectl", "auth", "can-i", "create", "jobs", "--namespace", "default", "--as", "system:serviceaccount:"+b.Namespace+":drydock").Wait().Expect(1, "no")

	begin := func(id string) (proceed func()) {
		proceed = registry.HoldExecutors()
		r.drydock(1, "registry", "gc", "demo", "--exclusive", "--id", id, "--detach").Expect(0)
		b.Eventually(func() error { return kube.WhyNotStarted(new(b.Executor(id))) })
		return proceed
	}
	proceed := begin("across-an-upgrade")
	worker := b.Pods("app.kubernetes.io/component=worker")[0].UID
	// This upgrade restarts both the worker and Temporal, and also removes the target from the configuration.
	b.WriteFile("values.yaml", strings.Replace(values, registry.Config(), "", 1))
	r.upgrade("--set", "temporal.bundled.resources.requests.memory=200Mi")
	require.NotEqual(t, worker, b.ReadyPods("app.kubernetes.io/component=worker", 1)[0].UID)
	proceed()
	result := bed.Result[api.RegistryGCReport](r.drydock(1, "status", "across-an-upgrade", "--wait", "-o", "json").Expect(0))
	require.EqualValues(t, 1, result.Report.Removed.Manifests)
	require.False(t, registry.Stores(garbage))

	// With the worker and its Temporal down, the uninstall hook can use only the operation's record in the cluster.
	b.WriteFile("values.yaml", values)
	r.upgrade()
	proceed = begin("across-an-uninstall")
	b.Kubectl("scale", "deployment", "drydock", "--replicas=0")
	b.ReadyPods("app.kubernetes.io/component=worker", 0)
	uninstall := b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--wait")
	registry.AwaitStopRequest()
	require.False(t, registry.AdmissionOpen())
	proceed()
	uninstall.Wait().Expect(0)
	require.Empty(t, b.Kubectl("get", "jobs,pods,configmaps", "--selector", kube.LabelOperation, "--output", "name"))
	require.NotContains(t, b.Kubectl("get", "clusterroles,clusterrolebindings", "--output", "name"), b.Namespace+":drydock")
	registry.Scale(0)
	registry.Scale(1)
	require.NoError(t, registry.Push("app:after"))
	registry.PullAll(t)
}
