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

func init() { register(statusCommand) }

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

func showField(w io.Writer, name, value string) {
	if value != "" && value != "-" {
		fmt.Fprintf(w, "%-12s %s\n", name+":", value)
	}
}

func showState(w io.Writer, result api.RawResult) {
	line := func(name, value string) { showField(w, name, value) }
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
	if result.Exempt {
		line("Approved", "by nobody, because approval.above exempts a run this small")
	}
	line("Overridden", overridden(result.Override))
	line("Real run", result.OutsideWindows)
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
