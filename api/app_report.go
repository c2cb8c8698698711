package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AppState says what an operation found out about one object, or did to it.
type AppState string

// These are the states of an object in a plan or a result.
const (
	// AppPlanned objects are to be deleted.
	AppPlanned AppState = "planned"
	// AppDeleted objects are confirmed gone.
	AppDeleted AppState = "deleted"
	// AppStuck objects are terminating, but have not disappeared.
	AppStuck AppState = "stuck"
	// AppLeft objects were planned, but the operation ended before their turn or Kubernetes rejected the delete.
	AppLeft AppState = "left"
	// AppKept objects stay on purpose.
	AppKept AppState = "kept"
	// AppHeld volumes keep their data until the undo window ends.
	AppHeld AppState = "held"
	// AppReplaced objects were recreated under the same name. The new object is left alone.
	AppReplaced AppState = "replaced"
	// AppSkipped objects are not in the cluster, and were never seen there.
	AppSkipped AppState = "skipped"
	// AppMissing objects, or their whole kind, were already gone.
	AppMissing AppState = "missing"
	// AppUnknown objects could not be read, so they may or may not exist.
	AppUnknown AppState = "unknown"
	// AppPresent objects of an inventory are in the cluster.
	AppPresent AppState = "present"
	// AppRecorded objects are now in the inventory.
	AppRecorded AppState = "recorded"
)

// AppItem is one object of a plan or a result.
type AppItem struct {
	AppRef
	// UID is the object's UID, if it was found in the cluster.
	UID string `json:"uid,omitempty"`
	// State says what the operation found out about the object, or did to it.
	State AppState `json:"state"`
	// Wave counts from 1, and is 0 for an object that is not to be deleted.
	Wave int `json:"wave,omitempty"`
	// Outside is set if the object belongs to another app, or to no app. A deletion must then allow that with cascade.
	Outside bool `json:"outside,omitempty"`
	// App names the other app, if the object belongs to one.
	App string `json:"app,omitempty"`
	// Reason says why the object is deleted although the request did not name it, or why it is not deleted.
	Reason string `json:"reason,omitempty"`
	// Finalizers are what the object's deletion waits for.
	Finalizers []AppFinalizer `json:"finalizers,omitempty"`
}

// AppFinalizer is something that an object's deletion waits for.
type AppFinalizer struct {
	// Name is the finalizer as the object lists it.
	Name string `json:"name"`
	// LikelyOwner is the controller that is expected to remove the finalizer.
	LikelyOwner string `json:"likelyOwner"`
}

func (f AppFinalizer) String() string {
	return fmt.Sprintf("finalizer %s (likely owner: %s)", f.Name, f.LikelyOwner)
}

// AppWave is a set of objects that is confirmed gone before the next is touched.
type AppWave struct {
	// Wave counts from 1.
	Wave int `json:"wave"`
	// Title says what kinds of objects the wave deletes.
	Title string `json:"title"`
	// Objects counts the wave's objects.
	Objects int `json:"objects"`
}

// AppShares counts objects by the app that they belong to: this app, another app, or none.
type AppShares struct {
	// Own counts the objects of this app.
	Own int `json:"own"`
	// Others counts the objects of other apps, by the app's name.
	Others map[string]int `json:"others"`
	// None counts the objects that belong to no app.
	None int `json:"none"`
}

// Outside describes the objects outside the app, as in "2 of app billing, 1 of no app". It returns "" if there are
// none.
func (s AppShares) Outside() string {
	const most = 20
	var parts []string
	for i, app := range slices.Sorted(maps.Keys(s.Others)) {
		if i == most {
			parts = append(parts, fmt.Sprintf("those of %d more apps", len(s.Others)-most))
			break
		}
		parts = append(parts, fmt.Sprintf("%d of app %s", s.Others[app], app))
	}
	if s.None > 0 {
		parts = append(parts, fmt.Sprintf("%d of no app", s.None))
	}
	return strings.Join(parts, ", ")
}

// AppCRD counts the instances of a CustomResourceDefinition that is to be deleted.
type AppCRD struct {
	// Name is the name of the CustomResourceDefinition.
	Name string `json:"name"`
	// Kind is the kind that the CRD defines, with its group.
	Kind string `json:"kind"`
	AppShares
}

// AppVolume says what happens to the data on a PersistentVolume when it or its PVC is deleted.
type AppVolume struct {
	// Volume is the name of the PersistentVolume.
	Volume string `json:"volume"`
	// Claim is the PVC, as NAMESPACE/NAME.
	Claim string `json:"claim,omitempty"`
	// Capacity is the volume's size, such as 10Gi.
	Capacity string `json:"capacity,omitempty"`
	// ReclaimPolicy is the volume's reclaim policy, such as Delete or Retain.
	ReclaimPolicy string `json:"reclaimPolicy"`
	// Destroyed is true if the deletion destroys the volume's data.
	Destroyed bool `json:"destroyed"`
	// Held is true if that happens only when the undo window ends.
	Held bool `json:"held,omitempty"`
}

// AppOrigin is where the names of an app's objects came from.
type AppOrigin string

// These are the origins.
const (
	AppByManifests   AppOrigin = "manifests"
	AppByHelmRelease AppOrigin = "helm release"
	AppByInventory   AppOrigin = "inventory"
	AppBySelector    AppOrigin = "selector"
	AppByLabel       AppOrigin = "label"
)

// Selected reports whether the objects were found by their labels, and not in a list that may be out of date.
func (o AppOrigin) Selected() bool { return o == AppBySelector || o == AppByLabel }

// AppRemoved counts what an operation removed.
type AppRemoved struct {
	// Objects counts the objects that are confirmed gone.
	Objects int `json:"objects"`
	// Rows counts inventory rows, including those in other apps' inventories.
	Rows int `json:"rows"`
}

// MaxAppListed is the most entries in each list of an AppReport.
const MaxAppListed = 500

// AppReport is the report of every operation on an app.
type AppReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Plan is the ID to give a deletion that is to follow this plan.
	Plan string `json:"plan,omitempty"`
	// Source says how the objects were found.
	Source AppOrigin `json:"source,omitempty"`
	// Counts is the number of objects in each state.
	Counts map[AppState]int `json:"counts"`
	// Removed counts what the operation removed.
	Removed AppRemoved `json:"removed"`

	// NeedsCascade is true if the plan deletes objects outside the app.
	NeedsCascade bool `json:"needsCascade,omitempty"`
	// Shares counts the plan's objects by the app that they belong to.
	Shares AppShares `json:"shares,omitzero"`
	// Waves lists the plan's waves, in the order in which they are deleted.
	Waves []AppWave `json:"waves,omitempty"`
	// CRDs lists the CustomResourceDefinitions that the plan deletes, with their instances.
	CRDs []AppCRD `json:"crds,omitempty"`
	// Volumes says what the plan does to the data on each PersistentVolume.
	Volumes []AppVolume `json:"volumes,omitempty"`
	// SkippedHooks names the hooks that "helm uninstall" would run. If there are any, a deletion must set noHooks.
	SkippedHooks []string `json:"skippedHooks,omitempty"`
	// Undo says what the deletion keeps so that it can be undone.
	Undo *AppKeeping `json:"undo,omitempty"`

	// Objects lists up to 500 objects, preferring those that need attention.
	Objects []AppItem `json:"objects"`
	// Omitted counts the objects that are not listed here. The workflow ListItems returns them all.
	Omitted int `json:"omitted,omitempty"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// CheckConsent returns a refusal if the plan does something that the request has not allowed.
func (r AppReport) CheckConsent(request AppDeleteRequest) error {
	err := cmp.Or(r.CheckCascade(request.Cascade), r.Undo.check(request.UndoWindow))
	if err != nil || request.NoHooks || len(r.SkippedHooks) == 0 {
		return err
	}
	return Refused(`nothing was changed: Drydock runs no Helm hooks, and would skip %s; "helm get hooks" shows what they do; `+
		`use "helm uninstall" to run them, or add --no-hooks to delete without them`, strings.Join(r.SkippedHooks, "; "))
}

// CheckCascade returns a refusal if the plan deletes objects outside the app and cascade is false.
func (r AppReport) CheckCascade(cascade bool) error {
	if cascade || !r.NeedsCascade {
		return nil
	}
	return Refused("nothing was changed: objects outside the app would be deleted too (%s); to allow that, add --cascade", r.Shares.Outside())
}
