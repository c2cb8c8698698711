package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AppState is what an operation found of one object, or did to it.
type AppState string

// The states.
const (
	// AppPlanned objects are to be deleted.
	AppPlanned AppState = "planned"
	// AppDeleted objects are confirmed gone.
	AppDeleted AppState = "deleted"
	// AppStuck objects were asked to go, and are still there.
	AppStuck AppState = "stuck"
	// AppLeft objects were planned, and the operation ended before their turn.
	AppLeft AppState = "left"
	// AppKept objects stay on purpose.
	AppKept AppState = "kept"
	// AppReplaced names now belong to another object than the one that was meant, which is left alone.
	AppReplaced AppState = "replaced"
	// AppSkipped objects are not in the cluster, and were never seen there.
	AppSkipped AppState = "skipped"
	// AppMissing objects, or their whole kind, were already gone.
	AppMissing AppState = "missing"
	// AppUnknown objects could not be looked at.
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
	// Outside objects belong to the other app that App names, or to none. They need Cascade.
	Outside bool   `json:"outside,omitempty"`
	App     string `json:"app,omitempty"`
	// Reason says why it goes though nobody named it, or why it does not go.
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

// AppShares counts objects by whose they are.
type AppShares struct {
	Own int `json:"own"`
	// Others are by app.
	Others map[string]int `json:"others"`
	None   int            `json:"none"`
}

// Outside says whose the objects outside the app are, or is empty.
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
	// Kind is the instances', with its group.
	Kind string `json:"kind"`
	AppShares
}

// AppVolume says what becomes of the data of a volume that is to be deleted, or whose claim is.
type AppVolume struct {
	Volume string `json:"volume"`
	// Claim is NAMESPACE/NAME.
	Claim         string `json:"claim,omitempty"`
	Capacity      string `json:"capacity,omitempty"`
	ReclaimPolicy string `json:"reclaimPolicy"`
	Destroyed     bool   `json:"destroyed"`
}

// AppRemoved counts what an operation removed.
type AppRemoved struct {
	Objects int `json:"objects"`
	// Rows are of inventories, those of other apps included.
	Rows int `json:"rows"`
}

// MaxAppListed is the most entries in each list of an AppReport.
const MaxAppListed = 500

// AppReport is the report of every operation on an app.
type AppReport struct {
	DryRun bool `json:"dryRun"`
	// Plan is the ID that AppDeleteRequest.Plan takes.
	Plan string `json:"plan,omitempty"`
	// Source is "manifests", "inventory", "selector" or "label".
	Source  string           `json:"source,omitempty"`
	Counts  map[AppState]int `json:"counts"`
	Removed AppRemoved       `json:"removed"`

	NeedsCascade bool        `json:"needsCascade,omitempty"`
	Shares       AppShares   `json:"shares,omitzero"`
	Waves        []AppWave   `json:"waves,omitempty"`
	CRDs         []AppCRD    `json:"crds,omitempty"`
	Volumes      []AppVolume `json:"volumes,omitempty"`

	// Objects are those that most deserve a look. The long list also has the Omitted ones.
	Objects  []AppItem `json:"objects"`
	Omitted  int       `json:"omitted,omitempty"`
	Warnings []Warning `json:"warnings"`
}

// CheckCascade refuses a plan that reaches outside the app, unless cascade consents to that.
func (r AppReport) CheckCascade(cascade bool) error {
	if cascade || !r.NeedsCascade {
		return nil
	}
	return Refused("nothing was changed: objects outside the app would go too (%s); pass --cascade to delete them as well", r.Shares.Outside())
}
