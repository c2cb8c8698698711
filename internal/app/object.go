// Package app decides what deleting an application means: which objects go, whose they are, and in
// which order. It works on a World that someone else has read, and has no side effects.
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

// The kinds that the rules know by name.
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
	endpointSlice      = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	storageClass       = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	csiDriver          = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}
	lease              = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
	statefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	replicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	controllerRevision = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}

	// Events are one kind in two groups.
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

// Home is the namespace that an object is in, or that it is.
func (k Key) Home() string {
	if k.GroupKind == Namespace {
		return k.Name
	}
	return k.Namespace
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Group, other.Group), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Object is what the rules need of a live object. It has none of its contents.
type Object struct {
	Key
	UID string
	// App is the value of the app label.
	App         string
	Owners      []Owner
	Finalizers  []Finalizer
	Terminating bool
	// Makers are the names of the programs that say they manage it, or that wrote its body.
	Makers []string
	// Keep is the mark that asks to keep it, and GitOps the controller that would put it back.
	Keep, GitOps string
	// Deployers are the installations that have marked it as theirs.
	Deployers []Deployer
	// Record is set if it is where a tool records an installation.
	Record *Record
	// Hook is set on a hook of Helm or Argo CD.
	Hook bool
	// Serves is the name of the Service whose addresses it holds.
	Serves string
	// System is set on what Kubernetes makes for itself.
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

// Describe reduces an object's metadata. label is the one that names an object's app.
func Describe(kind schema.GroupKind, meta *metav1.ObjectMeta, label string) *Object {
	o := &Object{
		Key: Key{kind, meta.Namespace, meta.Name}, UID: string(meta.UID), App: meta.Labels[label],
		Terminating: meta.DeletionTimestamp != nil, GitOps: gitOps(meta), Makers: makers(meta), Details: noDetails,
		Record: recordOf(kind, meta), System: isSystem(kind, meta),
		Hook: meta.Annotations["helm.sh/hook"] != "" || meta.Annotations["argocd.argoproj.io/hook"] != "",
	}
	if !copiesMarks(kind, meta) {
		o.Keep, o.Deployers = KeepMark(meta.Labels, meta.Annotations), deployersOf(kind, meta)
	}
	switch kind {
	case Endpoints:
		o.Serves = o.Name
	case endpointSlice:
		o.Serves = meta.Labels["kubernetes.io/service-name"]
	}
	for _, owner := range meta.OwnerReferences {
		o.Owners = append(o.Owners, Owner{UID: string(owner.UID), Controller: owner.Controller != nil && *owner.Controller})
	}
	if account := meta.Annotations["kubernetes.io/service-account.uid"]; kind == Secret && account != "" {
		// The token controller removes a token with its account, as if that owned it.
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

// copiesMarks reports whether an object's labels and annotations are only copies, which its controller took
// from itself or from its template.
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

// Uncontrolled drops from a selector's matches those that only inherited the label from another match,
// such as a Deployment's pods. They go with that one, and their names do not last.
func Uncontrolled(matches []*Object) []*Object {
	uids, services := map[string]bool{}, map[Key]bool{}
	for _, o := range matches {
		uids[o.UID], services[o.Key] = true, o.GroupKind == Service
	}
	return slices.DeleteFunc(matches, func(o *Object) bool {
		return uids[o.controller()] || (o.GroupKind == Endpoints && services[Key{Service, o.Namespace, o.Name}])
	})
}

// Controlled reports whether the object has an owner that runs it.
func (o *Object) Controlled() bool { return o.controller() != "" }
