package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	for _, workflow := range []string{api.WorkflowAppRecord, api.WorkflowAppPreview, api.WorkflowAppDelete, api.WorkflowAppReconcile} {
		registerReport(workflow, showApp)
	}
}

func showApp(w io.Writer, result api.Result[api.AppReport]) {
	r := result.Report
	if r.Source == "" {
		return // The operation ended before it read any objects.
	}
	showAppObjects(w, r)
	if r.Removed.Rows > 0 {
		fmt.Fprintf(w, "Removed %s.\n", counted(int64(r.Removed.Rows), "inventory row"))
	}
	if r.DryRun && result.Outcome == api.OutcomeSucceeded {
		command := "drydock app delete " + result.Target + " --plan " + api.ShellWord(r.Plan)
		if r.NeedsCascade {
			command += " --cascade"
		}
		fmt.Fprintf(w, "Plan %s is saved, and nothing was changed. To carry it out:\n  %s\n", r.Plan, command)
	}
}

func showAppObjects(w io.Writer, r api.AppReport) {
	list := func(wave int) {
		for _, item := range r.Objects {
			if item.Wave == wave {
				fmt.Fprintf(w, "  %-9s %s\n", item.State, appItemText(item))
			}
		}
	}
	for _, wave := range r.Waves {
		fmt.Fprintf(w, "Wave %d: %s (%d)\n", wave.Wave, wave.Title, wave.Objects)
		list(wave.Wave)
	}
	if len(r.Waves) > 0 && slices.ContainsFunc(r.Objects, func(item api.AppItem) bool { return item.Wave == 0 }) {
		fmt.Fprintln(w, "Not part of the deletion:")
	}
	list(0)
	if r.Omitted > 0 {
		fmt.Fprintf(w, "  and %d more; add --all to list them\n", r.Omitted)
	}
	for _, crd := range r.CRDs {
		fmt.Fprintf(w, "Instances of %s: %d of this app, %s\n", crd.Name, crd.Own, cmp.Or(crd.Outside(), "none outside it"))
	}
	for _, v := range r.Volumes {
		fate := "its data stays"
		if v.Destroyed {
			fate = "its data is DESTROYED by the deletion"
		}
		fmt.Fprintf(w, "Volume %s (%s, PVC %s, reclaim policy %s): %s\n", v.Volume, v.Capacity, cmp.Or(v.Claim, "none"), v.ReclaimPolicy, fate)
	}
	if r.NeedsCascade {
		fmt.Fprintf(w, "Objects outside the app, which need --cascade: %s\n", r.Shares.Outside())
	}
	showWarnings(w, r.Warnings)
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(r.Counts)) {
		counts = append(counts, fmt.Sprintf("%d %s", r.Counts[state], state))
	}
	fmt.Fprintf(w, "Objects (by %s): %s.\n", r.Source, cmp.Or(strings.Join(counts, ", "), "none"))
}

func appItemText(item api.AppItem) string {
	text := item.String()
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
