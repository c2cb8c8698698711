package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/approval"
	"github.com/drydock-ops/drydock/starter"
)

func init() { register(overrideCommand) }

// emergency is what a session knows about the windows and limits in its command's way.
type emergency struct {
	// reason is the value of --override.
	reason string
	// forecast is the status of the latest operation, until its forecast has been shown. Only a dry run has one.
	forecast api.Status
	// named are the rules that a question has named. A no ends the command, so the user has agreed to lift them.
	named []string
}

// offerOverride adds --override to each command that starts an operation and has a dry run. Windows and limits apply to no others.
func (s *session) offerOverride(command *cobra.Command) {
	for _, child := range command.Commands() {
		s.offerOverride(child)
	}
	flags := command.Flags()
	if flags.Lookup("detach") == nil || flags.Lookup("dry-run") == nil {
		return
	}
	flags.StringVar(&s.emergency.reason, "override", "",
		"in an emergency, lift the windows and limits that would refuse this run, and record this `REASON`; needs the verb override")
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := checkOverrideFlag(flags, s.emergency.reason); err != nil {
			return err
		}
		return run(command, args)
	}
}

func checkOverrideFlag(flags *pflag.FlagSet, reason string) error {
	switch {
	case !flags.Changed("override"):
		return nil
	case flags.Changed("root"):
		return api.BadInput("--override needs a TARGET; with --root there are no windows or limits to lift")
	case strings.HasPrefix(reason, "-"):
		return api.BadInput("--override needs a reason, and got %.80q, which looks like a flag", reason)
	}
	return api.ValidateOverride(reason)
}

func overrideCommand(s *session) *cobra.Command {
	var yes bool
	const short = "Grant the override for which an operation waits"
	command := &cobra.Command{
		Use: "override ID", Short: short, Args: arguments("ID"),
		Long: short + ".\n\n" +
			"A command with --override does this itself. Use this one for a request that was sent through Temporal with the field\n" +
			"\"override\". The grant is written to the worker's cluster with your own kubeconfig, and is recorded under your user name there.",
		RunE: s.withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			proposal, err := proposalOf(ctx, c, args[0])
			if err != nil {
				return err
			}
			if proposal.Override == nil {
				return api.Refused("operation %s asks for no override; to approve it, run: drydock approve %s", args[0], api.ShellWord(args[0]))
			}
			showProposal(s.errOut, proposal)
			user, err := s.grant(ctx, proposal, yes)
			if err != nil {
				return err
			}
			return s.showCounted(ctx, c, proposal.ID, user, approval.Override)
		}),
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return command
}

// grant asks about the override that the caller has just shown, and grants it in the user's name, which it returns.
func (s *session) grant(ctx context.Context, proposal api.Proposal, yes bool) (string, error) {
	if err := s.confirm(ctx, yes, "Override "+namesOf(proposal.Override)+"?"); err != nil {
		return "", err
	}
	return s.cast(ctx, proposal, approval.Override, proposal.Override.Reason)
}

// grantOwn grants the override of an operation that this command has started. If the user declines or may not, it cancels
// the operation, so that nothing is left for somebody else to grant by mistake.
func (s *session) grantOwn(ctx context.Context, c *starter.Client, id string, view *progressLine) error {
	if s.emergency.reason == "" || view.reads {
		return nil
	}
	status := awaitPlanned(ctx, c, id, view)
	switch {
	case status.ID == "", status.Override != nil, status.Cause != "":
		return nil // The operation is being canceled, has its grant already, or will say what went wrong.
	case status.Proposal == nil || status.Proposal.Override == nil:
		fmt.Fprintln(s.errOut, "No window or limit refuses this run, so nothing is overridden.")
		return nil
	}
	override := status.Proposal.Override
	agreed := !slices.ContainsFunc(override.Rules(), func(rule string) bool { return !slices.Contains(s.emergency.named, rule) })
	if !agreed {
		showLifts(s.errOut, "The override lifts", override)
	}
	yes, _ := s.command.Flags().GetBool("yes") // Each command with --override has this flag.
	user, err := s.grant(ctx, *status.Proposal, yes || agreed)
	if err != nil {
		return errors.Join(err, c.Cancel(context.WithoutCancel(ctx), id))
	}
	// The work may have begun by now, so a worker that is slow to answer is no reason to cancel it.
	if _, err := awaitCounted(ctx, c, id, user, approval.Override); err != nil && ctx.Err() == nil {
		fmt.Fprintln(s.errOut, "warning:", err)
	}
	return nil
}

// awaitPlanned returns an operation's status once it waits for people, or needs none. Like any command that follows an
// operation, it outlasts restarts of the worker and of Temporal. The status has no ID if it could not be read, or ctx has ended.
func awaitPlanned(ctx context.Context, c *starter.Client, id string, view *progressLine) api.Status {
	defer view.clear()
	undecided := []api.Step{"", api.StepStart, api.StepPlan, api.StepRestore}
	for ; ctx.Err() == nil; kube.Sleep(ctx, 200*time.Millisecond) {
		result, err := c.Status(ctx, id)
		if api.CauseOf(err) != "" {
			break
		}
		if result.Outcome != "" || !slices.Contains(undecided, result.Step) {
			return result.Status
		}
		view.show(result.Status)
	}
	return api.Status{}
}

// withForecast shows what would be in the real run's way, and returns a question that also asks about overriding that.
func (s *session) withForecast(question string) string {
	override := s.emergency.forecast.Override
	s.showForecast()
	if override == nil || override.By != nil {
		return question
	}
	s.emergency.named = override.Rules()
	return "Override " + namesOf(override) + ", and " + strings.ToLower(question[:1]) + question[1:]
}

// showForecast is called before a question and at the end of the command, so that no long plan can push it out of sight.
func (s *session) showForecast() {
	switch status := s.emergency.forecast; {
	case status.Override != nil && status.Override.By == nil:
		showLifts(s.errOut, "The override would lift", status.Override)
	case status.OutsideWindows != "":
		fmt.Fprintf(s.errOut, "warning: a real run could not start now: %s; %s\n", status.OutsideWindows, policy.WayOut)
	}
	s.emergency.forecast = api.Status{}
}

func showLifts(w io.Writer, title string, override *api.Override) {
	fmt.Fprintf(w, "%s, for this run only:\n", title)
	for _, lift := range override.Lifts {
		fmt.Fprintf(w, "  %s: %s\n", lift.Rule, lift.Refusal)
	}
}

func namesOf(override *api.Override) string {
	names := override.Rules()
	if i := slices.Index(names, api.LiftWindows); i >= 0 {
		names[i] = "the maintenance windows"
	}
	return english.WordSeries(names, "and")
}

// overridden describes an override in the line of a status.
func overridden(override *api.Override) string {
	if override == nil || override.By == nil {
		return ""
	}
	return namesOf(override) + ", " + decided(api.Decision{Person: *override.By, At: override.At, Reason: override.Reason})
}
