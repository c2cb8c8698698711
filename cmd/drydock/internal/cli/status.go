package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	register(listCommand)
	register(statusCommand)
}

func listCommand(s *session) *cobra.Command {
	var request api.ListRequest
	var limit int
	command := &cobra.Command{
		Use: "list", Short: "List operations, newest first, with what each removed and freed", Args: arguments(),
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, _ []string) error {
			if limit < 1 {
				return api.BadInput("--limit must be at least 1")
			}
			operations, err := list(ctx, c, request, limit)
			if err != nil {
				return err
			}
			return emit(s, operationList{operations}, func(w io.Writer) { showOperations(w, operations) })
		}),
	}
	command.Flags().StringVar(&request.Target, "target", "", "list only the operations on this target")
	command.Flags().BoolVar(&request.Running, "running", false, "list only the operations that have not ended")
	command.Flags().IntVar(&limit, "limit", 20, "the maximum number of operations to list")
	return command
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

// operationName marks a dry run, so that nobody takes its success for work that was done.
func operationName(status api.Status) string {
	if status.DryRun {
		return status.Operation + " (dry run)"
	}
	return status.Operation
}

func showOperations(w io.Writer, operations []api.Status) {
	var rows [][]string
	for _, op := range operations {
		state := cmp.Or(string(op.Outcome), string(op.Step), "no workflow")
		if op.Skipped {
			state = "skipped"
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

func statusCommand(s *session) *cobra.Command {
	var wait bool
	command := &cobra.Command{
		Use: "status ID", Short: "Show an operation's progress, or its result if it has ended", Args: arguments("ID"),
		Long: "Show an operation's progress, or its result if it has ended. For a registry's collection, that includes every\n" +
			"tag that it removed, or as a dry run would remove.\n\nThe exit status is 0 whatever the outcome, unless --wait is given.",
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if wait {
				result, err := (&progressLine{s: s}).follow(ctx, c, args[0])
				if err != nil {
					return err
				}
				return cmp.Or(s.emitStored(ctx, c, result, showReport), result.Err())
			}
			result, err := c.Status(ctx, args[0])
			if err != nil {
				return err
			}
			return s.emitStored(ctx, c, result, showStatus)
		}),
	}
	command.Flags().BoolVar(&wait, "wait", false, "wait for the operation to end, and exit with its exit status")
	return command
}

func showStatus(w io.Writer, result api.RawResult) {
	showState(w, result)
	if result.Step == api.StepApproval && result.Proposal != nil {
		showProposal(w, *result.Proposal)
	}
	showReport(w, result)
}

func showState(w io.Writer, result api.RawResult) {
	line := func(name, value string) {
		if value != "" && value != "-" {
			fmt.Fprintf(w, "%-12s %s\n", name+":", value)
		}
	}
	line("ID", result.ID)
	line("Operation", operationName(result.Status))
	line("Target", result.Target)
	line("Requester", named(result.StartedBy, result.Requester))
	line("Options", string(result.Options))
	line("State", result.String())
	if result.Attention != nil {
		line("Found since", result.Waiting)
	}
	line("Started", moment(result.StartedAt))
	line("Finished", moment(result.FinishedAt))
	if r := result.Resolution; r != nil {
		line("Resolved", "by "+named(result.ResolvedBy, r.By)+": "+r.Reason)
	}
	for _, approval := range result.Approvals {
		line("Approved", decided(approval))
	}
	if result.RejectedBy != nil {
		line("Rejected", decided(*result.RejectedBy))
	}
	if result.CanceledBy != nil {
		line("Canceled", "by "+result.CanceledBy.String())
	}
	if result.FreeBytesBefore != nil && result.FreeBytesAfter != nil {
		before, after := sizesApart(*result.FreeBytesBefore, *result.FreeBytesAfter)
		line("Free space", before+" before, "+after+" after")
	}
}

// named falls back on the plain name, which is all that the result of an earlier version has.
func named(who *api.Person, name string) string {
	if who == nil {
		return name
	}
	return who.String()
}

func decided(d api.Decision) string {
	return strings.TrimSuffix(fmt.Sprintf("by %s at %s: %s", d.Person, moment(d.At), d.Reason), ": ")
}
