package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("postgres", "Restore PostgreSQL from pgBackRest, and verify the result before anyone uses it",
			postgresBackupsCommand(s), postgresRestoreCommand(s), postgresUndoCommand(s), postgresDiscardCommand(s),
			postgresDrillsCommand(s), postgresStatusCommand(s))
	})
}

func postgresRestoreCommand(s *session) *cobra.Command {
	var start startFlags
	var request api.PostgresRestoreRequest
	var keepOld api.Duration
	command := &cobra.Command{
		Use: "restore TARGET", Short: activities.Help(api.WorkflowPostgresRestore), Args: arguments("TARGET"),
		Long: "Check the backups while the database runs. Then stop the database, restore into a directory beside the old data,\nand swap the two directories only after the restored database has been verified.\n\n" +
			"The old data stays on the volume until --keep-old has passed, or until you run \"drydock postgres discard\".",
		Example: "  drydock postgres restore orders --to 2026-03-01T14:30:00Z\n" +
			"  drydock postgres restore orders --into staging\n" +
			"  drydock postgres restore orders --drill",
		RunE: func(command *cobra.Command, args []string) error {
			given := command.Flags().Changed
			// An unset shell variable must not turn a clone into a restore in place, or a point-in-time restore into a
			// full one.
			if (given("into") && request.Into == "") || (given("to") && request.To == "") || (given("timeline") && request.Timeline == 0) {
				return api.BadInput("--into and --to must not be empty, and --timeline must not be 0; give the flag a value, or leave it out")
			}
			request.Target = args[0]
			if given("keep-old") {
				request.KeepOld = &keepOld
			}
			if !request.DryRun && !request.Drill && !start.yes {
				if err := s.approvePostgresRestore(command.Context(), start, request); err != nil {
					return err
				}
			}
			return s.operate(command.Context(), start, request)
		},
	}
	start.add(command)
	flags := command.Flags()
	flags.StringVar(&request.To, "to", "", "stop recovery at this `POINT`: a time with its zone, an LSN, a backup's label, or \"archive\" for its end "+
		"(default: the last commit in place, otherwise the end of the archive)")
	flags.Uint32Var(&request.Timeline, "timeline", 0, "follow timeline `N` (default: the database's own)")
	flags.StringVar(&request.Into, "into", "", "restore into the target of this `NAME`, and leave TARGET unchanged")
	flags.BoolVar(&request.Drill, "drill", false, "test the backups: restore to a scratch volume, verify the result, and discard it")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only check that a backup leads to the point and that the volumes have room")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "remove the old data first if the volume has no room for both it and the restored data")
	flags.Var(&keepOld, "keep-old", "discard the old data after this long; 0 keeps it (default: the target's keepOld, or keep it)")
	return command
}

func (s *session) approvePostgresRestore(ctx context.Context, start startFlags, request api.PostgresRestoreRequest) error {
	request.DryRun = true
	plan, err := preview[api.PostgresRestoreReport](ctx, s, start, request)
	if err != nil {
		return err
	}
	question := "Stop " + request.TargetName() + " and replace its data?"
	if plan.Report.Overwrites {
		question = "Stop " + request.TargetName() + " and remove its data before the restored database has been verified?"
	}
	return s.confirm(ctx, false, question)
}

func postgresDiscardCommand(s *session) *cobra.Command {
	var start startFlags
	var request api.PostgresDiscardRequest
	command := &cobra.Command{
		Use: "discard TARGET", Short: activities.Help(api.WorkflowPostgresDiscard), Args: arguments("TARGET"),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			request.Target = args[0]
			if request.DryRun || start.yes {
				return s.operate(ctx, start, request)
			}
			dry := request
			dry.DryRun = true
			plan, err := preview[api.PostgresDiscardReport](ctx, s, start, dry)
			if err != nil {
				return err
			}
			if len(plan.Report.Copies) == 0 {
				return emit(s, plan, func(io.Writer) {})
			}
			// The user agrees only to the copies that were shown, not to any that a later restore sets aside.
			request.Operations = nil
			for _, found := range plan.Report.Copies {
				request.Operations = append(request.Operations, found.Operation)
			}
			request.Operations = slices.Compact(slices.Sorted(slices.Values(request.Operations)))
			if err := s.confirm(ctx, false, "Remove "+size(plan.Report.Removed.Bytes)+" of old data permanently?"); err != nil {
				return err
			}
			return s.operate(ctx, start, request)
		},
	}
	start.add(command)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only list what would be removed")
	command.Flags().StringArrayVar(&request.Operations, "operation", nil,
		"remove only what the restore or undo of this `ID` set aside; repeatable")
	return command
}

func postgresStatusCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "status TARGET", Short: "Show the state of a target's latest restore", Args: arguments("TARGET"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			state, err := starter.Call[api.PostgresState](ctx, c, api.WorkflowPostgresState, args[0])
			if err != nil {
				return err
			}
			return emit(s, state, func(w io.Writer) {
				if state.State == "" {
					fmt.Fprintf(w, "Target %s has never been restored.\n", state.Target)
					return
				}
				table(w, []string{"TARGET", "STATE", "SINCE", "SOURCE", "OPERATION", "MESSAGE"},
					[][]string{{state.Target, string(state.State), moment(state.Since), state.Source, state.Operation, state.Message}})
			})
		}),
	}
}
