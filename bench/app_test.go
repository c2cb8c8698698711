//go:build e2e && bench

package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// appBed starts the real drydock binary as the worker, so that its memory is measured apart from the test's.
func appBed(bench *testing.B) (*bed.Bed, *bed.Process) {
	b := bed.New(bench)
	b.Permit(b.Namespace, "apps", "apps-cluster", "apps-undo")
	command := b.Command("drydock", "worker", "--config", b.WriteFile("worker.yaml", "apps: {namespaces: ["+b.Namespace+"]}"))
	command.Env = append(command.Env, "KUBECONFIG="+b.WorkerKubeconfig())
	worker := bed.Launch(bench, command)
	b.Eventually(func() error {
		_, err := b.Client.Workers(b.Ctx)
		return err
	})
	return b, worker
}

// appObjects creates objects of 1 KiB, of each of the kinds in turn, and returns their manifests.
func appObjects(b *bed.Bed, count int, apiVersion string, kinds ...string) string {
	config := rest.CopyConfig(b.Kube.Config)
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	require.NoError(b.T, err)
	var manifests strings.Builder
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range count {
		o := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": apiVersion, "kind": kinds[i%len(kinds)], "data": map[string]any{"text": strings.Repeat("a", 1024)},
			"metadata": map[string]any{"namespace": b.Namespace, "name": fmt.Sprint("object-", i)},
		}}
		text, err := yaml.Marshal(o.Object)
		require.NoError(b.T, err)
		manifests.WriteString("---\n" + string(text))
		creating.Go(func() error {
			resource := o.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(o.GetKind()) + "s")
			_, err := client.Resource(resource).Namespace(b.Namespace).Create(b.Ctx, o, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b.T, creating.Wait())
	return manifests.String()
}

// BenchmarkAppDelete times the deletion of 2,000 objects, from command to result. The goal is five times kubectl's
// speed. kubectl takes about 15 minutes, mostly waiting on its own rate limit.
func BenchmarkAppDelete(bench *testing.B) {
	const objects = 2000
	b, _ := appBed(bench)
	timed := func(name string, args ...string) float64 {
		file := b.WriteFile("app.yaml", appObjects(b, objects, "v1", "ConfigMap", "Secret"))
		began := time.Now()
		process := b.Start(name, append(args, "-f", file)...)
		for !process.Ended() { // kubectl can outlast the bed's patience
			time.Sleep(10 * time.Millisecond)
		}
		took := time.Since(began).Seconds()
		process.Wait().Expect(0)
		require.NotContains(bench, b.Kubectl("get", "configmaps,secrets", "--output", "name"), "object-")
		return took
	}
	ours, peer := timed("drydock", "app", "delete", "shop", "--yes"), timed("kubectl", "delete", "--wait")
	bench.ReportMetric(0, "ns/op")
	bench.ReportMetric(ours, "drydock-s")
	bench.ReportMetric(peer, "kubectl-s")
	bench.ReportMetric(peer/ours, "times-faster")
}

// BenchmarkAppCustomResources records, previews and deletes a CRD with 20,000 instances. The targets are
// 200 MB, and Temporal's limits of 51,200 events in a history and 2 MB in a payload.
func BenchmarkAppCustomResources(bench *testing.B) {
	const objects = 20_000
	b, worker := appBed(bench)
	group := b.Namespace + ".example.com"
	crd := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s}, spec: {group: %[1]s, scope: Namespaced, `+
		`names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group)
	b.Apply(crd)
	bench.Cleanup(func() { b.Kubectl("delete", "crd/widgets."+group, "--ignore-not-found", "--wait=false") })
	b.Kubectl("wait", "crd/widgets."+group, "--for", "condition=Established", "--timeout", "4m")
	file := b.WriteFile("app.yaml", crd+"\n"+appObjects(b, objects, group+"/v1", "Widget"))

	var events, largest int
	run := func(verb string, args ...string) api.Result[api.AppReport] {
		began := time.Now()
		result := bed.Result[api.AppReport](b.Drydock(append([]string{"app", verb, "shop", "--yes", "-o", "json"}, args...)...).Expect(0))
		bench.ReportMetric(time.Since(began).Seconds(), verb+"-s")
		history := b.History(result.ID, "").GetEvents()
		for _, event := range history {
			events, largest = max(events, len(history)), max(largest, event.Size())
		}
		return result
	}
	run("record", "-f", file)
	require.Equal(bench, api.AppRemoved{Objects: objects + 1, Rows: objects + 1}, run("delete", "--plan", run("preview").ID).Report.Removed)

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker.Pid()))
	require.NoError(bench, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(bench, err)
	bench.ReportMetric(0, "ns/op")
	bench.ReportMetric(peak*1024/1e6, "worker-peak-MB")
	bench.ReportMetric(float64(events), "events")
	bench.ReportMetric(float64(largest)/1e3, "largest-event-kB")
}
