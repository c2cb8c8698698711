package app

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

// Details holds the few facts that come from an object's body and not its metadata. Each applies to some kinds only.
type Details struct {
	// Calls are the Services behind a webhook configuration, an APIService or a CRD's conversion.
	Calls []Key
	// Selector is a Service's pod selector. Down is set if the Service has no ready endpoint.
	Selector map[string]string
	Down     bool

	// These describe a workload: its pods' labels, its service account, the objects that its pods refer to, and the
	// names that its program might use as a field manager or in a finalizer.
	PodLabels map[string]string
	Account   string
	Uses      []Key
	Names     []string
	// Finished is set on a workload that will start no container again, such as a Job that has completed.
	Finished bool
	// ClaimPrefixes are the prefixes of the names of a StatefulSet's PVCs.
	ClaimPrefixes []string

	// Role and Subjects come from a binding, and Rules from a role. Subjects are user and group names.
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
	// Released is set once the volume's PVC is gone.
	Released bool
	// HeldBy is the ID of the deletion that holds the volume for an undo. Reclaim is then Retain.
	HeldBy string
}

// World is a snapshot of the part of a cluster that an app's deletion could affect.
type World struct {
	Catalog
	// Wide is set if every namespace was read, and not only the app's.
	Wide bool
	// Self is the user name under which the worker authenticates to Kubernetes.
	Self string

	byKey      map[Key]*Object
	byUID      map[string]*Object
	byKind     map[schema.GroupKind][]*Object
	inside     map[string][]*Object
	dependents map[string][]*Object
	defined    map[string]schema.GroupKind
	// deployed holds the deployers that have at least one object. titles holds the readable names from their records.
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
			w.byKey[o.Key] = twin // Two API groups serve the same object.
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

// Lacks reports whether an object is missing from the snapshot, and is not one that may be deleted without approval.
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

// contents returns the objects that Kubernetes deletes with a Namespace or a CRD.
func (w *World) contents(o *Object) []*Object {
	switch o.GroupKind {
	case Namespace:
		return slices.DeleteFunc(slices.Clone(w.inside[o.Name]), w.furniture)
	case CRD:
		return w.byKind[w.defined[o.Name]]
	}
	return nil
}

// hidden returns the reason why some contents of a Namespace or a CRD cannot be read, or "". It ignores the API groups
// for which leaving is true: the plan deletes their APIService, so they will have no objects by then.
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

// furniture reports whether an object comes with every namespace or is worthless without it, as the default
// ServiceAccount and Events are. Deleting such an object needs no approval.
func (w *World) furniture(o *Object) bool {
	if o.App != "" || o.Keep != "" {
		return false
	}
	switch o.GroupKind {
	case ServiceAccount:
		return o.Name == "default" && len(o.Deployers) == 0
	case ConfigMap:
		return slices.Contains([]string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}, o.Name) &&
			len(o.Deployers) == 0
	case Endpoints, lease:
		return len(o.Deployers) == 0
	case Events[0], Events[1]:
		return true
	case Secret:
		account := w.byUID[o.controller()]
		return account != nil && account.GroupKind == ServiceAccount && w.furniture(account)
	case RoleBinding:
		// This binding gives the worker its permissions in the namespace, so it must last until the namespace is
		// deleted.
		return slices.Equal(o.Subjects, []string{w.Self})
	case Role:
		return slices.ContainsFunc(w.byKind[RoleBinding], func(binding *Object) bool {
			return binding.Role == o.Key && w.furniture(binding)
		})
	}
	return false
}
