package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Summary says in one sentence, without its final mark, what carrying out the plan destroys. It returns "" if the plan
// deletes nothing.
func (r AppReport) Summary() string {
	count := r.Counts[AppPlanned]
	if count == 0 {
		return ""
	}
	text := fmt.Sprintf("Delete %d objects", count)
	if count == 1 {
		text = "Delete 1 object"
	}
	switch volumes := destroyedVolumes(r.Volumes, r.Undo.Possible()); {
	case volumes == "":
	case r.Undo.Possible():
		text += ", and after " + r.Undo.Window.String() + " DESTROY the data on " + volumes
	default:
		text += ", and DESTROY the data on " + volumes
	}
	return text
}

// destroyedVolumes names the volumes that lose their data, with or without those that are held first.
func destroyedVolumes(all []AppVolume, withHeld bool) string {
	const most = 10
	var volumes []string
	for _, v := range all {
		if v.Destroyed && (withHeld || !v.Held) {
			volumes = append(volumes, fmt.Sprintf("volume %s (%s, PVC %s)", v.Volume, v.Capacity, cmp.Or(v.Claim, "none")))
		}
	}
	if len(volumes) > most {
		volumes = append(volumes[:most], "and the plan's other volumes that are marked DESTROYED")
	}
	return strings.Join(volumes, ", ")
}

// Lines returns the report as text.
func (r AppReport) Lines() []string {
	lines := slices.Concat(r.ObjectLines(), r.CRDLines(), r.VolumeLines(), r.UndoLines())
	if r.NeedsCascade {
		lines = append(lines, "Objects outside the app, which need --cascade: "+r.Shares.Outside())
	}
	for _, warning := range r.Warnings {
		lines = append(lines, fmt.Sprintf("warning: %s: %s", warning.Path, warning.Message))
	}
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(r.Counts)) {
		counts = append(counts, fmt.Sprintf("%d %s", r.Counts[state], state))
	}
	return append(lines, fmt.Sprintf("Objects (by %s): %s.", r.Source, cmp.Or(strings.Join(counts, ", "), "none")))
}

// CRDLines says, for each CustomResourceDefinition of the plan, whose instances go with it.
func (r AppReport) CRDLines() (lines []string) {
	for _, crd := range r.CRDs {
		outside := cmp.Or(crd.Outside(), "none outside it")
		lines = append(lines, fmt.Sprintf("Instances of %s: %d of this app, %s", crd.Name, crd.Own, outside))
	}
	return lines
}

// VolumeLines says what becomes of the data on each volume.
func (r AppReport) VolumeLines() []string { return volumeLines(r.Volumes, "deletion") }

func volumeLines(volumes []AppVolume, operation string) (lines []string) {
	for _, v := range volumes {
		fate := "its data stays"
		switch {
		case v.Held:
			fate = "it is held, and its data is DESTROYED when the undo window ends"
		case v.Destroyed:
			fate = "its data is DESTROYED by the " + operation
		}
		lines = append(lines,
			fmt.Sprintf("Volume %s (%s, PVC %s, reclaim policy %s): %s", v.Volume, v.Capacity, cmp.Or(v.Claim, "none"), v.ReclaimPolicy, fate))
	}
	return lines
}

// UndoLines says whether and for how long the deletion can be undone, and what would not come back.
func (r AppReport) UndoLines() (lines []string) {
	switch {
	case r.Undo == nil:
		return nil
	case r.Undo.Window == 0:
		return []string{"The undo window is 0s, so the deletion CANNOT be undone."}
	case len(r.Undo.Obstacles) > 0:
		return []string{"The deletion CANNOT be undone, so it needs --undo-window 0s: " + strings.Join(r.Undo.Obstacles, "; ")}
	}
	lines = []string{fmt.Sprintf("Undo window: %s. The objects are first saved in Secrets of namespace %s.", r.Undo.Window, r.Undo.Namespace)}
	for _, lost := range r.Undo.Lost {
		lines = append(lines, "An undo cannot bring back "+lost+".")
	}
	return lines
}

// ObjectLines lists the objects wave by wave, and then those that are not deleted.
func (r AppReport) ObjectLines() (lines []string) {
	list := func(wave int) {
		for _, item := range r.Objects {
			if item.Wave == wave {
				lines = append(lines, item.line())
			}
		}
	}
	for _, wave := range r.Waves {
		lines = append(lines, fmt.Sprintf("Wave %d: %s (%d)", wave.Wave, wave.Title, wave.Objects))
		list(wave.Wave)
	}
	if len(r.Waves) > 0 && slices.ContainsFunc(r.Objects, func(item AppItem) bool { return item.Wave == 0 }) {
		lines = append(lines, "Not part of the deletion:")
	}
	list(0)
	if r.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; add --all to list them", r.Omitted))
	}
	return lines
}

func (item AppItem) line() string {
	text := fmt.Sprintf("  %-9s %s", item.State, item.AppRef)
	switch {
	case item.Outside && item.App != "":
		text += " [app " + item.App + "]"
	case item.Outside:
		text += " [no app]"
	}
	var notes []string
	if item.Reason != "" {
		notes = append(notes, item.Reason)
	}
	for _, f := range item.Finalizers {
		notes = append(notes, f.String())
	}
	if len(notes) > 0 {
		text += ": " + strings.Join(notes, "; ")
	}
	return text
}
