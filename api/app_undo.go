package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// WorkflowAppUndo takes an AppUndoRequest.
const WorkflowAppUndo = "AppUndo"

// SignalAppUndo takes an AppUndoSignal, which "drydock app undo" sends while it creates the objects.
const SignalAppUndo = "app-undo"

// AppRestored objects were created again by an undo.
const AppRestored AppState = "restored"

// AppUndoRequest undoes a deletion of an app. The worker may create no objects, so the operation only locks the app, stops
// the purge's timer, and waits for "drydock app undo", which creates them with its user's kubeconfig. Its report is an
// AppUndoReport.
type AppUndoRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	// Operation is the ID of the deletion. The default is the app's latest.
	Operation string `json:"operation,omitempty"`
	// DryRun finds the deletion, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

func (AppUndoRequest) Workflow() string { return WorkflowAppUndo }

func (r AppUndoRequest) TargetName() string { return r.Target }

func (r AppUndoRequest) Validate() error {
	if r.Operation != "" {
		if err := ValidateID(r.Operation); err != nil {
			return err
		}
	}
	return ValidateTarget(r.Target)
}

// AppUndoReport is the report of an undo.
type AppUndoReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Deletions has the deletion that is undone, followed by the other attempts to delete the same objects.
	Deletions []AppSaved `json:"deletions"`
	// Others lists the app's other deletions that can be undone, newest first.
	Others []AppSaved `json:"others,omitempty"`
	// Running is the ID of an unfinished undo of the same deletion, which "drydock app undo" continues.
	Running string `json:"running,omitempty"`
	AppUndoObjects
}

// DeletionIDs returns the IDs of the Deletions.
func (r AppUndoReport) DeletionIDs() (ids []string) {
	for _, deletion := range r.Deletions {
		ids = append(ids, deletion.Operation)
	}
	return ids
}

// AppUndoObjects says what becomes of the saved objects. Only "drydock app undo" reads those, so it is empty in a dry run
// that was started in another way.
type AppUndoObjects struct {
	// Counts is the number of objects in each state.
	Counts map[AppState]int `json:"counts"`
	// Waves lists the waves in the order in which they are created.
	Waves []AppWave `json:"waves,omitempty"`
	// Objects lists up to 500 objects, preferring those that need attention.
	Objects []AppItem `json:"objects"`
	// Omitted counts the objects that are not listed here.
	Omitted int `json:"omitted,omitempty"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// Lines returns the objects as text, wave by wave.
func (r AppUndoObjects) Lines() (lines []string) {
	list := func(wave int, heading string) {
		for _, item := range r.Objects {
			if item.Wave != wave {
				continue
			}
			if heading != "" {
				lines, heading = append(lines, heading), ""
			}
			lines = append(lines, item.line())
		}
	}
	for _, wave := range r.Waves {
		lines = append(lines, fmt.Sprintf("Wave %d: %s (%d)", wave.Wave, wave.Title, wave.Objects))
		list(wave.Wave, "")
	}
	list(0, "Not created:")
	if r.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", r.Omitted))
	}
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(r.Counts)) {
		counts = append(counts, fmt.Sprintf("%d %s", r.Counts[state], state))
	}
	if len(counts) > 0 {
		lines = append(lines, "Objects: "+strings.Join(counts, ", ")+".")
	}
	return lines
}

// AppUndoSignal says that "drydock app undo" is still at work, or that it has ended.
type AppUndoSignal struct {
	// Progress says how far it has come.
	Progress *Progress `json:"progress,omitempty"`
	// Outcome is set in the last signal.
	Outcome *AppUndoOutcome `json:"outcome,omitempty"`
}

// AppUndoOutcome is what "drydock app undo" has done. It quotes no error of the API server, which may repeat a secret.
type AppUndoOutcome struct {
	// Deletions has the IDs of the deletions whose objects it read.
	Deletions []string `json:"deletions"`
	AppUndoObjects
	// Differs is set if another object has the name of a saved one. The saved objects are then not removed yet.
	Differs bool `json:"differs,omitempty"`
	// Failure says why the app is not completely back.
	Failure string `json:"failure,omitempty"`
}
