// Package app plans the deletion of an application: which objects are deleted, which app each belongs to, and in which
// order. It works on a World, a snapshot of the cluster that package teardown reads, and has no side effects.
package app

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

// These are the kinds that planning treats specially.
var (
	Namespace          = schema.GroupKind{Kind: "Namespace"}
	Pod                = schema.GroupKind{Kind: "Pod"}
	Service            = schema.GroupKind{Kind: "Service"}
	Endpoints          = schema.GroupKind{Kind: "Endpoints"}
	ConfigMap          = schema.GroupKind{Kind: "ConfigMap"}
	Secret             = schema.GroupKind{Kind: "Secret"}
	ServiceAccount     = schema.GroupKind{Kind: "ServiceAccount"}
	Claim              = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	PersistentVolume   = schema.GroupKind{Kind: "PersistentVolume"}
	CRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService         = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	ValidatingWebhooks = schema.GroupKind{Group: admissionGroup, Kind: "ValidatingWebhookConfiguration"}
	MutatingWebhooks   = schema.GroupKind{Group: admissionGroup, Kind: "MutatingWebhookConfiguration"}
	Role               = schema.GroupKind{Group: rbacGroup, Kind: "Role"}
	RoleBinding        = schema.GroupKind{Group: rbacGroup, Kind: "RoleBinding"}
	ClusterRole        = schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}
	ClusterRoleBinding = schema.GroupKind{Group: rbacGroup, Kind: "ClusterRoleBinding"}
	StorageClass       = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	PriorityClass      = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass       = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	endpointSlice      = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	csiDriver          = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}
	lease              = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
	statefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	replicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	controllerRevision = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}

	// Events lists both API groups that serve Events.
	Events = []schema.GroupKind{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}
	// Workloads are the kinds that run pods.
	Workloads = []schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, statefulSet, {Group: "apps", Kind: "DaemonSet"},
		replicaSet, {Group: "batch", Kind: "CronJob"}, job,
		{Kind: "ReplicationController"}, Pod,
	}
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	rbacGroup      = "rbac.authorization.k8s.io"
)

// Key identifies an object under any version of its API.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// KeyOf returns the key of a reference.
func KeyOf(ref api.AppRef) Key {
	return Key{schema.GroupKind{Group: ref.Group(), Kind: ref.Kind}, ref.Namespace, ref.Name}
}

func (k Key) String() string {
	return k.GroupKind.String() + " " + strings.TrimPrefix(k.Namespace+"/"+k.Name, "/")
}

// Home returns the object's namespace or, for a Namespace, its name.
func (k Key) Home() string {
	if k.GroupKind == Namespace {
		return k.Name
	}
	return k.Namespace
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Group, other.Group), cmp.Compare(k.Kind, other.Kind),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Object holds what planning needs to know about a live object. It never holds data, such as a Secret's contents.
type Object struct {
	Key
	UID string
	// App is the value of the app label.
	App         string
	Owners      []Owner
	Finalizers  []Finalizer
	Terminating bool
	// Makers names the programs that probably created the object, from its managed-by label and its field managers.
	Makers []string
	// Keep is the label or annotation that asks to keep the object. GitOps names the Argo CD or Flux resource that
	// would recreate it.
	Keep, GitOps string
	// Deployers are the installations, such as Helm releases, whose labels or annotations the object carries.
	Deployers []Deployer
	// Record is set if the object is a tool's record of an installation, such as Helm's release Secret.
	Record *Record
	// Hook is set on a hook of Helm or Argo CD.
	Hook bool
	// Serves is set on Endpoints and EndpointSlices, to the name of their Service.
	Serves string
	// System is set on objects that Kubernetes creates for itself.
	System bool
	*Details
}

// Owner is an owner reference.
type Owner struct {
	UID        string
	Controller bool
}

// Finalizer is a finalizer, with the field manager that added it.
type Finalizer struct{ Name, Manager string }

// Describe builds an Object from a live object's metadata. label is the key of the label that names an object's app.
func Describe(kind schema.GroupKind, meta *metav1.ObjectMeta, label string) *Object {
	o := &Object{
		Key: Key{kind, meta.Namespace, meta.Name}, UID: string(meta.UID), App: meta.Labels[label],
		Terminating: meta.DeletionTimestamp != nil, Makers: makers(meta), Details: noDetails,
		Record: recordOf(kind, meta), System: isSystem(kind, meta),
		Hook: meta.Annotations["helm.sh/hook"] != "" || meta.Annotations["argocd.argoproj.io/hook"] != "",
	}
	if !copiesMarks(kind, meta) {
		o.Keep, o.Deployers = KeepMark(meta.Labels, meta.Annotations), deployersOf(kind, meta)
	}
	o.GitOps = gitOps(o.Deployers, meta)
	switch kind {
	case Endpoints:
		o.Serves = o.Name
	case endpointSlice:
		o.Serves = meta.Labels["kubernetes.io/service-name"]
	}
	for _, owner := range meta.OwnerReferences {
		o.Owners = append(o.Owners, Owner{UID: string(owner.UID), Controller: owner.Controller != nil && *owner.Controller})
	}
	account := meta.Annotations["kubernetes.io/service-account.uid"]
	if kind == Secret && account != "" {
		// Kubernetes deletes a token Secret with its ServiceAccount, so the account counts as its owner.
		o.Owners = append(o.Owners, Owner{UID: account, Controller: true})
	}
	for _, name := range meta.Finalizers {
		finalizer := Finalizer{Name: name}
		for _, entry := range meta.ManagedFields {
			if entry.FieldsV1 != nil && bytes.Contains(fieldsOf(entry), []byte(`"v:\"`+name+`\""`)) {
				finalizer.Manager = entry.Manager
			}
		}
		o.Finalizers = append(o.Finalizers, finalizer)
	}
	return o
}

// copiesMarks reports whether an object's labels and annotations were only copied from its controller or from the
// controller's template, as a pod's are. Such copies do not say who installed the object or whether to keep it.
func copiesMarks(kind schema.GroupKind, meta *metav1.ObjectMeta) bool {
	controller := metav1.GetControllerOfNoCopy(meta)
	switch {
	case controller == nil:
		return false
	case kind == job:
		return controller.Kind == "CronJob"
	}
	return slices.Contains([]schema.GroupKind{Pod, replicaSet, controllerRevision, endpointSlice}, kind)
}

func (o *Object) controller() string {
	for _, owner := range o.Owners {
		if owner.Controller {
			return owner.UID
		}
	}
	return ""
}

// awaitsOperator reports whether a finalizer of the object needs a program other than Kubernetes.
func (o *Object) awaitsOperator() bool {
	return slices.ContainsFunc(o.Finalizers, func(f Finalizer) bool { return builtInFinalizers[f.Name] == "" })
}

// Uncontrolled drops from a selector's matches those that only inherited the label from another match, such as a
// Deployment's pods. They are deleted with their controller, and their names are too short-lived to record.
func Uncontrolled(matches []*Object) []*Object {
	uids, services := map[string]bool{}, map[Key]bool{}
	for _, o := range matches {
		uids[o.UID], services[o.Key] = true, o.GroupKind == Service
	}
	return slices.DeleteFunc(matches, func(o *Object) bool {
		return uids[o.controller()] || (o.GroupKind == Endpoints && services[Key{Service, o.Namespace, o.Name}])
	})
}

// Controlled reports whether one of the object's owner references is a controller.
func (o *Object) Controlled() bool { return o.controller() != "" }
