package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
)

// surroundings lists the cluster-scoped kinds that can affect the deletion of namespaced objects.
var surroundings = []schema.GroupKind{
	app.Namespace, app.CRD, app.APIService, app.ValidatingWebhooks, app.MutatingWebhooks,
	app.PersistentVolume, app.ClusterRole, app.ClusterRoleBinding,
}

// Survey takes a snapshot of everything in the objects' namespaces, which is where their dependents must be too. Set
// wide to read every namespace, because a cluster-scoped object can have dependents and instances anywhere.
func (c *Client) Survey(ctx context.Context, refs []api.AppRef, wide bool) (*app.World, error) {
	homes, named := map[string]bool{}, map[schema.GroupKind]bool{}
	for _, ref := range refs {
		key := app.KeyOf(ref)
		named[key.GroupKind] = true
		if c.Kinds[key.GroupKind].Namespaced {
			homes[ref.Namespace] = true
		} else if key.GroupKind == app.Namespace && wide {
			homes[ref.Name] = true
		}
	}
	namespaces := slices.Sorted(maps.Keys(homes))
	var shelves []shelf
	for name, kind := range c.Kinds {
		switch {
		case slices.Contains(app.Events, name) && !named[name]:
		case wide, !kind.Namespaced && (named[name] || slices.Contains(surroundings, name)):
			shelves = append(shelves, shelf{kind: name})
		case kind.Namespaced:
			shelves = append(shelves, shelvesIn(name, namespaces)...)
		}
	}
	catalog := c.Catalog
	catalog.Unreadable = maps.Clone(c.Unreadable)
	objects, err := c.gather(ctx, shelves, metav1.ListOptions{}, catalog.Unreadable, func(o *app.Object) bool {
		return o.Namespace == "" || homes[o.Namespace] || len(o.Owners) > 0 || c.Custom(o.GroupKind) ||
			o.GroupKind == app.Service || o.GroupKind == app.Claim || usesClusterScoped(o.GroupKind)
	})
	if err != nil {
		return nil, err
	}
	w := app.NewWorld(catalog, objects)
	w.Wide = wide
	return w, c.detail(ctx, w, objects, namespaces)
}

// usesClusterScoped reports whether objects of a kind can use the app's cluster-scoped objects from any namespace.
func usesClusterScoped(kind schema.GroupKind) bool {
	return kind == app.RoleBinding || slices.Contains(app.Workloads, kind)
}

// Newcomers names the objects that have appeared in the entries' Namespaces, or as instances of their CRDs, since a
// Survey. A delete can have no precondition on those contents, so call this immediately before deleting.
func (c *Client) Newcomers(ctx context.Context, entries []*app.Entry, surveyed *app.World) (names []string, err error) {
	var shelves []shelf
	for _, e := range entries {
		holder := app.KeyOf(e.AppRef).GroupKind
		if e.Passive || (holder != app.CRD && holder != app.Namespace) {
			continue
		}
		for name, kind := range c.Kinds {
			switch {
			case holder == app.CRD && kind.CRD == e.Name:
				shelves = append(shelves, shelf{kind: name})
			case holder == app.Namespace && kind.Namespaced && !slices.Contains(app.Events, name):
				shelves = append(shelves, shelf{name, e.Name})
			}
		}
	}
	unreadable := map[schema.GroupKind]string{}
	objects, err := c.gather(ctx, shelves, metav1.ListOptions{}, unreadable, surveyed.Lacks)
	for _, why := range unreadable {
		err = cmp.Or(err, errors.New(why))
	}
	for _, o := range objects {
		names = append(names, o.String())
	}
	slices.Sort(names)
	return names, err
}

func shelvesIn(kind schema.GroupKind, namespaces []string) (shelves []shelf) {
	for _, namespace := range namespaces {
		shelves = append(shelves, shelf{kind, namespace})
	}
	return shelves
}

// gather lists shelves concurrently. If a custom kind cannot be listed, it records that in unreadable and continues, so
// that one broken extension does not stop everything.
func (c *Client) gather(
	ctx context.Context, shelves []shelf, options metav1.ListOptions, unreadable map[schema.GroupKind]string, keep func(*app.Object) bool,
) (all []*app.Object, err error) {
	shelves = slices.DeleteFunc(shelves, func(s shelf) bool { return unreadable[s.kind] != "" })
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listsInFlight)
	for _, s := range shelves {
		group.Go(func() error {
			objects, _, err := c.list(ctx, s, options, keep)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, objects...)
			if err != nil && c.Custom(s.kind) && !apierrors.IsForbidden(err) && ctx.Err() == nil {
				unreadable[s.kind], err = err.Error(), nil
			}
			return err
		})
	}
	err = group.Wait()
	return all, err
}

// Select returns the objects that match a label selector, in these namespaces and at cluster scope. Unless wide is set,
// it searches only the cluster-scoped kinds that Survey always reads. Kinds that could not be searched are added to
// Unreadable.
func (c *Client) Select(ctx context.Context, selector string, namespaces []string, wide bool) (refs []api.AppRef, err error) {
	var shelves []shelf
	for name, kind := range c.Kinds {
		switch {
		case slices.Contains(app.Events, name):
		case kind.Namespaced:
			shelves = append(shelves, shelvesIn(name, namespaces)...)
		case wide || slices.Contains(surroundings, name):
			shelves = append(shelves, shelf{kind: name})
		}
	}
	objects, err := c.gather(ctx, shelves, metav1.ListOptions{LabelSelector: selector}, c.Unreadable, func(*app.Object) bool {
		return true
	})
	for _, o := range app.Uncontrolled(objects) {
		refs = append(refs, c.Resolve(api.AppRef{APIVersion: o.Group + "/", Kind: o.Kind, Name: o.Name}, o.Namespace))
	}
	return refs, err
}

// Look returns, for each resolved reference, a snapshot that holds just enough to tell whether the object exists.
func (c *Client) Look(ctx context.Context, refs []api.AppRef) ([]*app.World, error) {
	worlds := make([]*app.World, len(refs))
	var group errgroup.Group
	group.SetLimit(listsInFlight)
	for s, indexes := range byShelf(refs) {
		group.Go(func() error {
			catalog := c.Catalog
			var objects []*app.Object
			_, served := c.Kinds[s.kind]
			if served && c.Blind(s.kind) == "" {
				var err error
				names := map[string]bool{}
				for _, i := range indexes {
					names[refs[i].Name] = true
				}
				objects, _, err = c.list(ctx, s, narrowed(refs, indexes), func(o *app.Object) bool { return names[o.Name] })
				if err = cmp.Or(err, c.addSpecFinalizers(ctx, objects)); err != nil {
					catalog.Unreadable = map[schema.GroupKind]string{s.kind: err.Error()}
				}
			}
			w := app.NewWorld(catalog, objects)
			for _, i := range indexes {
				worlds[i] = w
			}
			return ctx.Err()
		})
	}
	return worlds, group.Wait()
}

func byShelf(refs []api.AppRef) map[shelf][]int {
	shelves := map[shelf][]int{}
	for i, ref := range refs {
		s := shelf{app.KeyOf(ref).GroupKind, ref.Namespace}
		shelves[s] = append(shelves[s], i)
	}
	return shelves
}

func narrowed(refs []api.AppRef, indexes []int) metav1.ListOptions {
	if len(indexes) == 1 {
		return kube.Named(refs[indexes[0]].Name)
	}
	return metav1.ListOptions{}
}
