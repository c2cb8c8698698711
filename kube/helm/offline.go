package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Render checks values against the chart's schema and templates without a cluster, as "helm template" does. It returns the
// worker's configuration that they give.
func Render(ctx context.Context, values Values) (workerConfig string, err error) {
	chart, err := loadChart()
	if err != nil {
		return "", err
	}
	install := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler)))
	install.Namespace, install.ReleaseName, install.DryRunStrategy = "drydock", "drydock", action.DryRunClient
	install.KubeVersion = &common.KubeVersion{Version: "v1.30.0", Major: "1", Minor: "30"}
	result, err := install.RunWithContext(ctx, chart, values)
	rendered, ok := result.(*release.Release)
	if err != nil || !ok {
		return "", fmt.Errorf("the chart rejects these values: %w", err)
	}
	var objects []Object
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(rendered.Manifest)); ; {
		object := Object{Unstructured: &unstructured.Unstructured{}}
		if err := documents.Decode(&object.Object); errors.Is(err, io.EOF) {
			return WorkerConfig(objects), nil
		} else if err != nil {
			return "", fmt.Errorf("reading what the chart renders: %w", err)
		}
		objects = append(objects, object)
	}
}

// WorkerConfig returns the worker's configuration file from among a release's objects.
func WorkerConfig(objects []Object) string {
	for _, object := range objects {
		text, found, _ := unstructured.NestedString(object.Object, "data", "worker.yaml") // Other objects have no such text.
		if found && object.GetKind() == "ConfigMap" {
			return text
		}
	}
	return ""
}
