package undo

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app/undo"
	"github.com/drydock-ops/drydock/kube"
)

// findOutsideOwners looks for those of an object's owners that were not saved. A reference to one that is gone must be left
// out, or the garbage collector would delete the object again.
func (u *Undo) findOutsideOwners(ctx context.Context, o *object) error {
	for _, reference := range o.Saved.GetOwnerReferences() {
		if _, known := u.outside[reference.UID]; known || u.set.ByUID[reference.UID] != nil {
			continue
		}
		live, err := u.get(ctx, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind), o.Namespace, reference.Name)
		if err != nil && !kube.IsWaiting(err) {
			return err
		}
		u.outside[reference.UID] = live != nil && live.GetUID() == reference.UID && live.GetDeletionTimestamp() == nil
		if !u.outside[reference.UID] {
			u.warn(o.Key, "its owner %s %s is gone, so it comes back without that owner", reference.Kind, reference.Name)
		}
	}
	return nil
}

// orphaned reports whether an object has outlived all of its owners only because the garbage collector is late. Taking such a
// PVC for present would put its volume's reclaim policy back just before it is deleted.
func (u *Undo) orphaned(o *object) bool {
	if o.state != api.AppPresent || len(o.live.GetOwnerReferences()) == 0 {
		return false
	}
	return !slices.ContainsFunc(o.live.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
		owner := u.of[u.set.ByUID[reference.UID]]
		return owner == nil || owner.state == api.AppSkipped || (owner.live != nil && owner.live.GetUID() == reference.UID)
	})
}

// ownership is an object's owners as they are now.
type ownership struct {
	references []metav1.OwnerReference
	// renamed maps the owners' old UIDs to their new ones.
	renamed map[types.UID]types.UID
	// pending is set if one of the owners has yet to be created.
	pending bool
}

// ownersOf reads other objects, so it must not run while objects are being written.
func (u *Undo) ownersOf(o *object) ownership {
	owners := ownership{renamed: map[types.UID]types.UID{}}
	for _, reference := range o.Saved.GetOwnerReferences() {
		switch owner := u.of[u.set.ByUID[reference.UID]]; {
		case owner == nil && u.outside[reference.UID]:
			owners.references = append(owners.references, reference)
		case owner == nil, owner.state == api.AppSkipped:
		case owner.live == nil, owner.state == api.AppStuck:
			owners.pending = true
		default:
			owners.renamed[reference.UID], reference.UID = owner.live.GetUID(), owner.live.GetUID()
			owners.references = append(owners.references, reference)
		}
	}
	return owners
}

func (o *object) unsettled() bool {
	return o.live != nil && o.state != api.AppStuck && o.live.GetUID() != o.Saved.GetUID() && undo.IsUnsettled(o.live)
}

// settle gives an object that an undo has created its owners and its old field managers.
func (u *Undo) settle(ctx context.Context, o *object, owners ownership) error {
	client, err := u.at(o.shelf().kind, o.Namespace)
	if err != nil {
		return err
	}
	// A controller often writes to a new object at once, so conflicts are usual.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var patch metav1.PartialObjectMetadata
		patch.ResourceVersion = o.live.GetResourceVersion()
		patch.OwnerReferences, patch.ManagedFields = undo.WithOwners(o.live, owners.references), undo.Managers(o.Saved, o.live, owners.renamed)
		data, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		live, err := client.Patch(ctx, o.Name, types.MergePatchType, data, metav1.PatchOptions{})
		if apierrors.IsConflict(err) {
			live, _ = client.Get(ctx, o.Name, metav1.GetOptions{}) // If this fails, the conflict is repeated.
		}
		switch {
		case apierrors.IsNotFound(err) && o.IsRevision():
			o.state, o.reason, o.live = api.AppSkipped, undo.SkipRemade, nil // Its controller has shortened the history.
			return nil
		case apierrors.IsNotFound(err), live != nil && live.GetUID() != o.live.GetUID():
			return api.Failed("something has deleted it since it was created")
		case live != nil:
			o.live = live
		}
		return err
	})
}
