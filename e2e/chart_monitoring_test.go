//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// renderedAs returns the objects of one kind that the chart renders with these values.
func renderedAs[Object any](t *testing.T, kind, values string) (objects []Object) {
	for document := range strings.SplitSeq(renderChart(t, "--set", values).Expect(0).Stdout, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			objects = append(objects, *new(Object))
			require.NoError(t, yaml.Unmarshal([]byte(document), &objects[len(objects)-1]))
		}
	}
	return objects
}

type podMonitor struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Selector            metav1.LabelSelector
		NamespaceSelector   struct{ MatchNames []string }
		PodMetricsEndpoints []struct{ Port, Interval string }
	}
}

func TestChartMonitorsTheWorkerAndTheGatesOfEveryRegistry(t *testing.T) {
	t.Parallel()
	require.NotContains(t, renderChart(t).Expect(0).Stdout, "monitoring.coreos.com")
	const on = "podMonitor.enabled=true,podMonitor.labels.release=prometheus,podMonitor.interval=30s"
	require.Len(t, renderedAs[podMonitor](t, "PodMonitor", on), 1, "without a registry there are no gates")

	const targets = ",targets.a.registry.namespace=one,targets.b.registry.namespace=one,targets.c.registry.namespace=two" +
		",targets.d.cache.namespace=three"
	monitors := renderedAs[podMonitor](t, "PodMonitor", on+targets)
	require.Len(t, monitors, 2)
	for _, monitor := range monitors {
		require.Equal(t, map[string]string{"release": "prometheus"}, monitor.Metadata.Labels)
		require.Equal(t, "30s", monitor.Spec.PodMetricsEndpoints[0].Interval)
	}
	worker, gates := monitors[0].Spec, monitors[1].Spec
	deployment := renderedAs[appsv1.Deployment](t, "Deployment", on)[0].Spec
	require.Equal(t, *deployment.Selector, worker.Selector)
	require.Equal(t, deployment.Template.Spec.Containers[0].Ports[0].Name, worker.PodMetricsEndpoints[0].Port)
	require.Equal(t, []string{"one", "two"}, gates.NamespaceSelector.MatchNames)
	require.Empty(t, gates.Selector)
	require.Equal(t, "gate-metrics", gates.PodMetricsEndpoints[0].Port)
}

type alertRules struct {
	Groups []struct {
		Name  string
		Rules []alertRule
	}
}

type alertRule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func TestChartsAlertsAreThoseThatPromtoolTests(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(bed.Root(t), "examples/alerts.yaml"))
	require.NoError(t, err)
	var want alertRules
	require.NoError(t, yaml.UnmarshalStrict(text, &want))
	rendered := func(values string) alertRules {
		return renderedAs[struct{ Spec alertRules }](t, "PrometheusRule", values)[0].Spec
	}
	require.Equal(t, want, rendered("prometheusRule.enabled=true"))

	const without = "prometheusRule.enabled=true,prometheusRule.without[0]="
	want.Groups[0].Rules = slices.DeleteFunc(want.Groups[0].Rules, func(r alertRule) bool { return r.Alert == "DrydockHasNoWorker" })
	require.Equal(t, want, rendered(without+"DrydockHasNoWorker"))
	renderChart(t, "--set", without+"NoWorker").Expect(1, `there is no alert "NoWorker"`)
}
