//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// threeClusters returns a kubeconfig in which the test bed is "prod". The current context, "staging", is a mock of another
// cluster, and "closed" is one that does not let the user identify it.
func threeClusters(b *bed.Bed) string {
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(b.T, err)
	require.NoError(b.T, clientcmd.ResolveLocalPaths(config))
	config.Contexts = map[string]*clientcmdapi.Context{"prod": config.Contexts[config.CurrentContext]}
	config.CurrentContext = "staging"
	for name, status := range map[string]int{"staging": http.StatusOK, "closed": http.StatusForbidden} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": "another"}}`)
		}))
		b.T.Cleanup(server.Close)
		config.Clusters[name], config.Contexts[name] = &clientcmdapi.Cluster{Server: server.URL}, &clientcmdapi.Context{Cluster: name}
	}
	text, err := clientcmd.Write(*config)
	require.NoError(b.T, err)
	return b.WriteFile("three-clusters", string(text))
}

func TestCommandActsOnTheClusterThatItNamesOrIsRefused(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	shop := *b
	shop.Namespace += "-shop"
	b.CreateNamespace(shop.Namespace)
	shop.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app_id: shop}}}`)
	b.Permit(shop.Namespace, "apps", "apps-undo")
	b.StartWorker(fmt.Sprintf("apps: {namespaces: [%s]}", shop.Namespace))
	kubeconfig := threeClusters(b)
	b.Setenv("KUBECONFIG", kubeconfig)

	b.Drydock("--context", "staging", "app", "delete", "shop", "--yes").Expect(3, "serves cluster testbed, and not that of context staging")
	b.Drydock("--kubeconfig", kubeconfig, "app", "delete", "shop", "--yes").Expect(3, "not that of context staging")
	b.Drydock("--context", "closed", "app", "delete", "shop", "--yes").Expect(3, "it is unknown whether")
	b.Drydock("--context", "stagign", "app", "delete", "shop", "--yes").Expect(2, "stagign")
	b.Drydock("--context", "", "app", "delete", "shop", "--yes").Expect(2, "--context is empty")
	b.Drydock("--context", "staging", "schedule", "pause", "nightly").Expect(3, "not that of context staging")
	b.Drydock("--context", "staging", "doctor").Expect(1, "PROBLEM  cluster")
	b.Drydock("worker", "--config", b.WriteFile("unnamed.yaml", "targets: {}")).Expect(2, "closed, prod, staging", "--context NAME")

	for flags, name := range map[string]string{"": "testbed", "--context prod": "prod"} {
		onTerminal := fmt.Sprintf("echo n | script --quiet --return --command '%s %s app delete shop' /dev/null", bed.Program(t), flags)
		b.Start("bash", "-c", onTerminal).Wait().Expect(3, "Cluster "+name+": Delete")
	}
	require.Contains(t, shop.Kubectl("get", "configmaps", "--output", "name"), "settings")
	b.Drydock("--context", "prod", "app", "delete", "shop", "--yes").Expect(0)
	require.NotContains(t, shop.Kubectl("get", "configmaps", "--output", "name"), "settings")
}
