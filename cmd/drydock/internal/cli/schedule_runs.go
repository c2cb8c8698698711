package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/starter"
)

func scheduleListCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List schedules, each with the outcome of its last run", Args: arguments(),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, _ []string) (err error) {
			var list struct {
				Schedules []api.ScheduleStatus `json:"schedules"`
			}
			if list.Schedules, err = c.SchedulesWithLast(ctx); err != nil {
				return err
			}
			var rows [][]string
			for _, e := range list.Schedules {
				s.warnOfCron(e)
				outcome := "-"
				if e.Last != nil {
					outcome = stateOf(*e.Last)
				}
				rows = append(rows, []string{
					e.Name, e.Workflow, e.Target, e.Cron + " " + e.TimeZone, strconv.FormatBool(e.Paused), moment(e.NextRun),
					cmp.Or(e.LastID, "-"), outcome,
				})
			}
			return emit(s, list, func(w io.Writer) {
				table(w, []string{"NAME", "WORKFLOW", "TARGET", "WHEN", "PAUSED", "NEXT RUN", "LAST OPERATION", "LAST OUTCOME"}, rows)
			})
		}),
	}
}

func (s *session) warnOfCron(e api.ScheduleStatus) {
	showWarnings(s.errOut, misread.Cron(e.Name, api.Schedule{Cron: e.Cron, TimeZone: e.TimeZone}, time.Now()))
}

func scheduleDescribeCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "describe NAME", Short: "Show a schedule's request, its next times, and how its latest runs ended", Args: arguments("NAME"),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			d, err := c.DescribeSchedule(ctx, args[0])
			if err != nil {
				return err
			}
			s.warnOfCron(d.ScheduleStatus)
			return emit(s, d, func(w io.Writer) {
				showSchedule(w, d)
				showRuns(w, d.Runs)
			})
		}),
	}
}

func showSchedule(w io.Writer, d api.ScheduleDescription) {
	showField(w, "Name", d.Name)
	showField(w, "Operation", operationName(runOf(d)))
	showField(w, "Target", d.Target)
	showField(w, "Request", string(d.Request))
	showField(w, "When", d.Cron+" "+d.TimeZone)
	showField(w, "Catch-up", d.CatchUp.String())
	if d.Configured {
		showField(w, "Defined in", "the worker's configuration")
	}
	if d.Paused {
		showField(w, "Paused", cmp.Or(d.Note, "yes"))
	}
	var next []string
	for _, at := range d.NextRuns[:min(len(d.NextRuns), 3)] {
		next = append(next, moment(at))
	}
	showField(w, "Next runs", strings.Join(next, ", "))
	if d.Overlapped > 0 {
		showField(w, "Not started", english.Plural(d.Overlapped, "run", "")+", because the previous one was still going")
	}
	if d.Missed > 0 {
		showField(w, "Missed", english.Plural(d.Missed, "run", "")+", because Temporal was down")
	}
}

func showRuns(w io.Writer, runs []api.Status) {
	if len(runs) == 0 {
		fmt.Fprintln(w, "\nIt has not run yet.")
		return
	}
	var rows [][]string
	for _, run := range runs {
		result := cmp.Or(run.Summary, run.Message, run.Waiting, "-")
		if run.Attention != nil {
			result = run.Attention.Reason
		}
		rows = append(rows, []string{run.ID, moment(run.StartedAt), stateOf(run), result})
	}
	fmt.Fprintln(w)
	table(w, []string{"ID", "STARTED", "STATE", "RESULT"}, rows)
}

// runOf returns what is known of a schedule's run before it starts.
func runOf(d api.ScheduleDescription) api.Status {
	var mode struct{ DryRun, Drill bool }
	_ = json.Unmarshal(d.Request, &mode) // A request that cannot be read counts as a real run.
	return api.Status{Operation: d.Workflow, Target: d.Target, DryRun: mode.DryRun, Drill: mode.Drill}
}

func scheduleRunCommand(s *session) *cobra.Command {
	var flags startFlags
	command := &cobra.Command{
		Use: "run NAME", Short: "Start a run of a schedule now, and follow it", Args: arguments("NAME"),
		Long: "Start a run of a schedule now, even if it is paused, and follow it. Unless the run only reads or is a drill, the\n" +
			"command first shows its request and asks.\n\nThe run is like any other of the schedule: windows, limits and approval apply, " +
			"and it does not start while\nthe previous one is still going.",
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			d, err := c.DescribeSchedule(ctx, args[0])
			if err != nil {
				return err
			}
			run := runOf(d)
			if !onlyReads(run) && !run.Drill && !flags.yes {
				showSchedule(s.errOut, d)
				if err := s.confirm(ctx, false, "Run this schedule now? It shows no plan, and asks nothing more."); err != nil {
					return err
				}
			}
			// Ctrl-C must not abort this call: the operation might start anyway, and the user would never learn its ID.
			if run.ID, err = c.RunSchedule(context.WithoutCancel(ctx), args[0]); err != nil {
				return err
			}
			if flags.detach {
				return emit(s, run, func(w io.Writer) { fmt.Fprintln(w, run.ID) })
			}
			result, err := s.attend(ctx, c, run.ID, onlyReads(run))
			if err != nil {
				return err
			}
			return s.conclude(result)
		}),
	}
	command.Flags().BoolVar(&flags.detach, "detach", false, "print the operation's ID and do not wait")
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask for confirmation")
	return command
}
