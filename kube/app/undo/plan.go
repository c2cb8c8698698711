package undo

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/undo"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// Undo brings back the objects of one deletion.
type Undo struct {
	*client
	set     *undo.Set
	objects []*object
	of      map[*undo.Object]*object
	// outside says, for each owner that the deletion did not include, whether it is still there.
	outside map[types.UID]bool

	// notes guards the two lists.
	notes     sync.Mutex
	obstacles []string
	warnings  []api.Warning
}

// object is a saved object, with what is known of its name in the cluster.
type object struct {
	*undo.Object
	state  api.AppState
	reason string
	live   *unstructured.Unstructured
	// planned is set if the object was to be created when the plan was made.
	planned bool
	// volume is the old volume of a PVC that is to be bound to it.
	volume string
	// err is why the object is left. It may quote the object.
	err error
}

// Load reads the objects that deletions have saved. Where two have saved the same name, the first one's object counts.
func Load(ctx context.Context, cluster *kube.Cluster, deletions []api.AppSaved) (*Undo, error) {
	var bodies []*unstructured.Unstructured
	for _, deletion := range deletions {
		objects, err := saved.Read(ctx, cluster.CoreV1(), deletion)
		if err != nil {
			return nil, denied(err)
		}
		for _, o := range objects {
			bodies = append(bodies, o.Body)
		}
	}
	c, err := connect(cluster)
	return &Undo{client: c, set: undo.Arrange(bodies)}, err
}

func denied(err error) error {
	if apierrors.IsForbidden(err) {
		return api.Refused("nothing was changed: an undo uses your own kubeconfig, which lacks a permission: %v", err)
	}
	return err
}

// shelf is a kind in one namespace.
type shelf struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (o *object) shelf() shelf { return shelf{o.Saved.GroupVersionKind(), o.Namespace} }

// Plan compares the saved objects with the cluster, and changes nothing. It returns a refusal if the undo cannot be done.
func (u *Undo) Plan(ctx context.Context) error {
	u.objects, u.of, u.outside, u.obstacles, u.warnings = nil, map[*undo.Object]*object{}, map[types.UID]bool{}, nil, nil
	shelves := map[shelf][]*object{}
	for _, saved := range u.set.Objects {
		o := &object{Object: saved, state: api.AppSkipped, reason: saved.Skip}
		u.objects, u.of[saved] = append(u.objects, o), o
		// A held volume is not created, but the plan should say that it is there.
		if o.Skip == "" || o.GroupKind == app.PersistentVolume {
			shelves[o.shelf()] = append(shelves[o.shelf()], o)
		}
	}
	for _, key := range u.set.Superseded {
		u.warn(key, "it was saved twice with different contents, because it was recreated in between; only one of them is used")
	}
	looking, lookingCtx := errgroup.WithContext(ctx)
	looking.SetLimit(inFlight)
	for s, objects := range shelves {
		looking.Go(func() error { return u.look(lookingCtx, s, objects) })
	}
	if err := looking.Wait(); err != nil {
		return denied(err)
	}
	needs := map[authorizationv1.ResourceAttributes]bool{}
	for _, o := range u.objects {
		if err := u.consider(ctx, o); err != nil {
			return denied(err)
		}
		u.addNeeds(o, needs)
	}
	u.checkNamespaces(ctx)
	if err := u.checkPermissions(ctx, needs); err != nil || len(u.obstacles) == 0 {
		return err
	}
	return api.Refused("nothing was changed: %s", app.Some(sorted(u.obstacles)))
}

// look finds the live objects that have the names of a shelf's saved ones.
func (u *Undo) look(ctx context.Context, s shelf, objects []*object) error {
	const few = 8
	client, err := u.at(s.kind, s.namespace)
	live := map[string]*unstructured.Unstructured{}
	switch {
	case kube.IsWaiting(err) && u.set.Serves(s.kind.Group):
	case kube.IsWaiting(err):
		u.obstruct("%v, so install its CRD or API service first", err)
	case err != nil:
		return err
	case len(objects) <= few:
		for _, o := range objects {
			if live[o.Name], err = u.get(ctx, s.kind, s.namespace, o.Name); err != nil {
				return err
			}
		}
	default:
		list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		}
		err := pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			if body, ok := item.(*unstructured.Unstructured); ok {
				live[body.GetName()] = body
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, o := range objects {
		o.observe(live[o.Name])
	}
	return nil
}

// observe sets the object's state from the live object of its name, which is nil if there is none.
func (o *object) observe(live *unstructured.Unstructured) {
	o.live, o.state, o.reason = live, api.AppPresent, ""
	switch {
	case live == nil && o.Skip != "":
		o.state, o.reason = api.AppSkipped, o.Skip
	case live == nil:
		o.state = api.AppPlanned
	case live.GetDeletionTimestamp() != nil:
		o.state, o.reason = api.AppStuck, "it is still being deleted"
	case live.GetUID() == o.Saved.GetUID(), undo.IsUnsettled(live), undo.Same(o.Saved, live):
	case undo.Blank(live):
		o.state = api.AppPlanned
	default:
		o.state, o.reason = api.AppReplaced, "a different object has its name, and is left alone"
	}
}

// consider completes the plan for one object, once every object has been looked for.
func (u *Undo) consider(ctx context.Context, o *object) error {
	if u.orphaned(o) {
		o.state, o.reason = api.AppStuck, "Kubernetes is about to delete it with its owner"
	}
	holdsOthers := o.Stage == undo.StageDefinitions || o.GroupKind == app.Claim
	switch {
	case o.state == api.AppSkipped:
		return nil
	case o.state == api.AppStuck && holdsOthers:
		u.obstruct("%s is still being deleted, which Kubernetes cannot reverse, so wait until it is gone", o.Key)
	case o.GroupKind == app.Claim:
		if err := u.planClaim(ctx, o); err != nil {
			return err
		}
	case o.state == api.AppPlanned && o.IsRevision() && u.hasLiveController(o):
		// The workload has moved on, and an old ReplicaSet would start pods beside its own.
		o.state, o.reason = api.AppSkipped, undo.SkipRemade
	case o.state == api.AppPlanned && o.RunsAgain():
		o.reason = "it had not finished, and runs again from the start"
	}
	o.planned = o.state == api.AppPlanned
	if !o.planned && !o.unsettled() {
		return nil
	}
	return u.findOutsideOwners(ctx, o)
}

func (u *Undo) hasLiveController(o *object) bool {
	controller := metav1.GetControllerOf(o.Saved)
	if controller == nil {
		return false
	}
	owner := u.of[u.set.ByUID[controller.UID]]
	return owner == nil || (owner.live != nil && owner.state != api.AppStuck)
}

// checkNamespaces objects to a namespace that has gone in some other way than by the deletion.
func (u *Undo) checkNamespaces(ctx context.Context) {
	asked := map[string]bool{"": true}
	for _, o := range u.objects {
		if !o.planned || asked[o.Namespace] || u.set.ByKey[app.Key{GroupKind: app.Namespace, Name: o.Namespace}] != nil {
			continue
		}
		asked[o.Namespace] = true
		// Any other error is ignored, because a namespace's own users often may not read it.
		if _, err := u.CoreV1().Namespaces().Get(ctx, o.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			u.obstruct("namespace %s is gone, and was not part of this deletion, so create it first", o.Namespace)
		}
	}
}

// addNeeds adds the permissions that the object needs. Those on a kind that is not served yet cannot be asked for.
func (u *Undo) addNeeds(o *object, needs map[authorizationv1.ResourceAttributes]bool) {
	if !o.planned {
		return
	}
	resource, served := u.known(o.shelf().kind)
	if !served {
		return
	}
	need := authorizationv1.ResourceAttributes{Verb: "create", Group: o.Group, Resource: resource.Name, Namespace: o.Namespace}
	needs[need] = true
	if o.volume != "" || len(o.Saved.GetOwnerReferences()) > 0 || undo.SoleManager(o.Saved) == undo.Unsettled {
		need.Verb = "patch"
		needs[need] = true
	}
	if o.volume != "" {
		needs[authorizationv1.ResourceAttributes{Verb: "patch", Resource: "persistentvolumes", Name: o.volume}] = true
	}
}

func (u *Undo) checkPermissions(ctx context.Context, needs map[authorizationv1.ResourceAttributes]bool) error {
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(inFlight)
	for need := range needs {
		asking.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &need}}
			review, err := u.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil || review.Status.Allowed {
				return err
			}
			what := schema.GroupResource{Group: need.Group, Resource: need.Resource}.String()
			if need.Namespace != "" {
				what += " in namespace " + need.Namespace
			}
			u.obstruct("your kubeconfig may not %s %s", need.Verb, what)
			return nil
		})
	}
	return asking.Wait()
}

func (u *Undo) obstruct(format string, args ...any) {
	u.notes.Lock()
	defer u.notes.Unlock()
	u.obstacles = append(u.obstacles, fmt.Sprintf(format, args...))
}

func (u *Undo) warn(key app.Key, format string, args ...any) {
	u.notes.Lock()
	defer u.notes.Unlock()
	u.warnings = append(u.warnings, api.Warning{Path: key.String(), Message: fmt.Sprintf(format, args...)})
}
