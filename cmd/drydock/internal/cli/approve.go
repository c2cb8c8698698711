package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/approval"
	"github.com/drydock-ops/drydock/starter"
)

// workerPatience is how long a decision waits for a worker.
const workerPatience = 30 * time.Second

func init() {
	register(func(s *session) *cobra.Command {
		return decideCommand(s, approval.Approve, "Show the plan of an operation that awaits approval, and approve it")
	})
	register(func(s *session) *cobra.Command {
		return decideCommand(s, approval.Reject, "End an operation that awaits approval, with nothing changed")
	})
}

func decideCommand(s *session, verdict approval.Verdict, short string) *cobra.Command {
	var yes bool
	var reason string
	command := &cobra.Command{
		Use: string(verdict) + " ID", Short: short, Args: arguments("ID"),
		Long: short + ".\n\n" +
			"The decision is written to the worker's cluster with your own kubeconfig, and is recorded under your user name there.",
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			proposal, err := proposalOf(ctx, c, args[0])
			if err != nil {
				return err
			}
			if proposal.Needed == 0 {
				return api.Refused(`operation %s needs no approval, only an override; "drydock override" grants it, and "drydock cancel" ends it`,
					args[0])
			}
			if verdict == approval.Approve {
				dryRun, err := c.Status(ctx, proposal.Plan)
				if err != nil {
					return err
				}
				// The approver reads the same report that the requester's own dry run would print.
				showReport(s.errOut, dryRun)
				fmt.Fprintln(s.errOut)
				showProposal(s.errOut, proposal)
				if err := s.confirm(ctx, yes, "Approve this plan?"); err != nil {
					return err
				}
			}
			user, err := s.cast(ctx, proposal, verdict, reason)
			if err != nil {
				return err
			}
			return s.showCounted(ctx, c, proposal.ID, user, verdict)
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "why; stored in the operation's result")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return command
}

// cast writes the user's decision, and returns their name in Kubernetes.
func (s *session) cast(ctx context.Context, proposal api.Proposal, verdict approval.Verdict, reason string) (string, error) {
	cluster, err := s.cluster()
	if err != nil {
		return "", err
	}
	user, err := approval.Ballot{Cluster: cluster, Proposal: proposal}.Cast(ctx, verdict, reason)
	if err != nil {
		return "", err
	}
	// If this fails, the decision is still counted, at worst a few minutes later.
	_ = s.temporal.SignalWorkflow(ctx, proposal.ID, "", api.SignalRecount, nil)
	return user, nil
}

func (s *session) showCounted(ctx context.Context, c *starter.Client, id, user string, verdict approval.Verdict) error {
	result, err := awaitCounted(ctx, c, id, user, verdict)
	if err != nil {
		return err
	}
	return emit(s, result, func(w io.Writer) { showState(w, result) })
}

// proposalOf returns the proposal of an operation that awaits approval. It waits for one that is still making its plan.
func proposalOf(ctx context.Context, c *starter.Client, id string) (api.Proposal, error) {
	for began := time.Now(); ; kube.Sleep(ctx, 250*time.Millisecond) {
		switch result, err := c.Status(ctx, id); {
		case err != nil:
			return api.Proposal{}, err
		case result.Step == api.StepApproval && result.Proposal != nil:
			return *result.Proposal, nil
		case result.Step == "" && result.Outcome == "":
			// The status has no step while no worker answers, as during a restart.
			if time.Since(began) > workerPatience {
				return api.Proposal{}, api.Failed("no worker has answered within %s, so the plan of operation %s cannot be read; "+
					"check that a worker runs", workerPatience, id)
			}
		case result.Step != api.StepStart && result.Step != api.StepPlan:
			return api.Proposal{}, api.Refused("operation %s is not waiting for approval (its state is %s)", id, result.Status)
		}
	}
}

// awaitCounted returns the operation's status once the worker has counted a person's decision.
func awaitCounted(ctx context.Context, c *starter.Client, id, user string, verdict approval.Verdict) (result api.RawResult, err error) {
	for began := time.Now(); time.Since(began) < workerPatience; kube.Sleep(ctx, 200*time.Millisecond) {
		result, err = c.Status(ctx, id)
		counted := verdict == approval.Approve && slices.ContainsFunc(result.Approvals, func(d api.Decision) bool { return d.Name == user })
		counted = counted || verdict == approval.Override && result.Override != nil
		switch {
		case err != nil, counted, verdict == approval.Reject && result.Outcome != "" && result.RejectedBy != nil:
			return result, err
		case result.Step != api.StepApproval && result.Step != "" && result.RejectedBy == nil, result.Outcome != "":
			return result, api.Refused("your decision came too late to count: the state of operation %s is %s", id, result.Status)
		}
	}
	return result, api.Failed("your decision is written, but no worker has counted it within %s; "+
		"check that a worker runs, and that your kubeconfig is for its cluster", workerPatience)
}

func showProposal(w io.Writer, p api.Proposal) {
	source := ""
	if p.Plan != "" {
		source = ", from the dry run " + p.Plan
	}
	fmt.Fprintf(w, "The plan of %s on %s%s:\n%s\n", p.Operation, p.Target, source, p.Summary)
	for _, line := range p.Details {
		fmt.Fprintf(w, "  %s\n", strings.ReplaceAll(line, "\n", " "))
	}
	var needs []string
	if p.Override != nil {
		showLifts(w, fmt.Sprintf("With the reason %q, an override lifts", p.Override.Reason), p.Override)
		needs = append(needs, "that override")
	}
	for _, quorum := range p.Required() {
		needs = append(needs, counted(int64(quorum.Needed), "approval")+" for "+quorum.Target)
	}
	fmt.Fprintf(w, "Options: %s\nIt needs %s, and expires at %s.\n", p.Options, strings.Join(needs, " and "), moment(p.ExpiresAt))
}
