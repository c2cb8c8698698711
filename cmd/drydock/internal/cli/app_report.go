package cli

import (
	"fmt"
	"io"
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
		if len(r.SkippedHooks) > 0 {
			command += " --no-hooks"
		}
		fmt.Fprintf(w, "Plan %s is saved, and nothing was changed. To carry it out:\n  %s\n", r.Plan, command)
	}
}

func showAppObjects(w io.Writer, r api.AppReport) {
	fmt.Fprintln(w, strings.Join(r.Lines(), "\n"))
}
