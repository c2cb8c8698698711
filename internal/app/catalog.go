package app

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

// Kind is a kind that the API server serves.
type Kind struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
	// CRD is the name of the kind's CustomResourceDefinition, if it has one.
	CRD string
	// Aggregated kinds are served by another server, through an APIService.
	Aggregated bool
}

// Catalog lists the kinds that the API server serves, and those that cannot be read.
type Catalog struct {
	Kinds map[schema.GroupKind]Kind
	// Down holds the reason why an API group could not be discovered. Unreadable holds the reason why a kind's objects
	// cannot be listed.
	Down       map[string]string
	Unreadable map[schema.GroupKind]string
	// Opaque kinds are served, but not in a way that lets their objects be listed and deleted.
	Opaque map[schema.GroupKind]bool
}

// moved maps each kind that has left the API group "extensions" to its new apiVersion.
var moved = map[string]string{
	"Deployment": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1",
	"Ingress": "networking.k8s.io/v1", "NetworkPolicy": "networking.k8s.io/v1", "PodSecurityPolicy": "policy/v1beta1",
}

// Resolve sets a reference's apiVersion to one that is served, fills in a missing namespace, and clears the namespace
// of a cluster-scoped object. A kind that is not served is assumed to be namespaced.
func (c Catalog) Resolve(ref api.AppRef, namespace string) api.AppRef {
	version := moved[ref.Kind]
	if version != "" && ref.Group() == "extensions" {
		ref.APIVersion = version
	}
	ref.Namespace = cmp.Or(ref.Namespace, namespace)
	if kind, ok := c.Kinds[KeyOf(ref).GroupKind]; ok {
		ref.Namespace = cmp.Or(ref.Namespace, "default")
		ref.APIVersion = kind.Resource.GroupVersion().String()
		if !kind.Namespaced {
			ref.Namespace = ""
		}
	}
	return ref
}

// CheckSpelling returns BadInput for a kind in the wrong case, such as "configmap". Its objects would otherwise be
// reported as already gone.
func (c Catalog) CheckSpelling(ref api.AppRef) error {
	written := KeyOf(ref).GroupKind
	if _, served := c.Kinds[written]; served {
		return nil
	}
	for kind := range c.Kinds {
		if kind.Group == written.Group && strings.EqualFold(kind.Kind, written.Kind) {
			return api.BadInput("%s: the kind is spelt %s", ref, kind.Kind)
		}
	}
	return nil
}

// Blind returns the reason why a kind's objects cannot be read, or "" if they can.
func (c Catalog) Blind(kind schema.GroupKind) string {
	if _, served := c.Kinds[kind]; served {
		return c.Unreadable[kind]
	}
	if c.Opaque[kind] {
		return "objects of kind " + kind.String() + " cannot be listed and deleted"
	}
	return cmp.Or(c.Unreadable[kind], c.Down[kind.Group])
}

// Custom reports whether a kind comes from a CRD or an aggregated API server.
func (c Catalog) Custom(kind schema.GroupKind) bool {
	return c.Kinds[kind].CRD != "" || c.Kinds[kind].Aggregated
}
