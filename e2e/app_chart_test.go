//go:build e2e && faults

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestAppIsDeletedByAChartWithNoTargets(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	w := newAppWorld(b, 0, nil)
	w.install(appCRD(), appWidget("a", "labels: {app_id: shop}"), appConfigMap("theirs"))
	w.kubectl("label", "crd/widgets.$GROUP", "app_id=shop")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	r := installChart(b, fmt.Sprintf("image: %q\napps: {namespaces: [%s, %s, kube-system]}\ntemporal: {bundled: {image: %q}}\n", bed.DrydockImage(t), w.Namespace, b.Namespace, temporal))
	for _, namespace := range []string{"kube-system", b.Namespace} {
		b.Start("kubectl", "auth", "can-i", "delete", "secrets", "--namespace", namespace, "--as", "system:serviceaccount:"+b.Namespace+":drydock").Wait().Expect(1, "no")
	}
	r.drydock(1, "doctor").Expect(0)
	r.drydock(1, "app", "delete", "shop", "--yes").Expect(3, "apps-cluster.yaml")
	r.upgrade("--set", "appsClusterWide=true")
	r.drydock(1, "app", "delete", "shop", "--yes").Expect(0, "2 deleted")
	w.gone("crd/widgets.$GROUP")
	w.there("configmap/theirs")
}

func TestAppIsDeletedFromAHelmReleasesManifest(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	w.WriteFile("chart/templates/all.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n---\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/resource-policy: keep}}}")
	chart := filepath.Dir(w.WriteFile("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"))
	w.Start("helm", "install", "shop", chart, "--namespace", w.Namespace).Wait().Expect(0)
	w.Setenv("PATH", filepath.Dir(bed.Program(t))+":"+os.Getenv("PATH"))
	w.Start("bash", "-euo", "pipefail", "-c", w.expand("helm get manifest shop -n $NS | drydock app delete shop -n $NS -f - --yes")).Wait().Expect(0, "1 deleted, 1 kept")
	w.Start("helm", "uninstall", "shop", "--namespace", w.Namespace).Wait().Expect(0)
	w.gone("configmap/settings")
	w.there("secret/key")
}
