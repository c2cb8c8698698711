package install

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// neverPruned are the annotations that keep Argo CD and Flux from deleting an object.
var neverPruned = map[string]string{
	"argocd.argoproj.io/sync-options": "Prune=false,Delete=false", "kustomize.toolkit.fluxcd.io/prune": "disabled",
}

// ownNamespace returns the release's Namespace only if it is Drydock's alone, because deleting the manifests deletes all that it holds.
func (p *Plan) ownNamespace(ctx context.Context) ([]rollout.Document, error) {
	const label, own = "app.kubernetes.io/name", "drydock"
	name := p.request.Release.Namespace
	live, err := p.request.Release.Cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("reading namespace %s: %w", name, err)
	case live.Labels[label] != own || hasTargetIn(p.values, name):
		return nil, nil
	}
	return []rollout.Document{{Content: &corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: own}, Annotations: neverPruned},
	}}}, nil
}

func hasTargetIn(values helm.Values, namespace string) bool {
	targets, _ := values["targets"].(helm.Values)
	for _, target := range targets {
		kinds, _ := target.(helm.Values)
		for kind, value := range kinds {
			if settings, _ := value.(helm.Values); kind != "approval" && settings["namespace"] == namespace {
				return true
			}
		}
	}
	return false
}

// Manifests returns the installation as YAML that can be applied as it is. The chart's hooks are left out, because a tool
// that does not know Helm would run the one that stops the worker. The registry's patch follows in a comment, because applied
// as an object it would replace the user's own.
func (p *Plan) Manifests(ctx context.Context) ([]byte, error) {
	documents, err := p.ownNamespace(ctx)
	if err != nil {
		return nil, err
	}
	for _, object := range p.objects {
		content := object.DeepCopy()
		if object.Kept() {
			content.SetAnnotations(labels.Merge(content.GetAnnotations(), neverPruned))
		}
		documents = append(documents, rollout.Document{Content: content.Object})
	}
	if p.gate == nil {
		return rollout.YAML(documents...)
	}
	access, patch, err := p.gate.Parts()
	if err != nil {
		return nil, err
	}
	text, err := rollout.YAML(append(documents, access...)...)
	if err != nil {
		return nil, err
	}
	patchText, err := rollout.YAML(rollout.Document{Content: patch})
	text = append(text, "\n# This strategic merge patch adds the gate, and restarts the registry once. Extract it with: "+
		"sed -n 's/^#| //p' FILE\n"...)
	for line := range bytes.Lines(patchText) {
		text = append(append(text, "#| "...), line...)
	}
	return text, err
}
