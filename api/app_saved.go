package api

import (
	"fmt"
	"strings"
	"time"
)

// These are the names of the workflows that end a deletion's undo window.
const (
	// WorkflowAppPurge takes an AppPurgeRequest.
	WorkflowAppPurge = "AppPurge"
	// WorkflowAppExpire is the timer that starts a purge. It takes an AppExpiry.
	WorkflowAppExpire = "AppExpire"
)

// AppSavedState says who may use what a deletion has saved.
type AppSavedState string

// These are the states of what a deletion has saved.
const (
	// AppSavedKept waits for an undo, or for its timer.
	AppSavedKept AppSavedState = "kept"
	// AppSavedUndoing has been taken by an undo. The timer does not purge it any more.
	AppSavedUndoing AppSavedState = "undoing"
	// AppSavedPurging has been taken by a purge, and may be partly gone.
	AppSavedPurging AppSavedState = "purging"
)

// AppSaved says where one deletion has saved its objects. It holds none of their contents.
type AppSaved struct {
	// Format is the version of the format in which the objects are saved.
	Format int `json:"format"`
	// Target is the app's name.
	Target string `json:"target"`
	// Operation is the ID of the deletion.
	Operation string `json:"operation"`
	// Namespace is where the Secrets with the objects are.
	Namespace string `json:"namespace"`
	// At is when the objects were first saved.
	At time.Time `json:"at"`
	// Until is when the timer purges the objects and the held volumes.
	Until time.Time `json:"until"`
	// State says whether an undo or a purge has begun.
	State AppSavedState `json:"state"`
	// Complete is true if the deletion finished its last wave. Otherwise the app's next deletion may have continued it.
	Complete bool `json:"complete,omitempty"`
	// Batches has the objects of the plan, followed by those that appeared between two waves.
	Batches []AppSavedBatch `json:"batches"`
}

// AppSavedBatch is a set of objects that were saved together.
type AppSavedBatch struct {
	// Name is the start of the Secrets' names, which end in -0, -1 and so on.
	Name string `json:"name"`
	// Secrets counts the Secrets.
	Secrets int `json:"secrets"`
	// Objects counts the objects in them.
	Objects int `json:"objects"`
	// SHA256 is the checksum of the Secrets' data, which includes a random salt.
	SHA256 string `json:"sha256"`
}

// AppKeeping says what a deletion keeps so that it can be undone.
type AppKeeping struct {
	// Window is how long the saved objects and the held volumes are kept. Zero means that the deletion cannot be undone.
	Window Duration `json:"window"`
	// Namespace is where the Secrets with the saved objects are.
	Namespace string `json:"namespace,omitempty"`
	// Until is when they are purged. It is set once they have been saved.
	Until time.Time `json:"until,omitzero"`
	// Lost says what an undo cannot bring back.
	Lost []string `json:"lost,omitempty"`
	// Obstacles says why the objects cannot be saved, or a volume cannot be held. A deletion then needs an undoWindow of 0s.
	Obstacles []string `json:"obstacles,omitempty"`
}

// check returns a refusal if the deletion could not be undone, unless the window that it asks for is zero.
func (k *AppKeeping) check(asked *Duration) error {
	if k == nil || len(k.Obstacles) == 0 || (asked != nil && *asked == 0) {
		return nil
	}
	return Refused("nothing was changed: the deletion could not be undone: %s; to delete without a way back, add --undo-window 0s",
		strings.Join(k.Obstacles, "; "))
}

// Possible reports whether the deletion saves its objects and holds its volumes.
func (k *AppKeeping) Possible() bool { return k != nil && k.Window > 0 && len(k.Obstacles) == 0 }

// AppExpiry says when the undo window of one deletion ends.
type AppExpiry struct {
	// Target is the app's name.
	Target string `json:"target"`
	// Operation is the ID of the deletion.
	Operation string `json:"operation"`
	// At is when the window ends.
	At time.Time `json:"at"`
}

// AppPurgeRequest ends the undo window of one deletion: it removes the saved objects, and gives up the held volumes. Its
// report is an AppPurgeReport.
type AppPurgeRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	// Operation is the ID of the deletion.
	Operation string `json:"operation"`
	// Expired makes the purge refuse unless the window has ended and no undo has begun. It then needs no approval. The timer
	// sets it.
	Expired bool `json:"expired,omitempty"`
	// DryRun shows what would be purged, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

func (AppPurgeRequest) Workflow() string { return WorkflowAppPurge }

func (r AppPurgeRequest) TargetName() string { return r.Target }

func (r AppPurgeRequest) Validate() error {
	if r.Operation == "" {
		return BadInput("operation (--operation) is missing; give the ID of the deletion whose undo window is to end")
	}
	if err := ValidateID(r.Operation); err != nil {
		return err
	}
	return ValidateTarget(r.Target)
}

// AppPurgeReport is the report of a purge.
type AppPurgeReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Operation is the ID of the deletion.
	Operation string `json:"operation"`
	// Until is when its undo window ends, or ended.
	Until time.Time `json:"until,omitzero"`
	// Objects counts the saved objects.
	Objects int `json:"objects"`
	// Volumes says what becomes of each held volume, up to 500 of them.
	Volumes []AppVolume `json:"volumes"`
	// Warnings says why a held volume was not deleted.
	Warnings []Warning `json:"warnings"`
}

// Summary says in one sentence, without its final mark, what the purge destroys.
func (r AppPurgeReport) Summary() string {
	text := fmt.Sprintf("Remove the saved objects of deletion %s for good", r.Operation)
	if volumes := destroyedVolumes(r.Volumes, true); volumes != "" {
		text += ", and DESTROY the data on " + volumes
	}
	return text
}

// VolumeLines says what becomes of the data on each volume.
func (r AppPurgeReport) VolumeLines() []string { return volumeLines(r.Volumes, "purge") }

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r AppDeleteRequest) MarshalJSON() ([]byte, error) {
	type plain AppDeleteRequest
	return marshalPeriods(plain(r))
}

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r AppPreviewRequest) MarshalJSON() ([]byte, error) {
	type plain AppPreviewRequest
	return marshalPeriods(plain(r))
}
