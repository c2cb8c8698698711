//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func renderChart(t *testing.T, args ...string) bed.Output {
	args = append([]string{"template", "drydock", filepath.Join(bed.Root(t), "deploy/chart"),
		"--namespace", "ns", "--kube-version", "1.34.0", "--set", "image=drydock:1"}, args...)
	return bed.Launch(t, exec.Command("helm", args...)).Wait()
}

func TestChartOpensTemporalOnlyIfTheValuesSaySo(t *testing.T) {
	t.Parallel()
	const peers, trust = "temporal.bundled.allowFrom[0].podSelector.matchLabels.app=ci", "temporal.bundled.trustNetworkPolicy=true"
	const several = "replicas=2,ledger.postgres.secret=ledger"
	renderChart(t).Expect(0, "--ip=127.0.0.1")
	renderChart(t, "--set", trust).Expect(0, "--ip=127.0.0.1")
	renderChart(t, "--set", peers).Expect(1, trust)
	renderChart(t, "--set", peers, "--set-string", "temporal.bundled.trustNetworkPolicy=false").Expect(1, "trustNetworkPolicy")
	renderChart(t, "--set", peers, "--set", trust).Expect(0, "--ip=0.0.0.0", "kind: NetworkPolicy", `"app":"ci"`)
	renderChart(t, "--set", several).Expect(1, "set temporal.address")
	require.NotContains(t, renderChart(t, "--set", several, "--set", "temporal.address=temporal:7233").Expect(0).Stdout, "start-dev")
}

func TestChartInstallsThePoliciesThatTheWorkerExpects(t *testing.T) {
	t.Parallel()
	const target = `targets.db={"postgres": {"namespace": "db"}, %s}`
	limited := renderChart(t, "--set-json", fmt.Sprintf(target, `"limits": {"undoWindow": "7d"}`)).Expect(0, "ns:drydock:approval")
	require.NotContains(t, limited.Stdout, deploy.Approve.Policy("ns"))
	both := renderChart(t, "--set-json", fmt.Sprintf(target, `"windows": [{"from": "01:00", "to": "02:00"}], "approval": {"count": 1}`))
	for manifest := range strings.SplitSeq(deploy.Approvals("ns"), "---\n") {
		both.Expect(0, strings.TrimSpace(manifest))
	}
	require.NotContains(t, renderChart(t).Expect(0).Stdout, deploy.Override.Policy("ns"))
}

// installedOn returns the kubeconfig of a mock API server with two nodes, on which an earlier release left its two volumes.
func installedOn(t *testing.T, ledgerNode, temporalNode, strategy string) string {
	const resource = `{"name": %q, "kind": %q, "namespaced": %t}`
	const node = `{"metadata": {"name": %[1]q, "labels": {"kubernetes.io/hostname": %[1]q}}}`
	answers := map[string]string{
		"/version": `{"major": "1", "minor": "34", "gitVersion": "v1.34.0"}`,
		"/api":     `{"versions": ["v1"]}`,
		"/apis":    `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
		"/api/v1": fmt.Sprintf(`{"groupVersion": "v1", "resources": [`+resource+","+resource+","+resource+","+resource+"]}",
			"nodes", "Node", false, "persistentvolumes", "PersistentVolume", false,
			"persistentvolumeclaims", "PersistentVolumeClaim", true, "configmaps", "ConfigMap", true),
		"/apis/apps/v1": fmt.Sprintf(`{"groupVersion": "apps/v1", "resources": [`+resource+"]}", "deployments", "Deployment", true),
		"/api/v1/nodes": `{"apiVersion": "v1", "kind": "NodeList", "items": [` +
			fmt.Sprintf(node, "a") + "," + fmt.Sprintf(node, "b") + "]}",

		"/apis/apps/v1/namespaces/ns/deployments/drydock": `{"kind": "Deployment", "spec": {"strategy": {"type": "` + strategy + `"}}}`,
	}
	for name, on := range map[string]string{"drydock-ledger": ledgerNode, "drydock-temporal": temporalNode} {
		claim := `{"kind": "PersistentVolumeClaim", "spec": {"volumeName": "` + name + `"}}`
		answers["/api/v1/namespaces/ns/persistentvolumeclaims/"+name] = claim
		answers["/api/v1/persistentvolumes/"+name] = `{"kind": "PersistentVolume", "spec": {"nodeAffinity": {"required":
			{"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["` + on + `"]}]}]}}}}`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if answers[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answers[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{"current-context": "mock",
		"clusters": [{"name": "mock", "cluster": {"server": %q}}],
		"contexts": [{"name": "mock", "context": {"cluster": "mock"}}]}`, server.URL), 0o600))
	return path
}

func TestChartStopsAnUpgradeThatCouldNotKeepTemporalsHistories(t *testing.T) {
	t.Parallel()
	upgrade := func(kubeconfig string) bed.Output {
		return renderChart(t, "--dry-run=server", "--kubeconfig", kubeconfig)
	}
	// The mock knows only the kinds that the templates look up, so a chart that renders fails at Helm's next step.
	upgrade(installedOn(t, "a", "a", "Recreate")).Expect(1, "unable to build kubernetes objects")
	upgrade(installedOn(t, "a", "b", "Recreate")).Expect(1, "drydock-ledger (on a)", "drydock-temporal (on b)", "kubectl delete")
	upgrade(installedOn(t, "a", "a", "RollingUpdate")).Expect(1, "kubectl patch deployment -n ns drydock")
}
