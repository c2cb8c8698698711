package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("schedule", "Run operations on a schedule",
			scheduleCreateCommand(s), scheduleListCommand(s), scheduleDescribeCommand(s), scheduleRunCommand(s),
			scheduleChangeCommand(s, "pause", "Stop a schedule from starting operations", "paused", setPaused(true)),
			scheduleChangeCommand(s, "resume", "Let a paused schedule start operations again", "resumed", setPaused(false)),
			scheduleChangeCommand(s, "delete", "Delete a schedule; an operation that it has already started keeps running", "deleted", (*starter.Client).DeleteSchedule),
		)
	})
}

// scheduleChange applies one change to the schedule of the given name.
type scheduleChange func(c *starter.Client, ctx context.Context, name string) error

func setPaused(paused bool) scheduleChange {
	return func(c *starter.Client, ctx context.Context, name string) error {
		return c.PauseSchedule(ctx, name, paused)
	}
}

// schedulable returns the operations that a schedule can run, each as its workflow's name, a tab and its help.
// Applications are left out, because a schedule needs a target from the worker's configuration. So are the
// child workflows that only another operation starts.
func schedulable() (workflows []string) {
	for _, entry := range activities.Catalog() {
		if entry.Kind != policy.Apps && !entry.Child {
			workflows = append(workflows, entry.Workflow+"\t"+entry.Help)
		}
	}
	return workflows
}

func scheduleCreateCommand(s *session) *cobra.Command {
	var schedule api.Schedule
	var target, request string
	command := &cobra.Command{
		Use: "create NAME --cron SPEC --workflow WORKFLOW --target TARGET", Short: "Create a schedule", Args: arguments("NAME"),
		Long: "Create a schedule. Its operations run without asking for confirmation, and a run is skipped while the\n" +
			"previous one is still going.\n\nThe request is checked as a run would check it, against the target and its limits.\n" +
			"A maintenance window need not be open.\n\nWorkflows:\n  " +
			strings.ReplaceAll(strings.Join(schedulable(), "\n  "), "\t", ": "),
		Example: `  drydock schedule create nightly --cron "0 3 * * *" --time-zone Europe/Berlin --workflow RegistryGC --target demo --request '{"minAge": "2h"}'`,
		PreRunE: func(command *cobra.Command, _ []string) (err error) {
			if command.Flags().Changed("request") {
				// An empty value probably comes from an unset shell variable.
				if err := misread.Options("--request", json.RawMessage(cmp.Or(request, "null"))); err != nil {
					return err
				}
			}
			schedule.Request, err = api.WithTarget(json.RawMessage(request), target)
			return cmp.Or(err, misread.Request(schedule.Workflow, schedule.Request))
		},
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			schedule.Name = args[0]
			if err := c.CreateSchedule(ctx, schedule); err != nil {
				return err
			}
			showWarnings(s.errOut, misread.Cron("--cron", schedule, time.Now()))
			return s.scheduleChanged(schedule.Name, "created")
		}),
	}
	flags := command.Flags()
	flags.StringVar(&schedule.Cron, "cron", "", `when to run, such as "0 3 * * *" or @daily`)
	flags.StringVar(&schedule.TimeZone, "time-zone", "UTC", "the cron expression's time zone")
	flags.Var(&schedule.CatchUp, "catch-up", "how late a run may still start after an outage (default 10m)")
	flags.StringVar(&schedule.Workflow, "workflow", "", "the operation to run, from the list above")
	flags.StringVar(&target, "target", "", "the name of the target, as listed by \"drydock targets\"")
	flags.StringVar(&request, "request", "", "the operation's options, as a JSON object without the target")
	_ = command.RegisterFlagCompletionFunc("workflow", cobra.FixedCompletions(schedulable(), cobra.ShellCompDirectiveNoFileComp))
	for _, name := range []string{"cron", "workflow", "target"} {
		_ = command.MarkFlagRequired(name)
	}
	return command
}

func scheduleChangeCommand(s *session, verb, short, done string, change scheduleChange) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: arguments("NAME"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if err := change(c, ctx, args[0]); err != nil {
				return err
			}
			return s.scheduleChanged(args[0], done)
		}),
	}
}

func (s *session) scheduleChanged(name, done string) error {
	change := struct {
		Name   string `json:"name"`
		Change string `json:"change"`
	}{name, done}
	return emit(s, change, func(w io.Writer) { fmt.Fprintf(w, "Schedule %s %s.\n", name, done) })
}
