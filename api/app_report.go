package api

import (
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
	UID   string   `json:"uid,omitempty"`
	State AppState `json:"state"`
	// Wave counts from 1, and is 0 for an object that is not to be deleted.
	Wave int `json:"wave,omitempty"`
	// Outside is set if the object belongs to another app, which App names, or to no app. Deleting it needs
	// AppDeleteRequest.Cascade.
	Outside bool   `json:"outside,omitempty"`
	App     string `json:"app,omitempty"`
	// Reason says why the object is deleted although the request did not name it, or why it is not deleted.
	Reason     string         `json:"reason,omitempty"`
	Finalizers []AppFinalizer `json:"finalizers,omitempty"`
}

// AppFinalizer is something that an object's deletion waits for.
type AppFinalizer struct {
	Name        string `json:"name"`
	LikelyOwner string `json:"likelyOwner"`
}

func (f AppFinalizer) String() string {
	return fmt.Sprintf("finalizer %s (likely owner: %s)", f.Name, f.LikelyOwner)
}

// AppWave is a set of objects that is confirmed gone before the next is touched.
type AppWave struct {
	Wave    int    `json:"wave"`
	Title   string `json:"title"`
	Objects int    `json:"objects"`
}

// AppShares counts objects by the app that they belong to: this app, another app, or none.
type AppShares struct {
	Own int `json:"own"`
	// Others is keyed by the other app's name.
	Others map[string]int `json:"others"`
	None   int            `json:"none"`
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
	Name string `json:"name"`
	// Kind is the kind that the CRD defines, with its group.
	Kind string `json:"kind"`
	AppShares
}

// AppVolume says what happens to the data on a PersistentVolume when it or its PVC is deleted.
type AppVolume struct {
	Volume string `json:"volume"`
	// Claim is the PVC, as NAMESPACE/NAME.
	Claim         string `json:"claim,omitempty"`
	Capacity      string `json:"capacity,omitempty"`
	ReclaimPolicy string `json:"reclaimPolicy"`
	Destroyed     bool   `json:"destroyed"`
}

// AppRemoved counts what an operation removed.
type AppRemoved struct {
	Objects int `json:"objects"`
	// Rows counts inventory rows, including those in other apps' inventories.
	Rows int `json:"rows"`
}

// MaxAppListed is the most entries in each list of an AppReport.
const MaxAppListed = 500

// AppReport is the report of every operation on an app.
type AppReport struct {
	DryRun bool `json:"dryRun"`
	// Plan is the ID that AppDeleteRequest.Plan takes.
	Plan string `json:"plan,omitempty"`
	// Source is "manifests", "helm release", "inventory", "selector" or "label".
	Source  string           `json:"source,omitempty"`
	Counts  map[AppState]int `json:"counts"`
	Removed AppRemoved       `json:"removed"`

	NeedsCascade bool        `json:"needsCascade,omitempty"`
	Shares       AppShares   `json:"shares,omitzero"`
	Waves        []AppWave   `json:"waves,omitempty"`
	CRDs         []AppCRD    `json:"crds,omitempty"`
	Volumes      []AppVolume `json:"volumes,omitempty"`
	// SkippedHooks names the hooks that "helm uninstall" would run. If there are any, the plan needs AppDeleteRequest.NoHooks.
	SkippedHooks []string `json:"skippedHooks,omitempty"`

	// Objects lists at most MaxAppListed objects, preferring those that need attention. Omitted counts the others,
	// which WorkflowListItems returns.
	Objects  []AppItem `json:"objects"`
	Omitted  int       `json:"omitted,omitempty"`
	Warnings []Warning `json:"warnings"`
}

// CheckConsent returns a refusal if the plan does something that the request has not allowed.
func (r AppReport) CheckConsent(request AppDeleteRequest) error {
	if err := r.CheckCascade(request.Cascade); err != nil || request.NoHooks || len(r.SkippedHooks) == 0 {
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
