package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() { registerReport(api.WorkflowAppPurge, showAppPurge) }

func appPurgeCommand(s *session) *cobra.Command {
	var start startFlags
	var request api.AppPurgeRequest
	command := &cobra.Command{
		Use: "purge APP --operation ID", Short: activities.Help(api.WorkflowAppPurge), Args: arguments("APP"),
		Long: "End a deletion's undo window now, as its timer would later: remove the saved objects, and destroy the data " +
			"of the held volumes. The command shows what it would remove and asks first, unless --yes is given.",
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			request.Target = args[0]
			if request.DryRun || start.yes {
				return s.operate(ctx, start, request)
			}
			dry := request
			dry.DryRun = true
			plan, err := preview[api.AppPurgeReport](ctx, s, start, dry)
			if err != nil {
				return err
			}
			if err := s.confirm(ctx, false, plan.Report.Summary()+"?"); err != nil {
				return err
			}
			return s.operate(ctx, start, request)
		},
	}
	start.add(command)
	command.Flags().StringVar(&request.Operation, "operation", "", "the `ID` of the deletion")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would be removed, and change nothing")
	return command
}

func showAppPurge(w io.Writer, result api.Result[api.AppPurgeReport]) {
	r := result.Report
	for _, line := range r.VolumeLines() {
		fmt.Fprintln(w, line)
	}
	showWarnings(w, r.Warnings)
	switch objects := counted(int64(r.Objects), "saved object"); {
	case result.Outcome != api.OutcomeSucceeded:
	case r.DryRun:
		fmt.Fprintf(w, "Would remove %s of deletion %s.\n", objects, r.Operation)
	default:
		fmt.Fprintf(w, "Removed %s. Deletion %s cannot be undone any more.\n", objects, r.Operation)
	}
}
