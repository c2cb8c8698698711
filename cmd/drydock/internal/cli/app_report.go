package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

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
	if r.Undo != nil && !r.Undo.Until.IsZero() {
		fmt.Fprintf(w, "Until %s, this brings the app back:\n  drydock app undo %s\n", moment(r.Undo.Until), result.Target)
	}
	if r.DryRun && result.Outcome == api.OutcomeSucceeded {
		command := "drydock app delete " + result.Target + " --plan " + api.ShellWord(r.Plan)
		if r.NeedsCascade {
			command += " --cascade"
		}
		if len(r.SkippedHooks) > 0 {
			command += " --no-hooks"
		}
		command += undoWindowFlag(r.Undo)
		fmt.Fprintf(w, "Plan %s is saved, and nothing was changed. To carry it out:\n  %s\n", r.Plan, command)
	}
}

// undoWindowFlag returns the flag, after a space, with which a deletion has the undo window of its plan.
func undoWindowFlag(keeping *api.AppKeeping) string {
	switch {
	case keeping == nil:
		return ""
	case !keeping.Possible():
		return " --undo-window 0s"
	case keeping.Window == api.DefaultUndoWindow:
		return ""
	case keeping.Window.Std() < time.Hour:
		return fmt.Sprintf(" --undo-window %gs", keeping.Window.Std().Seconds()) // A period in minutes is bad input.
	}
	return " --undo-window " + keeping.Window.String()
}

func showAppObjects(w io.Writer, r api.AppReport) {
	fmt.Fprintln(w, strings.Join(r.Lines(), "\n"))
}
