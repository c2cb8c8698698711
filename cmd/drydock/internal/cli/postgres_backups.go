package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() {
	readingWorkflows = append(readingWorkflows, api.WorkflowPostgresBackups)
	registerReport(api.WorkflowPostgresBackups, showPostgresBackups)
}

func postgresBackupsCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "backups TARGET", Short: activities.Help(api.WorkflowPostgresBackups), Args: arguments("TARGET"),
		Long: "List the backups, and the times that \"drydock postgres restore --to\" can reach.\n" +
			"Only the repository is read, so the database may be down.",
		RunE: func(command *cobra.Command, args []string) error {
			return s.operate(command.Context(), startFlags{}, api.PostgresBackupsRequest{Target: args[0]})
		},
	}
}

func showPostgresBackups(w io.Writer, result api.Result[api.PostgresBackupsReport]) {
	r := result.Report
	if len(r.Backups) == 0 {
		if r.BackupsOmitted > 0 {
			fmt.Fprintln(w, "The list was lost with the executor's log; run this command again.")
		}
		return
	}
	var rows [][]string
	for _, b := range r.Backups {
		row := []string{b.Label, b.Type, postgresPoint(b.FinishedAt), size(b.Bytes), fmt.Sprint(b.Timeline)}
		if b.MissingWAL != "" {
			row = append(row, "cannot be restored: WAL segment "+b.MissingWAL+" is missing")
		}
		rows = append(rows, row)
	}
	table(w, []string{"BACKUP", "TYPE", "FINISHED", "SIZE", "TIMELINE"}, rows)
	if r.BackupsOmitted > 0 {
		fmt.Fprintf(w, "Older backups that are not shown: %d\n", r.BackupsOmitted)
	}
	switch {
	case len(r.Reachable) > 0:
		fmt.Fprintln(w, "\nA restore --to can reach these times:")
	case result.Err() == nil:
		fmt.Fprintln(w, "\nNo commit is archived after a backup, so a restore --to can reach a backup's label, but no time.")
	}
	for _, times := range r.Reachable {
		fmt.Fprintf(w, "  %s to %s", postgresPoint(times.From), postgresPoint(times.Until))
		if times.Timeline != r.Timeline {
			fmt.Fprintf(w, ", with --timeline %d", times.Timeline)
		}
		if times.MissingWAL != "" {
			fmt.Fprintf(w, "; then WAL segment %s is missing", times.MissingWAL)
		}
		fmt.Fprintln(w)
	}
	showWarnings(w, r.Warnings)
}

// postgresPoint writes a time as --to accepts it.
func postgresPoint(t time.Time) string {
	if t.IsZero() {
		return "an unknown time"
	}
	return t.Local().Format(time.RFC3339)
}
