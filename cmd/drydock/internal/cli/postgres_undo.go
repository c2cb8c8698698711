package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() { registerReport(api.WorkflowPostgresUndo, showPostgresUndo) }

func postgresUndoCommand(s *session) *cobra.Command {
	var start startFlags
	var request api.PostgresUndoRequest
	var keepOld api.Duration
	command := &cobra.Command{
		Use: "undo TARGET", Short: activities.Help(api.WorkflowPostgresUndo), Args: arguments("TARGET"),
		Long: "Check the old data while the database runs. Then stop the database, move the old data to a new timeline, and swap the two.\n" +
			"The undo succeeds once the pods serve the old data and the backups lead to it.\n\n" +
			"The data that is replaced stays on the volume, as after a restore.",
		Example: "  drydock postgres undo orders\n  drydock postgres undo orders --operation restore-42",
		RunE: func(command *cobra.Command, args []string) error {
			ctx, given := command.Context(), command.Flags().Changed
			// An unset shell variable must not select the latest restore.
			if given("operation") && request.Operation == "" {
				return api.BadInput("--operation must not be empty; give it an ID, or leave it out to undo the latest restore")
			}
			request.Target = args[0]
			if given("keep-old") {
				request.KeepOld = &keepOld
			}
			if request.DryRun || start.yes {
				return s.operate(ctx, start, request)
			}
			dry := request
			dry.DryRun = true
			plan, err := preview[api.PostgresRestoreReport](ctx, s, start, dry)
			if err != nil {
				return err
			}
			// The user agrees only to the old data that was shown, not to that of a later restore.
			request.Operation = plan.Report.Undoes
			if err := s.confirm(ctx, false, "Stop "+request.Target+", set its data aside, and put the old data back?"); err != nil {
				return err
			}
			return s.operate(ctx, start, request)
		},
	}
	start.add(command)
	flags := command.Flags()
	flags.StringVar(&request.Operation, "operation", "",
		"put back what the restore or undo of this `ID` set aside (default: the latest restore)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only check the old data, the backups and the room on the volumes")
	flags.BoolVar(&request.WithoutBackups, "without-backups", false, "go ahead even if no backup leads to the old data")
	flags.Var(&keepOld, "keep-old", "discard the replaced data after this long; 0 keeps it (default: the target's keepOld, or keep it)")
	return command
}

func showPostgresUndo(w io.Writer, result api.Result[api.PostgresRestoreReport]) {
	r := result.Report
	if old := r.Old; old != nil {
		postgresLine(w, "Old data", "%s on PVC %s (%s), set aside by %s", old.Path, old.Claim, size(old.Bytes), r.Undoes)
	}
	if r.Backup != "" {
		postgresLine(w, "Backup", "%s leads to it, on timeline %d", r.Backup, r.Timeline)
	}
	if reached := r.Reached; reached != nil && r.Data == api.PostgresRestored {
		postgresLine(w, "Reached", "%s, and continues on timeline %d", reached.LSN, reached.NewTimeline)
	}
	showWarnings(w, r.Warnings)
	switch {
	case r.DryRun && result.Err() == nil:
		fmt.Fprintln(w, "The undo can go ahead. It sets aside the data in use, with all that was written to it. Nothing was changed.")
	case r.Data == api.PostgresRestored:
		fmt.Fprintf(w, "Target %s has its old data back.\n", result.Target)
	case r.Data == api.PostgresUnchanged && r.Old != nil && !r.DryRun:
		fmt.Fprintf(w, "The data of target %s is unchanged. The old data now stays until you discard it.\n", result.Target)
	}
	if len(r.Kept) > 0 {
		fmt.Fprintf(w, "\nThe replaced data is kept; \"drydock postgres undo %s --operation %s\" returns to it.\n",
			result.Target, api.ShellWord(result.ID))
		showPostgresCopies(w, r.Kept)
	}
}
