package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	readingWorkflows = append(readingWorkflows, api.WorkflowRegistryHolds)
	registerReport(api.WorkflowRegistryHold, showHold)
	registerReport(api.WorkflowRegistryHolds, showHolds)
	registerReport(api.WorkflowRegistryRelease, showRelease)
	registerExecutor(registrykind.ExecutorHold, asRegistry(workOnHolds(registry.Hold)))
	registerExecutor(registrykind.ExecutorHolds, asRegistry(workOnHolds(listHolds)))
	registerExecutor(registrykind.ExecutorRelease, asRegistry(workOnHolds(registry.Release)))
}

// holdWork is registry.Hold or one of its like, which take the registry's root after the context.
type holdWork[Options any] func(context.Context, string, Options, func(api.Progress)) (api.RegistryHoldReport, error)

func workOnHolds[Options any](work holdWork[Options]) func(root string) executor.Work[Options] {
	return func(root string) executor.Work[Options] {
		return func(ctx context.Context, options Options, progress func(api.Progress)) (executor.Output, error) {
			full, err := work(ctx, root, options, progress)
			report, holds := registry.SplitHolds(full)
			return executor.Output{Report: report, Items: longlist.Of(holds), Summary: api.RegistryHoldReport{
				DryRun: full.DryRun, Holds: []api.Hold{}, HoldsOmitted: int64(len(full.Holds)),
				Warnings: []api.Warning{}, WarningsOmitted: int64(len(full.Warnings)) + full.WarningsOmitted,
			}}, err
		}
	}
}

func listHolds(ctx context.Context, root string, _ registrykind.HoldsInput, progress func(api.Progress)) (api.RegistryHoldReport, error) {
	return registry.Holds(ctx, root, progress)
}

// addWithRef is add for a command that needs no gate, and whose last argument is an image.
func (f *storeFlags) addWithRef(command *cobra.Command, ref *string) {
	f.add(command, false)
	// Scripts that work on a stopped registry pass this to every command.
	command.Flags().Bool("offline", false, "makes no difference, because this command needs no gate")
	_ = command.Flags().MarkHidden("offline") // This fails only for an unknown flag.
	checkStore := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		local := command.Flags().Changed("root")
		if local && len(args) == 0 {
			return errors.New("REF is missing")
		}
		if !local && len(args) < 2 {
			return errors.New("give a TARGET and a REF, or --root DIR and a REF")
		}
		if local && len(args) > 1 {
			return errors.New("with --root, give one REF and no TARGET")
		}
		if len(args) > 2 {
			return fmt.Errorf("unexpected argument %q; give one REF", args[2])
		}
		*ref = args[len(args)-1]
		return checkStore(command, args[:len(args)-1])
	}
}

// targetOrLocal returns a name that makes a request valid even with --root.
func (f *storeFlags) targetOrLocal() string {
	if f.root != "" {
		return "local"
	}
	return f.target
}

func registryHoldCommand(s *session) *cobra.Command {
	var flags storeFlags
	var request api.RegistryHoldRequest
	var until string
	command := &cobra.Command{
		Use: "hold {TARGET | --root DIR} REF --until DATE --reason TEXT", Short: "Keep one image until a date, whatever the rules say",
		Long: "Keep one image until a date, with its tags, children and signatures, against every rule, --free and delete. " +
			"A tag stands for the digest that it has now.\n\n" +
			"A hold needs no window, no approval and no gate. It also binds plans that are confirmed, and collections that are running. " +
			"Repeat the command with a later date to extend it. Only release ends it sooner.",
		Example: "  drydock registry hold demo team/app:v1 --until 2030-06-30 --reason \"audit 2291\"",
		RunE: func(command *cobra.Command, _ []string) (err error) {
			ctx := command.Context()
			if request.Until, err = parseUntil(until); err != nil {
				return err
			}
			request.Target = flags.targetOrLocal()
			if err := request.Validate(); err != nil {
				return err
			}
			options := registry.HoldOptions{Ref: request.Ref, Until: request.Until, Reason: request.Reason, By: requester(), Operation: flags.id}
			if flags.root == "" {
				return s.operate(ctx, flags.startFlags, request)
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryHold, func(progress func(api.Progress)) (api.RegistryHoldReport, error) {
				return registry.Hold(ctx, flags.root, options, progress)
			})
		},
	}
	flags.addWithRef(command, &request.Ref)
	command.Flags().StringVar(&until, "until", "", "the last day of the hold in UTC, as a `DATE` like 2030-06-30, or a time in RFC 3339")
	command.Flags().StringVar(&request.Reason, "reason", "", "why the image is held, as `TEXT` for whoever sees the hold later")
	return command
}

// parseUntil lets a hold last through the whole of its last day. It returns the zero time for "".
func parseUntil(text string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(24*time.Hour - time.Second), nil
	}
	until, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return until, api.BadInput("--until: %.80q is not a date; write it like 2030-06-30 or 2030-06-30T12:00:00Z", text)
	}
	return until.UTC(), nil
}

func registryHoldsCommand(s *session) *cobra.Command {
	var flags storeFlags
	command := &cobra.Command{
		Use: "holds TARGET | --root DIR", Short: "List the holds",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if flags.root == "" {
				inFull := func(c *starter.Client, result api.Result[api.RegistryHoldReport]) (api.RegistryHoldReport, error) {
					return c.FullHolds(ctx, result)
				}
				return operateInFull(ctx, s, flags.startFlags, api.RegistryHoldsRequest{Target: flags.target}, inFull)
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryHolds, func(progress func(api.Progress)) (api.RegistryHoldReport, error) {
				return registry.Holds(ctx, flags.root, progress)
			})
		},
	}
	flags.add(command, false)
	return command
}

func registryReleaseCommand(s *session) *cobra.Command {
	var flags storeFlags
	var request api.RegistryReleaseRequest
	command := &cobra.Command{
		Use: "release {TARGET | --root DIR} REF", Short: "End a hold",
		Long: "End a hold, after showing it and asking. The target's windows and approval apply. " +
			"The image stays until a collection or delete removes it.\n\n" +
			"REF names the held image, or is the hold's ID, which also works for a hold that cannot be read.",
		Example: "  drydock registry release demo team/app:v1",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			request.Target = flags.targetOrLocal()
			if err := request.Validate(); err != nil {
				return err
			}
			if !request.DryRun && !flags.yes {
				hold, err := s.confirmRelease(ctx, flags, request)
				if err != nil {
					return err
				}
				request.Ref, request.Records = hold.ID, hold.Records
			}
			if flags.root == "" {
				return s.operate(ctx, flags.startFlags, request)
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryRelease, releaseHere(ctx, flags.root, request))
		},
	}
	flags.addWithRef(command, &request.Ref)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show which hold would end")
	return command
}

func releaseHere(ctx context.Context, root string, r api.RegistryReleaseRequest) func(func(api.Progress)) (api.RegistryHoldReport, error) {
	return func(progress func(api.Progress)) (api.RegistryHoldReport, error) {
		return registry.Release(ctx, root, registry.ReleaseOptions{Ref: r.Ref, DryRun: r.DryRun, Records: r.Records}, progress)
	}
}

// confirmRelease shows the hold that a request would end, and returns it if the user agrees.
func (s *session) confirmRelease(ctx context.Context, flags storeFlags, request api.RegistryReleaseRequest) (hold api.Hold, err error) {
	var raw api.RawResult
	request.DryRun = true
	if flags.root == "" {
		raw, err = s.run(ctx, planID(flags.id), request)
	} else {
		raw, err = local(ctx, s, api.WorkflowRegistryRelease, releaseHere(ctx, flags.root, request))
	}
	if err != nil {
		return hold, err
	}
	plan, err := showPlan[api.RegistryHoldReport](s, raw)
	if err != nil {
		return hold, err
	}
	if len(plan.Report.Holds) != 1 {
		return hold, api.Failed("nothing was changed: the dry run %s did not report its hold; run this command again", raw.ID)
	}
	return plan.Report.Holds[0], s.confirm(ctx, false, "End this hold?")
}

func showHold(w io.Writer, result api.Result[api.RegistryHoldReport]) {
	for _, hold := range result.Report.Holds {
		fmt.Fprintf(w, "%s is held until %s, with its tags, children and signatures.\n", hold.Ref(), moment(hold.Until))
	}
	showStoreWarnings(w, result.Report.Warnings, result.Report.WarningsOmitted)
}

func showRelease(w io.Writer, result api.Result[api.RegistryHoldReport]) {
	r, verb := result.Report, "Ended"
	if r.DryRun {
		verb = "Would end"
	}
	if len(r.Holds) > 0 {
		fmt.Fprintf(w, "%s this hold. Rules and deletions can then remove its image.\n\n", verb)
		showHoldTable(w, r.Holds)
	}
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}

func showHolds(w io.Writer, result api.Result[api.RegistryHoldReport]) {
	r := result.Report
	if len(r.Holds) > 0 {
		showHoldTable(w, r.Holds)
	} else if result.Err() == nil && r.HoldsOmitted == 0 {
		fmt.Fprintln(w, "No image is held.")
	}
	if r.HoldsOmitted > 0 {
		fmt.Fprintf(w, "and %d more\n", r.HoldsOmitted)
	}
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}

func showHoldTable(w io.Writer, holds []api.Hold) {
	rows := make([][]string, len(holds))
	for i, hold := range holds {
		image, reason := cmp.Or(hold.Repository, "-"), hold.Reason
		if hold.Tag != "" {
			image += ":" + hold.Tag
		}
		if hold.Problem != "" {
			reason = "cannot be read, so every collection fails: " + hold.Problem
		}
		rows[i] = []string{hold.ID, image, cmp.Or(abbreviatedDigest(hold.Digest), "-"), moment(hold.Until), cmp.Or(hold.By, "-"), reason}
	}
	table(w, []string{"HOLD", "IMAGE", "DIGEST", "UNTIL", "BY", "REASON"}, rows)
}
