package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

// Patch is a strategic merge patch.
type Patch = map[string]any

// Diff returns the patch that turns one object into another.
func Diff[T runtime.Object](from, to T) (Patch, error) {
	original, errFrom := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	modified, errTo := runtime.DefaultUnstructuredConverter.ToUnstructured(to)
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergeMapPatch(original, modified, to)
}

// Send applies a patch to the object with the given name.
func Send[T metav1.Object](
	ctx context.Context, client client[T], name string, patch Patch, options metav1.PatchOptions,
) (patched T, err error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return patched, err
	}
	return client.Patch(ctx, name, types.StrategicMergePatchType, data, options)
}

// diff returns the patch of the workload that turns a pod template into the wanted one. If resourceVersion is not
// empty, the API server accepts the patch only for that version of the workload.
func (p *Plan) diff(from *corev1.PodTemplateSpec, resourceVersion string) (Patch, error) {
	// Both kinds keep their template at spec.template, so the Deployment type serves as the schema for either.
	return Diff(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: *from}}, &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: string(p.Kind)},
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, ResourceVersion: resourceVersion},
		Spec:       appsv1.DeploymentSpec{Template: *p.Want},
	})
}

// DetachPatch returns a patch for users to apply themselves, which turns the live template into the wanted one.
func (p *Plan) DetachPatch() (Patch, error) {
	patch, err := p.diff(p.Live.Template, "")
	dropOrder(patch)
	return patch, err
}

// AttachPatch returns a patch for users to apply themselves, which adds the named init container and all else in
// which the wanted template differs from the bare one. The patch is complete even if the container is attached
// already, because users apply it to their manifests in git as well as to the live workload.
func (p *Plan) AttachPatch(bare *corev1.PodTemplateSpec, container string) (Patch, error) {
	named := func(c corev1.Container) bool { return c.Name == container }
	from := bare.DeepCopy()
	if i := slices.IndexFunc(p.Live.Template.Spec.InitContainers, named); i >= 0 {
		// Starting from zero amounts makes the patch set each wanted amount, and remove the other live ones.
		live := p.Live.Template.Spec.InitContainers[i].Resources
		zero := corev1.ResourceRequirements{Requests: zeroed(live.Requests), Limits: zeroed(live.Limits)}
		from.Spec.InitContainers = append(from.Spec.InitContainers, corev1.Container{Name: container, Resources: zero})
	}
	patch, err := p.diff(from, "")
	if err != nil {
		return nil, err
	}
	dropOrder(patch)
	// A patch puts a new list element first, unless it names the elements that come before it.
	var earlier []any
	for _, c := range p.Want.Spec.InitContainers[:slices.IndexFunc(p.Want.Spec.InitContainers, named)] {
		earlier = append(earlier, Patch{"name": c.Name})
	}
	path := []string{"spec", "template", "spec", "initContainers"}
	added, _, err := unstructured.NestedSlice(patch, path...)
	return patch, errors.Join(err, unstructured.SetNestedSlice(patch, append(earlier, added...), path...))
}

func zeroed(amounts corev1.ResourceList) corev1.ResourceList {
	zero := corev1.ResourceList{}
	for name := range amounts {
		zero[name] = resource.Quantity{}
	}
	return zero
}

// dropOrder removes the $setElementOrder directives from part of a patch. They spell out each whole list as it is
// today, so a patch that is kept in git would go stale.
func dropOrder(node any) {
	switch node := node.(type) {
	case Patch:
		for key, child := range node {
			dropOrder(child)
			if strings.HasPrefix(key, "$setElementOrder/") {
				delete(node, key)
			}
		}
	case []any:
		for _, child := range node {
			dropOrder(child)
		}
	}
}

// Document is a value to print as YAML, with an optional comment above it.
type Document struct {
	Comment string
	Content any
}

// YAML prints documents as one YAML stream.
func YAML(documents ...Document) ([]byte, error) {
	var texts [][]byte
	for _, d := range documents {
		text, err := yaml.Marshal(d.Content)
		if err != nil {
			return nil, err
		}
		if d.Comment != "" {
			text = append([]byte("# "+d.Comment+"\n"), text...)
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), nil
}
