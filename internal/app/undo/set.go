// Package undo decides which of a deletion's saved objects are created again, in which order and in which form. It has no
// side effects.
package undo

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/drydock-ops/drydock/internal/app"
)

// Stage is a position in the order of creation. Each stage that has objects becomes one wave of the plan.
type Stage int

// These are the stages, in order.
const (
	StageDefinitions Stage = iota
	StageIdentities
	StageOrdinary
	StageClaims
	StageWorkloads
	StageAPIServices
	StageAggregated
	StageAdmission
)

func (s Stage) String() string {
	return [...]string{
		StageDefinitions: "namespaces and custom resource definitions",
		StageIdentities:  "service accounts, roles and volumes",
		StageOrdinary:    "ordinary objects",
		StageClaims:      "PVCs",
		StageWorkloads:   "workloads and custom resources",
		StageAPIServices: "API services",
		StageAggregated:  "the API services' objects",
		StageAdmission:   "admission configurations and quotas",
	}[s]
}

// Object is one saved object.
type Object struct {
	app.Key
	// Saved is the object as it was. It may hold a secret.
	Saved *unstructured.Unstructured
	Stage Stage
	// Height orders the workloads and custom resources. An object is higher than those that it owns, and is created after
	// them, so that its controller finds them and does not make new ones.
	Height int
	// Skip says why the object is not created again, if it is not.
	Skip string
}

// Set holds the saved objects, one for each name.
type Set struct {
	// Objects is in the order of creation.
	Objects []*Object
	ByKey   map[app.Key]*Object
	// ByUID also has the UIDs of the Superseded.
	ByUID map[types.UID]*Object
	// Superseded names the objects that were saved twice, with different UIDs and different contents.
	Superseded []app.Key

	// defined has the API groups of the saved CRDs, and aggregated those of the saved APIServices.
	defined, aggregated map[string]bool
}

// Arrange orders saved objects, and marks those that are not to be created. Of several with one name, the first counts.
func Arrange(saved []*unstructured.Unstructured) *Set {
	s := &Set{ByKey: map[app.Key]*Object{}, ByUID: map[types.UID]*Object{}, defined: map[string]bool{}, aggregated: map[string]bool{}}
	var later []*unstructured.Unstructured
	for _, body := range saved {
		key := keyOf(body)
		switch {
		case s.ByKey[key] == nil:
			s.ByKey[key] = &Object{Key: key, Saved: body}
			s.Objects = append(s.Objects, s.ByKey[key])
		case s.ByUID[body.GetUID()] == nil:
			later = append(later, body)
		}
		s.ByUID[body.GetUID()] = s.ByKey[key]
		switch key.GroupKind {
		case app.CRD:
			s.defined[Text(body, "spec", "group")] = true
		case app.APIService:
			s.aggregated[Text(body, "spec", "group")] = Text(body, "spec", "service", "name") != ""
		}
	}
	s.markSkipped()
	for _, body := range later {
		// Kubernetes puts a blank default ServiceAccount in the place of a deleted one, and nobody wants that back.
		o := s.ByKey[keyOf(body)]
		if o.Skip == "" && !Same(o.Saved, body) && !Blank(body) {
			s.Superseded = append(s.Superseded, o.Key)
		}
	}
	for _, o := range s.Objects {
		o.Stage = s.stageOf(o)
	}
	for _, o := range s.Objects {
		s.raiseOwners(o)
	}
	slices.SortStableFunc(s.Objects, func(a, b *Object) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Height, b.Height))
	})
	return s
}

// Serves reports whether a saved CRD or APIService may bring an API group back.
func (s *Set) Serves(group string) bool { return s.defined[group] || s.aggregated[group] }

func (s *Set) stageOf(o *Object) Stage {
	switch o.GroupKind {
	case app.Namespace, app.CRD:
		return StageDefinitions
	case app.ServiceAccount, app.Role, app.ClusterRole, app.PersistentVolume:
		// Kubernetes deletes a token Secret that has no account, and may reject a binding that has no role.
		return StageIdentities
	case app.Claim:
		return StageClaims
	case app.APIService:
		return StageAPIServices
	}
	switch {
	case o.Group == app.ValidatingWebhooks.Group, o.GroupKind == schema.GroupKind{Kind: "ResourceQuota"}:
		// A webhook rejects everything until its backend runs, and a quota until Kubernetes has counted its use.
		return StageAdmission
	case s.aggregated[o.Group]:
		return StageAggregated
	case slices.Contains(app.Workloads, o.GroupKind), custom(o.GroupKind):
		return StageWorkloads
	}
	return StageOrdinary
}

func (s *Set) raiseOwners(o *Object) {
	// This limit ends a cycle of owners.
	const highest = 10
	for _, reference := range o.Saved.GetOwnerReferences() {
		owner := s.ByUID[reference.UID]
		if owner == nil || o.Skip != "" || o.Stage != StageWorkloads || owner.Stage != StageWorkloads {
			continue
		}
		if owner.Height <= o.Height && o.Height < highest {
			owner.Height = o.Height + 1
			s.raiseOwners(owner)
		}
	}
}

// custom reports whether a kind comes from a CRD or an aggregated API server.
func custom(kind schema.GroupKind) bool {
	return !scheme.Scheme.IsGroupRegistered(kind.Group) && kind != app.CRD && kind != app.APIService
}

func keyOf(body *unstructured.Unstructured) app.Key {
	return app.Key{GroupKind: body.GroupVersionKind().GroupKind(), Namespace: body.GetNamespace(), Name: body.GetName()}
}

// Text returns a field of an object, or "" if it is absent or no string.
func Text(body *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(body.Object, path...)
	return text
}

// Elements returns the maps in a list of an object, without copying them.
func Elements(body *unstructured.Unstructured, path ...string) (elements []*unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(body.Object, path...)
	list, _ := field.([]any)
	for _, element := range list {
		if fields, ok := element.(map[string]any); ok {
			elements = append(elements, &unstructured.Unstructured{Object: fields})
		}
	}
	return elements
}
