package undo

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/internal/app"
)

// BindCompleted is the annotation by which Kubernetes knows that a PVC has been bound.
const BindCompleted = "pv.kubernetes.io/bind-completed"

// Fresh returns a copy of a saved object that can be created: one without its identity, its owners, its field managers, and
// whatever Kubernetes derived from those.
func Fresh(saved *unstructured.Unstructured) *unstructured.Unstructured {
	body, kind := saved.DeepCopy(), keyOf(saved).GroupKind
	remove(body, []string{"metadata"}, "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp",
		"deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences")
	if finalizers := body.GetFinalizers(); len(finalizers) > 0 {
		body.SetFinalizers(slices.DeleteFunc(finalizers, func(name string) bool {
			return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
		}))
	}
	// The API server ignores a custom resource's status, unless its CRD makes that an ordinary field.
	if !custom(kind) {
		delete(body.Object, "status")
	}
	annotations := []string{"metadata", "annotations"}
	switch kind {
	case app.Claim:
		// With these, Kubernetes would call the PVC lost while its volume still names the old one.
		remove(body, annotations, BindCompleted, "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node")
	case app.Secret:
		if Text(body, "type") == string(corev1.SecretTypeServiceAccountToken) {
			// The token is valid only for the old account's UID. Kubernetes issues a new one.
			remove(body, annotations, corev1.ServiceAccountUIDKey)
			remove(body, []string{"data"}, corev1.ServiceAccountTokenKey)
		}
	case job:
		if manual, _, _ := unstructured.NestedBool(body.Object, "spec", "manualSelector"); !manual {
			remove(body, []string{"spec"}, "selector")
			for _, path := range [][]string{{"metadata", "labels"}, {"spec", "template", "metadata", "labels"}} {
				remove(body, path, "controller-uid", "batch.kubernetes.io/controller-uid")
			}
		}
	case app.Pod:
		remove(body, []string{"spec"}, "ephemeralContainers")
		if !managed(saved, `"f:nodeName"`) {
			remove(body, []string{"spec"}, "nodeName") // The scheduler chose it.
		}
	}
	return body
}

func remove(body *unstructured.Unstructured, path []string, fields ...string) {
	for _, field := range fields {
		unstructured.RemoveNestedField(body.Object, append(slices.Clone(path), field)...)
	}
}

func managed(body *unstructured.Unstructured, field string) bool {
	return slices.ContainsFunc(body.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(field))
	})
}

// DropClusterIPs lets Kubernetes choose a Service's addresses. A headless Service stays headless.
func DropClusterIPs(service *unstructured.Unstructured) {
	if Text(service, "spec", "clusterIP") != corev1.ClusterIPNone {
		remove(service, []string{"spec"}, "clusterIP", "clusterIPs")
	}
}

// DropNodePorts lets Kubernetes choose a Service's node ports.
func DropNodePorts(service *unstructured.Unstructured) {
	remove(service, []string{"spec"}, "healthCheckNodePort")
	for _, port := range Elements(service, "spec", "ports") {
		delete(port.Object, "nodePort")
	}
}

// Same reports whether a live object has all that a saved one had, apart from what Kubernetes assigns.
func Same(saved, live *unstructured.Unstructured) bool {
	saved, live = Fresh(saved), Fresh(live)
	return labels.SelectorFromValidatedSet(saved.GetLabels()).Matches(labels.Set(live.GetLabels())) &&
		labels.SelectorFromValidatedSet(saved.GetAnnotations()).Matches(labels.Set(live.GetAnnotations())) &&
		reflect.DeepEqual(content(saved), content(live))
}

// content changes its argument.
func content(body *unstructured.Unstructured) map[string]any {
	switch keyOf(body).GroupKind {
	case app.Service:
		DropClusterIPs(body)
		DropNodePorts(body)
	case app.PersistentVolume:
		remove(body, []string{"spec", "claimRef"}, "uid", "resourceVersion")
	}
	fields := maps.Clone(body.Object)
	maps.DeleteFunc(fields, func(name string, _ any) bool {
		return slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name)
	})
	return fields
}

// Blank reports whether an object is the empty ServiceAccount that Kubernetes puts into each new namespace. The saved one's
// settings, such as its pull secrets, can be added to it without overwriting anything.
func Blank(live *unstructured.Unstructured) bool {
	return keyOf(live).GroupKind == app.ServiceAccount && live.GetName() == "default" &&
		len(live.GetLabels())+len(live.GetAnnotations())+len(content(live)) == 0
}
