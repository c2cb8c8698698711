package app

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
)

var (
	widget     = schema.GroupKind{Group: "example.com", Kind: "Widget"}
	deployment = Workloads[0]
)

const widgets = "widgets.example.com"

func testCatalog() Catalog {
	c := Catalog{Kinds: map[schema.GroupKind]Kind{}, Down: map[string]string{}, Unreadable: map[schema.GroupKind]string{}}
	add := func(namespaced bool, kinds ...schema.GroupKind) {
		for _, kind := range kinds {
			c.Kinds[kind] = Kind{
				Resource: schema.GroupVersionResource{
					Group: kind.Group, Version: "v1", Resource: strings.ToLower(kind.Kind) + "s",
				}, Namespaced: namespaced,
			}
		}
	}
	add(true, slices.Concat(Workloads, []schema.GroupKind{
		widget, ConfigMap, Secret, Service, ServiceAccount, Claim, Role, RoleBinding, Endpoints, endpointSlice, lease, controllerRevision,
	})...)
	add(false, Namespace, CRD, APIService, PersistentVolume, ValidatingWebhooks, ClusterRole, ClusterRoleBinding, StorageClass)
	c.Kinds[widget] = Kind{Resource: c.Kinds[widget].Resource, Namespaced: true, CRD: widgets}
	return c
}

// scene is a cluster in which app "shop" lives in namespace "shop". Each object's name is unique and is also its UID.
type scene struct {
	Catalog
	objects []*Object
	input   Input
}

func newScene() *scene {
	return &scene{Catalog: testCatalog(), input: Input{App: "shop", Namespaces: []string{"shop"}}}
}

// other adds an object that the request does not name.
func (s *scene) other(kind schema.GroupKind, name string, changes ...func(*Object)) *Object {
	o := &Object{Key: Key{GroupKind: kind, Name: name}, UID: name, Details: &Details{}}
	if s.Kinds[kind].Namespaced {
		o.Namespace = "shop"
	}
	if slices.Contains(Workloads, kind) {
		o.Names, o.PodLabels = []string{name}, map[string]string{"app": name}
	}
	for _, change := range changes {
		change(o)
	}
	s.objects = append(s.objects, o)
	return o
}

func (s *scene) named(kind schema.GroupKind, name string, changes ...func(*Object)) *Object {
	o := s.other(kind, name, changes...)
	s.input.Wanted = append(s.input.Wanted, Wanted{
		Ref: api.AppRef{APIVersion: s.Kinds[kind].Resource.GroupVersion().String(), Kind: o.Kind, Namespace: o.Namespace, Name: name},
	})
	return o
}

// permit adds the RBAC objects that let a workload patch a kind. Their names begin with the workload's.
func (s *scene) permit(workload *Object, kind schema.GroupKind) {
	account := s.named(ServiceAccount, workload.Name+"-account")
	role := s.named(Role, workload.Name+"-role")
	role.Rules = []rbacv1.PolicyRule{
		{APIGroups: []string{kind.Group}, Resources: []string{s.Kinds[kind].Resource.Resource}, Verbs: []string{"patch"}},
	}
	binding := s.named(RoleBinding, workload.Name+"-binding")
	binding.Role, binding.Subjects = role.Key, []string{"system:serviceaccount:shop:" + account.Name}
	workload.Account, workload.Uses = account.Name, append(workload.Uses, account.Key)
}

// serve adds a Service that selects a workload, and makes caller call that Service.
func (s *scene) serve(workload, caller *Object) *Object {
	service := s.named(Service, workload.Name+"-service")
	service.Selector, caller.Calls = workload.PodLabels, []Key{service.Key}
	return service
}

// storage adds a PVC, and a bound volume that the request does not name.
func (s *scene) storage(name, driver, reclaim string) (claim, volume *Object) {
	claim, volume = s.named(Claim, name), s.other(PersistentVolume, name+"-volume")
	volume.Volume = &Volume{Claim: claim.Key, ClaimUID: claim.UID, Reclaim: reclaim, ProvisionedBy: driver, Driver: driver}
	return claim, volume
}

// record adds the Secret in which Helm stores a release.
func (s *scene) record(namespace, release string) {
	meta := metav1.ObjectMeta{
		Namespace: namespace, Name: "sh.helm.release.v1." + release + ".v1", Labels: map[string]string{"owner": "helm", "name": release},
	}
	meta.UID = types.UID(namespace + "/" + meta.Name)
	s.objects = append(s.objects, Describe(Secret, &meta, "app_id"))
}

func (s *scene) remove(names ...string) {
	s.objects = slices.DeleteFunc(s.objects, func(o *Object) bool { return slices.Contains(names, o.Name) })
}

func (s *scene) world() *World {
	w := NewWorld(s.Catalog, slices.Clone(s.objects))
	w.Wide = true
	return w
}

func (s *scene) plan() Plan { return Make(s.world(), s.input) }

func ofApp(app string) func(*Object) { return func(o *Object) { o.App = app } }

func madeBy(name string) func(*Object) { return func(o *Object) { o.Makers = []string{name} } }

func ownedBy(uid string) func(*Object) {
	return func(o *Object) { o.Owners = append(o.Owners, Owner{UID: uid}) }
}

func runBy(uid string) func(*Object) {
	return func(o *Object) { o.Owners = append(o.Owners, Owner{UID: uid, Controller: true}) }
}

func finalized(name, manager string) func(*Object) {
	return func(o *Object) { o.Finalizers = []Finalizer{{Name: name, Manager: manager}} }
}

func mounting(claim string) func(*Object) {
	return func(o *Object) { o.Uses = append(o.Uses, Key{Claim, "shop", claim}) }
}

func marked(o *Object) { o.Keep = "helm.sh/resource-policy: keep" }

// with describes an object anew from its labels and annotations, which are written KEY=VALUE. An annotation begins
// with @. "manager=NAME" is a field manager, and "controller=KIND/NAME" an owner reference.
func with(marks ...string) func(*Object) {
	return func(o *Object) {
		meta := metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID), Labels: map[string]string{}, Annotations: map[string]string{},
		}
		for _, mark := range marks {
			key, value, _ := strings.Cut(mark, "=")
			switch annotation, isAnnotation := strings.CutPrefix(key, "@"); {
			case isAnnotation:
				meta.Annotations[annotation] = strings.ReplaceAll(value, "$SELF", o.Group+"/"+o.Kind+":shop/"+o.Name)
			case key == "manager":
				meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{Manager: value})
			case key == "controller":
				kind, name, _ := strings.Cut(value, "/")
				meta.OwnerReferences = []metav1.OwnerReference{{Kind: kind, UID: types.UID(name), Controller: new(true)}}
			default:
				meta.Labels[key] = value
			}
		}
		details := o.Details
		*o = *Describe(o.GroupKind, &meta, "app_id")
		o.Details = details
	}
}

func entry(t *testing.T, plan Plan, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(plan.Entries, func(e Entry) bool { return e.Name == name })
	require.GreaterOrEqual(t, i, 0, "%s is not in the plan", name)
	return plan.Entries[i]
}
