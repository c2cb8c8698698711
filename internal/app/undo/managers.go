package undo

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Unsettled is the field manager of an object that an undo has created, but has not yet given its owners and its old field
// managers. A repeated undo finds such objects by it, and changes no others.
const Unsettled = "drydock-undo"

// IsUnsettled reports whether an undo has created a live object, and has yet to finish it.
func IsUnsettled(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Unsettled })
}

// SoleManager returns the field manager under which creating the object gives every field its old manager, or Unsettled if
// there is none. The API server gives all fields of a new object to its creator, whatever the object says.
func SoleManager(saved *unstructured.Unstructured) string {
	entries := slices.DeleteFunc(saved.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
	if len(entries) == 1 && entries[0].Operation == metav1.ManagedFieldsOperationUpdate && entries[0].Manager != "" {
		return entries[0].Manager
	}
	return Unsettled
}

// Managers returns the managed fields that a restored object needs for a later server-side apply to find no conflict, and to
// remove what it no longer names. renamed has the new UIDs of the object's owners.
func Managers(saved, live *unstructured.Unstructured, renamed map[types.UID]types.UID) []metav1.ManagedFieldsEntry {
	entries := saved.GetManagedFields()
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		for old, uid := range renamed {
			entry.FieldsV1.SetRawBytes(bytes.ReplaceAll(entry.FieldsV1.GetRawBytes(), []byte(old), []byte(uid)))
		}
	}
	for _, entry := range live.GetManagedFields() {
		known := slices.ContainsFunc(entries, func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation && other.Subresource == entry.Subresource
		})
		if !known {
			entries = append(entries, entry)
		}
	}
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Unsettled })
	if len(entries) == 0 {
		return []metav1.ManagedFieldsEntry{{}} // The API server ignores an empty list, and clears the managers for this one.
	}
	return entries
}

// WithOwners adds owners to those that a live object has. It leaves out a second controller, which Kubernetes would reject.
func WithOwners(live *unstructured.Unstructured, owners []metav1.OwnerReference) []metav1.OwnerReference {
	all, controlled := live.GetOwnerReferences(), metav1.GetControllerOf(live) != nil
	for _, owner := range owners {
		known := slices.ContainsFunc(all, func(other metav1.OwnerReference) bool { return other.UID == owner.UID })
		rival := controlled && owner.Controller != nil && *owner.Controller
		if !known && !rival {
			all = append(all, owner)
		}
	}
	return all
}
