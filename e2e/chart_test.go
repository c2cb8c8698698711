//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// release is the chart, installed in the test's namespace under the restricted level of Pod Security.
type release struct{ *bed.Bed }

func installChart(b *bed.Bed, values string) release {
	r := prepareChart(b, values)
	r.upgrade()
	return r
}

func prepareChart(b *bed.Bed, values string) release {
	b.Kubectl("label", "namespace", b.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	// The chart must create its own PVCs, so the test creates only the volumes that they will bind to.
	if !bed.SeveralNodes() {
		b.Volume("drydock-ledger")
		b.Volume("drydock-temporal")
	}
	b.T.Cleanup(func() { b.Start("helm", "uninstall", "drydock", "--namespace", b.Namespace, "--no-hooks").Wait() })
	b.WriteFile("values.yaml", values)
	return release{b}
}

func (r release) upgrade(args ...string) {
	r.upgradeTo(filepath.Join(bed.Root(r.T), "deploy/chart"), args...).Expect(0)
}

func (r release) upgradeTo(chart string, args ...string) bed.Output {
	return r.Start("helm", append([]string{"upgrade", "--install", "drydock", chart,
		"--namespace", r.Namespace, "--values", filepath.Join(r.Dir, "values.yaml"), "--wait"}, args...)...).Wait()
}

// drydock runs the CLI in a worker's pod. The first connection to a Temporal that has just restarted can time out.
func (r release) drydock(replicas int, args ...string) (output bed.Output) {
	r.Eventually(func() error {
		pod := r.ReadyPods("app.kubernetes.io/component=worker", replicas)[0]
		output = r.Start("kubectl", append([]string{"exec", "--namespace", r.Namespace, pod.Name, "--", "drydock"}, args...)...).Wait()
		return holds(!strings.Contains(output.Stdout+output.Stderr, "cannot reach Temporal"), "Temporal answers")
	})
	return output
}
