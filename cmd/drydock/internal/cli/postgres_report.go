package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	registerReport(api.WorkflowPostgresRestore, showPostgresRestore)
	registerReport(api.WorkflowPostgresDiscard, showPostgresDiscard)
}

func postgresLine(w io.Writer, name, format string, args ...any) {
	showField(w, name, fmt.Sprintf(format, args...))
}

func showPostgresRestore(w io.Writer, result api.Result[api.PostgresRestoreReport]) {
	r := result.Report
	if r.Backup != "" {
		postgresLine(w, "Backup", "%s of %s, to %s on timeline %d", r.Backup, r.Source, r.Destination(), r.Timeline)
	}
	if u := r.Unarchived; u != nil {
		postgresLine(w, "Unarchived", "WAL segments that are replayed from PVC %s: %d", u.Claim, u.Segments)
	}
	switch {
	case r.Overwrites:
		postgresLine(w, "Room", "%s needed; that does not fit beside the old data, so the restore removes the old data first",
			size(r.NeededBytes))
	case r.NeededBytes > 0:
		postgresLine(w, "Room", "%s needed", size(r.NeededBytes))
	}
	if reached := r.Reached; reached != nil {
		postgresLine(w, "Reached", "%s, the data of %s (%s old)", reached.LSN, moment(reached.Time), reached.Age)
		postgresLine(w, "Took", "%s to restore, %s to recover, %s to verify", r.Took.Restore, r.Took.Recover, r.Took.Verify)
	}
	if len(r.Passed) > 0 {
		postgresLine(w, "Passed", "%s", strings.Join(r.Passed, ", "))
	}
	showWarnings(w, r.Warnings)
	switch {
	case r.DryRun && result.Err() == nil:
		fmt.Fprintln(w, "The restore can go ahead. Nothing was changed.")
	case r.Drill && result.Err() == nil:
		fmt.Fprintln(w, "The drill passed, and its copy was discarded.")
	case r.Data == api.PostgresRestored:
		fmt.Fprintf(w, "Target %s has the restored data.\n", result.Target)
	case r.Data == api.PostgresRemoved:
		fmt.Fprintf(w, "Target %s has no database: restore it again.\n", result.Target)
	case r.Data == api.PostgresUnchanged && !r.Drill && r.Backup != "":
		fmt.Fprintf(w, "The data of target %s is unchanged.\n", result.Target)
	}
	if len(r.Kept) > 0 {
		fmt.Fprintf(w, "\nThe old data is kept; \"drydock postgres undo %s\" puts it back, and \"drydock postgres discard %[1]s\" removes it.\n",
			result.Target)
		showPostgresCopies(w, r.Kept)
	}
}

func showPostgresDiscard(w io.Writer, result api.Result[api.PostgresDiscardReport]) {
	switch r := result.Report; {
	case len(r.Copies) > 0 && r.DryRun:
		showPostgresCopies(w, r.Copies)
		fmt.Fprintf(w, "Would remove %s.\n", size(r.Removed.Bytes))
	case len(r.Copies) > 0:
		showPostgresCopies(w, r.Copies)
		fmt.Fprintf(w, "Removed %s.\n", size(r.Removed.Bytes))
	case result.Err() == nil:
		fmt.Fprintln(w, "There is nothing to discard.")
	}
	showWarnings(w, result.Report.Warnings)
}

func showPostgresCopies(w io.Writer, copies []api.PostgresCopy) {
	var rows [][]string
	for _, c := range copies {
		what := "old data"
		if c.Leftover {
			what = "leftover"
		}
		rows = append(rows, []string{c.Claim, c.Path, what, size(c.Bytes), c.Operation, moment(c.Until)})
	}
	table(w, []string{"CLAIM", "PATH", "HOLDS", "SIZE", "OPERATION", "UNTIL"}, rows)
}
