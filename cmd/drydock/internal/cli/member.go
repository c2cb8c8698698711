package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("member", "Retire a database member without losing its data or the quorum",
			memberRetireCommand(s), memberAttachCommand(s), memberDetachCommand(s), memberReleaseCommand(s), memberInstallCommand(), memberHoldCommand())
	})
	registerReport(api.WorkflowMemberRetire, showMember)
}

func memberRetireCommand(s *session) *cobra.Command {
	var flags startFlags
	var request api.MemberRetireRequest
	var replace bool
	command := &cobra.Command{
		Use: "retire TARGET POD", Short: activities.Help(api.WorkflowMemberRetire), Args: arguments("TARGET", "POD"),
		Long: "Move a member's data to the others, or take it out of the quorum, and then delete its PVC and its pod.\n" +
			"The command first shows what it would do, and asks. If another member of the target is being retired, it waits its turn.",
		RunE: func(command *cobra.Command, args []string) error {
			request.Target, request.Pod = args[0], args[1]
			if command.Flags().Changed("replace") {
				request.Replace = &replace
			}
			return s.retireMember(command.Context(), flags, request)
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would be done with the member, and change nothing")
	command.Flags().BoolVar(&replace, "replace", false, "then join the pod that replaces it to the database (default: the target's replace, which is true for etcd and Valkey)")
	return command
}

func (s *session) retireMember(ctx context.Context, flags startFlags, request api.MemberRetireRequest) error {
	if !request.DryRun && !flags.yes {
		dry := request
		dry.DryRun = true
		plan, err := preview[api.MemberReport](ctx, s, flags, dry)
		if err != nil {
			return err
		}
		if err := s.confirm(ctx, false, "Retire "+request.Pod+"?"); err != nil {
			return err
		}
		request.UID = plan.Report.UID
	}
	return s.operate(ctx, flags, request)
}

func showMember(w io.Writer, result api.Result[api.MemberReport]) {
	r := result.Report
	if r.Action == "" {
		return
	}
	fmt.Fprintf(w, "Verdict on %s: %s (%s).\n", r.Pod, r.Action, r.Reason)
	what := "pod " + r.Pod
	if r.Claim != "" {
		what = "PVC " + r.Claim + " and " + what
	}
	switch {
	case r.DryRun && r.Action.Empties():
		fmt.Fprintf(w, "Once member %s is proved empty, %s would be deleted.\n", r.Member, what)
	case r.CleanedOut && r.Released && (r.ClaimDeleted || r.Claim == ""):
		fmt.Fprintf(w, "Member %s was proved empty. Deleted %s.\n", r.Member, what)
	case r.CleanedOut && !r.Released:
		fmt.Fprintf(w, "Member %s was proved empty, but its pod is still there. To finish, run: drydock member retire %s %s\n", r.Member, result.Target, r.Pod)
	}
	switch {
	case r.Replacement != nil:
		fmt.Fprintf(w, "The replacement pod has joined: member %s is %s.\n", r.Replacement.Member, r.Replacement.As)
	case r.Replace && r.DryRun:
		fmt.Fprintln(w, "The replacement pod would then be joined to the database in its place.")
	case r.Next != "" && (r.DryRun || r.CleanedOut):
		fmt.Fprintf(w, "The replacement pod starts empty. Next step: %s.\n", r.Next)
	}
	showWarnings(w, r.Warnings)
}
