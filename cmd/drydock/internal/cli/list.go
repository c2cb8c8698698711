package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() { register(listCommand) }

func listCommand(s *session) *cobra.Command {
	var request api.ListRequest
	var limit int
	var children bool
	command := &cobra.Command{
		Use: "list", Short: "List operations, newest first, with what each removed and freed", Args: arguments(),
		Long: "List operations, newest first, with what each removed and freed.\n\n" +
			"The table leaves out child operations, such as the Job on one node or volume, unless they need attention or\n" +
			"still run after their parent has ended. With -o json they are listed, unless you pass --children=false.",
		Example: "  drydock list --since 7d --outcome failed,refused\n  drydock list --target builds --children",
		PreRunE: func(command *cobra.Command, _ []string) error {
			if limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			// A script gets every operation, unless it asks for less.
			if !command.Flags().Changed("children") {
				children = s.format == "json"
			}
			request.HideChildren = !children
			return request.Validate()
		},
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, _ []string) error {
			operations, err := list(ctx, c, request, limit)
			if err != nil {
				return err
			}
			return emit(s, operationList{operations}, func(w io.Writer) { showOperations(w, operations) })
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Target, "target", "", "list only the operations on this target")
	flags.BoolVar(&request.Running, "running", false, "list only the operations that have not ended")
	flags.BoolVar(&children, "children", false, "also list child operations")
	addListFilters(flags, &request)
	flags.IntVar(&limit, "limit", 20, "the maximum number of operations to list")
	return command
}

// addListFilters adds --since and --outcome. The request's Validate method checks the outcomes.
func addListFilters(flags *pflag.FlagSet, request *api.ListRequest) {
	flags.Func("since", "list only what started since this `time`, such as 12h, 7d, 2026-03-01 or 2026-03-01T08:00:00Z",
		func(text string) (err error) {
			request.Since, err = parseSince(text, time.Now())
			return err
		})
	flags.Func("outcome", "list only what ended with one of these `outcomes`: succeeded, failed, refused, canceled",
		func(text string) error {
			for outcome := range strings.SplitSeq(text, ",") {
				request.Outcomes = append(request.Outcomes, api.Outcome(strings.TrimSpace(outcome)))
			}
			return nil
		})
}

// parseSince reads a length of time before now, a date or a time. Without a zone it is local, as the times of a list are.
func parseSince(text string, now time.Time) (time.Time, error) {
	if ago, err := api.ParseDuration(text); err == nil {
		return now.Add(-ago.Std()), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime} {
		since, err := time.ParseInLocation(layout, text, now.Location())
		if err != nil {
			continue
		}
		if since.After(now) {
			return since, errors.New("that time is in the future")
		}
		return since, nil
	}
	return time.Time{}, errors.New("write it like 12h, 7d, 2026-03-01 or 2026-03-01T08:00:00Z")
}

type operationList struct {
	Operations []api.Status `json:"operations"`
}

func list(ctx context.Context, c *starter.Client, request api.ListRequest, limit int) ([]api.Status, error) {
	operations := []api.Status{}
	for more := true; more && len(operations) < limit; more = request.After != "" {
		request.Limit = limit - len(operations)
		page, err := c.List(ctx, request)
		if err != nil {
			return nil, err
		}
		operations, request.After = append(operations, page.Items...), page.Next
	}
	for i, op := range operations {
		// The ledger does not store the step of a running operation, so ask its workflow.
		if op.Outcome == "" {
			if live, err := c.Status(ctx, op.ID); err == nil {
				operations[i] = live.Status
			}
		}
	}
	return operations, nil
}

// operationName marks a dry run and a drill, so that nobody takes their success for work that was done.
func operationName(status api.Status) string {
	switch {
	case status.DryRun && status.Drill:
		return status.Operation + " (dry run of a drill)"
	case status.DryRun:
		return status.Operation + " (dry run)"
	case status.Drill:
		return status.Operation + " (drill)"
	}
	return status.Operation
}

// stateOf says in one word how an operation ended, or where it is.
func stateOf(op api.Status) string {
	if op.Skipped {
		return "skipped"
	}
	return cmp.Or(string(op.Outcome), string(op.Step), "unknown")
}

func showOperations(w io.Writer, operations []api.Status) {
	var rows [][]string
	for _, op := range operations {
		state := stateOf(op)
		if op.Outcome == "" && op.Step == "" {
			state = "no workflow"
		}
		removed, freed := describeEffect(op)
		rows = append(rows, []string{op.ID, operationName(op), op.Target, state, removed, freed, moment(op.StartedAt), op.Requester})
	}
	table(w, []string{"ID", "OPERATION", "TARGET", "STATE", "REMOVED", "FREED", "STARTED", "REQUESTER"}, rows)
}

func describeEffect(op api.Status) (removed, freed string) {
	e := op.Effect
	switch {
	case op.FiguresUnknown && !onlyReads(op):
		return "unknown", "unknown"
	case e == nil:
		return "-", "-"
	case e.FreedBytes == nil:
		return e.Removed, "-"
	case e.SetAsideBytes > 0:
		return e.Removed, fmt.Sprintf("%s (%s set aside)", size(*e.FreedBytes), size(e.SetAsideBytes))
	}
	return e.Removed, size(*e.FreedBytes)
}
