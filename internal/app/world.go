package app

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

// Details are the few facts that come from an object's body. Each is for some kinds only.
type Details struct {
	// Calls are the Services behind a webhook configuration, an APIService or a CRD's conversion.
	Calls []Key
	// Selector is a Service's. Down is set if it has no ready endpoint.
	Selector map[string]string
	Down     bool

	// PodLabels, Account, Uses and Names are a workload's. Names are what its program may call itself.
	PodLabels map[string]string
	Account   string
	Uses      []Key
	Names     []string
	// ClaimPrefixes begin the names of a StatefulSet's claims.
	ClaimPrefixes []string

	// Role and Subjects are a binding's, and Rules a role's. Subjects are user and group names.
	Role     Key
	Subjects []string
	Rules    []rbacv1.PolicyRule

	Volume *Volume
}

var noDetails = &Details{}

// Volume is a PersistentVolume.
type Volume struct {
	Claim                            Key
	ClaimUID                         string
	Capacity, Reclaim, ProvisionedBy string
	// Driver is its CSI driver, or else its provisioner.
	Driver string
	// Released is set once its claim is gone.
	Released bool
}

// World is the part of a cluster that an app's deletion could touch, at one time.
type World struct {
	Catalog
	// Wide is set if every namespace was read, and not only the app's.
	Wide bool
	// Self is the worker's user name.
	Self string

	byKey      map[Key]*Object
	byUID      map[string]*Object
	byKind     map[schema.GroupKind][]*Object
	inside     map[string][]*Object
	dependents map[string][]*Object
	defined    map[string]schema.GroupKind
	// deployed has the deployers that have an object, and titles the names of those that have a record.
	deployed map[Deployer]bool
	titles   map[Deployer]string
}

// NewWorld indexes objects.
func NewWorld(catalog Catalog, objects []*Object) *World {
	w := &World{
		Catalog: catalog, byKey: map[Key]*Object{}, byUID: map[string]*Object{}, byKind: map[schema.GroupKind][]*Object{},
		inside: map[string][]*Object{}, dependents: map[string][]*Object{}, defined: map[string]schema.GroupKind{},
		deployed: map[Deployer]bool{}, titles: map[Deployer]string{},
	}
	slices.SortFunc(objects, func(a, b *Object) int { return a.compare(b.Key) })
	for _, o := range objects {
		if twin := w.byUID[o.UID]; twin != nil {
			w.byKey[o.Key] = twin // one object, served by two groups
			continue
		}
		w.byKey[o.Key], w.byUID[o.UID] = o, o
		w.byKind[o.GroupKind], w.inside[o.Namespace] = append(w.byKind[o.GroupKind], o), append(w.inside[o.Namespace], o)
		for _, owner := range o.Owners {
			w.dependents[owner.UID] = append(w.dependents[owner.UID], o)
		}
		for _, d := range o.Deployers {
			w.deployed[d] = true
		}
		if o.Record != nil {
			w.titles[o.Record.Deployer] = o.Record.Title
		}
	}
	for name, kind := range catalog.Kinds {
		if kind.CRD != "" {
			w.defined[kind.CRD] = name
		}
	}
	return w
}

// Get returns the object of a key, or nil.
func (w *World) Get(key Key) *Object { return w.byKey[key] }

// Lacks reports whether an object is newer than the World, and would need consent.
func (w *World) Lacks(o *Object) bool { return w.byUID[o.UID] == nil && !w.furniture(o) }

// OfKind returns the objects of these kinds.
func (w *World) OfKind(kinds ...schema.GroupKind) (all []*Object) {
	for _, kind := range kinds {
		all = append(all, w.byKind[kind]...)
	}
	return all
}

func (w *World) ref(o *Object) api.AppRef {
	return api.AppRef{APIVersion: w.Kinds[o.GroupKind].Resource.GroupVersion().String(), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// contents are what Kubernetes destroys with a Namespace or a CRD.
func (w *World) contents(o *Object) []*Object {
	switch o.GroupKind {
	case Namespace:
		return slices.DeleteFunc(slices.Clone(w.inside[o.Name]), w.furniture)
	case CRD:
		return w.byKind[w.defined[o.Name]]
	}
	return nil
}

// hidden returns why some of the contents of a Namespace or a CRD cannot be seen, or "". A group whose
// APIService is leaving will have no objects by then.
func (w *World) hidden(o *Object, leaving func(group string) bool) string {
	switch o.GroupKind {
	case CRD:
		return w.Unreadable[w.defined[o.Name]]
	case Namespace:
		for _, group := range slices.Sorted(maps.Keys(w.Down)) {
			if !leaving(group) {
				return w.Down[group]
			}
		}
		for kind, why := range w.Unreadable {
			if w.Kinds[kind].Namespaced && !leaving(kind.Group) {
				return why
			}
		}
	}
	return ""
}

// furniture is what comes with any namespace, or is worthless without it. It needs nobody's consent.
func (w *World) furniture(o *Object) bool {
	if o.App != "" || o.Keep != "" {
		return false
	}
	switch o.GroupKind {
	case ServiceAccount:
		return o.Name == "default" && len(o.Deployers) == 0
	case ConfigMap:
		return slices.Contains([]string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}, o.Name) && len(o.Deployers) == 0
	case Endpoints, lease:
		return len(o.Deployers) == 0
	case Events[0], Events[1]:
		return true
	case Secret:
		account := w.byUID[o.controller()]
		return account != nil && account.GroupKind == ServiceAccount && w.furniture(account)
	case RoleBinding:
		// The worker's own permissions there, which it needs to the end.
		return slices.Equal(o.Subjects, []string{w.Self})
	case Role:
		return slices.ContainsFunc(w.byKind[RoleBinding], func(binding *Object) bool { return binding.Role == o.Key && w.furniture(binding) })
	}
	return false
}
