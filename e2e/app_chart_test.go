//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestAppIsDeletedAndBroughtBackWithWhatTheChartGrants(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Setenv("TEMPORAL_ADDRESS", "")
	w := newAppWorld(b, 0, nil)
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	installChart(b, fmt.Sprintf("image: %s\napps: {namespaces: [%s]}\ntemporal: {bundled: {image: %q}}\n",
		bed.DrydockImage(t), w.Namespace, temporal))
	drydock := func(args ...string) bed.Output {
		return w.Drydock(append(args, "--release", b.Namespace+"/drydock")...)
	}
	claim, volume := w.storage("data", "Delete")
	w.install(volume)
	file := w.install(claim, appWith(appObject("v1", "Secret", "login"), "stringData: {password: hunter2}"),
		appDeployment("db", w.idle("db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")))
	w.ReadyPods("app=db", 1)
	state := func() string {
		return w.kubectl("get", "pv/$NS-data", "--output", "jsonpath={.spec.persistentVolumeReclaimPolicy} {.status.phase}")
	}

	t.Log(drydock("app", "delete", "shop", "-f", file, "--yes").Expect(0, "drydock app undo shop").Stdout)
	w.gone("pvc/data", "secret/login", "deployment/db")
	w.Eventually(func() error { return holds(state() == "Retain Released", "the volume is held") })

	drydock("uninstall").Expect(3, "held volumes of the deleted app shop", "drydock app purge shop --operation app-delete-shop-")

	t.Log(drydock("app", "undo", "shop").Expect(3, "pass --yes").Stderr)
	t.Log(drydock("app", "undo", "shop", "--yes").Expect(0).Stdout)
	w.ReadyPods("app=db", 1)
	require.Equal(t, "Delete Bound", state())
	require.Equal(t, "aHVudGVyMg==", w.kubectl("get", "secret/login", "--output", "jsonpath={.data.password}"))
	require.NotContains(t, b.Kubectl("get", "secrets", "--output", "name"), "drydock-undo")

	asWorker := func(args ...string) bed.Output {
		worker := fmt.Sprintf("system:serviceaccount:%s:drydock", b.Namespace)
		return b.Start("kubectl", append(w.expandAll(args), "--as", worker, "--dry-run=server")...).Wait()
	}
	asWorker("create", "configmap", "settings", "--namespace", "$NS").Expect(1, "forbidden")
	asWorker("create", "secret", "generic", "token", "--namespace", b.Namespace).Expect(1, "only the Secrets with its saved objects")
	asWorker("delete", "secret", "sh.helm.release.v1.drydock.v1", "--namespace", b.Namespace).Expect(1, "only the Secrets with its saved objects")
}
