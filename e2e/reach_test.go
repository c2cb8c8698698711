//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// kubeconfigOf returns a kubeconfig for the test bed that acts as a user who has no permissions yet.
func kubeconfigOf(b *bed.Bed, user string) string {
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(b.T, err)
	require.NoError(b.T, clientcmd.ResolveLocalPaths(config))
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = user
	text, err := clientcmd.Write(*config)
	require.NoError(b.T, err)
	return b.WriteFile("kubeconfig-"+user, string(text))
}

func TestCommandsReachAReleaseThroughATunnelThatOutlivesItsPod(t *testing.T) {
	t.Parallel()
	const workers = "app.kubernetes.io/component=worker"
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	installChart(b, registry.HeldImage()+registry.Config()+
		fmt.Sprintf("taskQueue: eu\ntemporal: {namespace: ops, bundled: {image: %q}}\n", temporal))
	b.Setenv("TEMPORAL_ADDRESS", "")
	b.Setenv("DRYDOCK_RELEASE", b.Namespace+"/drydock")
	// If this key were sent, the client would turn TLS on, which the bundled Temporal does not speak.
	b.Setenv("TEMPORAL_API_KEY", "for-another-temporal")

	usage := b.Drydock("registry", "usage", "demo", "--context", b.Kube.Context).Expect(0, "app")
	require.NotRegexp(t, "(?m)^(Operation|start|drain|await) ", usage.Stderr)

	port, opened := bed.FreePort(t), filepath.Join(b.Dir, "opened")
	opener := b.WriteFile("browser", fmt.Sprintf("#!/bin/sh\nprintf %%s \"$1\" >%q\n", opened))
	require.NoError(t, os.Chmod(opener, 0o755))
	b.Setenv("BROWSER", opener)
	ui := b.Start("drydock", "ui", "--port", fmt.Sprint(port))
	list := fmt.Sprintf("http://127.0.0.1:%d/namespaces/ops/workflows", port)
	var page []byte
	b.Eventually(func() error {
		page, _ = os.ReadFile(opened) // The file is missing until the browser has been started.
		return holds(strings.HasPrefix(string(page), list+"?query=") || ui.Ended(), "the page is opened")
	})
	require.False(t, ui.Ended(), ui.Stderr())

	proceed := registry.HoldExecutors()
	collection := b.Start("drydock", "registry", "gc", "demo", "--id", "across-a-restart")
	b.Eventually(func() error { return kube.WhyNotStarted(new(b.Executor("across-a-restart"))) })
	b.Kubectl("delete", "pod", "--selector", workers)
	b.ReadyPods(workers, 1)
	proceed()
	collection.Wait().Expect(0, "Removed 1 manifest")
	require.False(t, registry.Stores(garbage))
	require.Regexp(t, `across-a-restart .* succeeded +1 manifest and \d+ blobs +[\d.]+ \w*B `, b.Drydock("list").Expect(0).Stdout)

	browser := b.Browser()
	browser.Open(string(page))
	browser.See("across-a-restart")
	browser.Await(`//body[contains(., "RegistryUsage") and not(contains(., "ListOperations"))]`)
	browser.Open(list + "/across-a-restart")
	browser.Await(`//div[contains(@class, "cm-line")][2][contains(., '"summary": "Removed 1 manifest')]`)
	ui.Signal(os.Interrupt)
	ui.Wait().Expect(0, list)

	// This release has no pods, and stands for one whose Temporal is behind a Service.
	labels := "{app.kubernetes.io/name: drydock, app.kubernetes.io/component: worker, app.kubernetes.io/instance: external}"
	b.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: external, labels: %[1]s},
		spec: {replicas: 0, selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s},
		spec: {containers: [{name: drydock, image: absent, env: [{name: TEMPORAL_ADDRESS, value: "drydock-temporal.%[2]s.svc:7233"},
		{name: TEMPORAL_NAMESPACE, value: ops}, {name: DRYDOCK_TASK_QUEUE, value: eu}]}]}}}}`, labels, b.Namespace))
	external := "--release=" + b.Namespace + "/external"
	b.Drydock("list", external).Expect(0, "across-a-restart")
	b.Drydock("list", external, "--task-queue", "idle").Expect(1, `no worker is listening on task queue "idle"`)
	b.Drydock("ui", external).Expect(2, "whose UI is not part of it", "DrydockKind IS NOT NULL")

	visitor := kubeconfigOf(b, "visitor")
	permit := func(name, verb, resource string) {
		b.Kubectl("create", "role", name, "--verb", verb, "--resource", resource)
		b.Kubectl("create", "rolebinding", name, "--role", name, "--user", "visitor")
	}
	answers := func(status int, text string) {
		b.Eventually(func() error {
			out := b.Drydock("list", "--kubeconfig", visitor)
			return holds(out.Status == status && strings.Contains(out.Stdout+out.Stderr, text), out.Stderr)
		})
	}
	answers(3, "it is unknown whether Drydock is installed")
	permit("see", "list", "pods")
	answers(1, "you need the permission to create pods/portforward")
	permit("enter", "create", "pods/portforward")
	answers(0, "across-a-restart")

	b.Setenv("DRYDOCK_RELEASE", "")
	b.Drydock("list", "--context", b.Kube.Context).Expect(2, "several releases", b.Namespace+"/external")
}
