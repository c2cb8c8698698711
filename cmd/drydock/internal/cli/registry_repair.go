package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	registerReport(api.WorkflowRegistryRepair, showRegistryRepair)
	registerExecutor(registrykind.ExecutorRepair, asRegistry(repairWork))
}

// repair is one run of "registry repair".
type repair struct {
	*session
	flags   storeFlags
	request api.RegistryRepairRequest
	from    []string
}

func registryRepairCommand(s *session) *cobra.Command {
	r := &repair{session: s}
	command := &cobra.Command{
		Use: "repair TARGET | --root DIR", Short: "Mend what check --deep finds",
		Long: "Mend what check --deep finds, while the registry runs. The command shows its plan, and asks.\n\n" +
			"A damaged or missing blob is fetched by its digest from the target's repairFrom registries, and verified. If none has it, " +
			"damaged bytes are moved to a quarantine, so that the next push of that blob heals every image that needs it. " +
			"A link is restored if the store proves its value. A file that cannot be read is left alone.\n\n" +
			"The exit status is 1 if a tag still cannot be pulled afterwards.",
		Example: "  drydock registry repair demo\n" +
			"  drydock registry repair --root /var/lib/registry --from mirror.example.com",
		RunE: func(command *cobra.Command, _ []string) error { return r.execute(command.Context()) },
	}
	r.flags.add(command, true)
	command.Flags().BoolVar(&r.request.DryRun, "dry-run", false, "only report what would be done")
	command.Flags().BoolVar(&r.request.Stop, "stop", false,
		"stop the registry meanwhile, so that it needs no gate; pulls and pushes fail until it is back")
	command.Flags().StringArrayVar(&r.from, "from", nil,
		"with --root: fetch from the registry `HOST[/PATH]`, with Docker's or Podman's login; repeatable")
	return command
}

func (r *repair) execute(ctx context.Context) error {
	r.request.Target = r.flags.target
	switch local := r.flags.root != ""; {
	case local && r.request.Stop:
		return api.BadInput("--stop needs a TARGET; with --root, stop the registry yourself and add --offline")
	case local:
		return r.onRoot(ctx)
	case len(r.from) > 0:
		return api.BadInput("--from needs --root; for a TARGET, list the registries in its repairFrom in the worker's configuration")
	case !r.request.DryRun:
		dry := r.request
		dry.DryRun = true
		raw, err := r.run(ctx, planID(r.flags.id), dry)
		if err != nil {
			return err
		}
		// Nothing can read a ReadWriteOncePod PVC while its registry runs. Any other reason also refuses the real run.
		unplannable := r.request.Stop && r.flags.yes && raw.Outcome == api.OutcomeRefused && raw.Executor == ""
		if !unplannable {
			if proceed, err := r.approve(ctx, raw); !proceed {
				return err
			}
			r.request.Plan = raw.ID
		}
	}
	inFull := func(c *starter.Client, result api.Result[api.RegistryRepairReport]) (api.RegistryRepairReport, error) {
		return c.FullRepair(ctx, result)
	}
	return operateInFull(ctx, r.session, r.flags.startFlags, r.request, inFull)
}

// onRoot repairs a directory or a bucket in this process. Even with --yes it plans first, so that the store is not locked
// while every blob is read.
func (r *repair) onRoot(ctx context.Context) error {
	options := registry.RepairOptions{DryRun: true, Offline: r.flags.offline, From: r.from}
	report := api.RegistryRepairReport{Warnings: []api.Warning{}}
	work := func(progress func(api.Progress)) (_ api.RegistryRepairReport, err error) {
		if options.DryRun && !r.request.DryRun && !options.Offline {
			if err := registry.RefuseRepair(ctx, r.flags.root); err != nil {
				return report, err
			}
		}
		spent := report.Requests
		report, err = registry.Repair(ctx, r.flags.root, options, progress)
		report.Requests = addRequests(report.Requests, spent)
		return report, err
	}
	if !r.request.DryRun {
		raw, err := local(ctx, r.session, api.WorkflowRegistryRepair, work)
		if err != nil {
			return err
		}
		raw.ID = r.flags.id
		if proceed, err := r.approve(ctx, raw); !proceed {
			return err
		}
		options.DryRun, options.Plan = false, registry.RepairPlan{}
		for _, file := range report.Files {
			options.Plan.Add(file)
		}
	}
	return concludeHere(ctx, r.session, r.flags, api.WorkflowRegistryRepair, work)
}

// approve shows a dry run and asks about it. If that failed or has nothing to change, it is the command's result.
func (r *repair) approve(ctx context.Context, raw api.RawResult) (proceed bool, err error) {
	if raw.Err() != nil {
		return false, r.conclude(raw)
	}
	plan, err := api.As[api.RegistryRepairReport](raw)
	if err != nil {
		return false, err
	}
	if plan.Report.Changes() == 0 {
		if failure := api.AsError(registry.Unmended(plan.Report)); failure != nil {
			raw.Cause, raw.Message, raw.Outcome = failure.Cause, failure.Message, failure.Cause.Outcome()
		}
		return false, r.conclude(raw)
	}
	showReport(r.errOut, raw)
	question := "Change " + counted(plan.Report.Changes(), "file") + "?"
	if r.request.Stop {
		question = "Stop the registry, and change " + counted(plan.Report.Changes(), "file") + "?"
	}
	err = r.confirm(ctx, r.flags.yes, question)
	return err == nil, err
}

func repairWork(root string) executor.Work[registry.RepairOptions] {
	return func(ctx context.Context, options registry.RepairOptions, progress func(api.Progress)) (_ executor.Output, err error) {
		options.Authorities, err = os.ReadFile(registrykind.RepairAuthorities)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return executor.Output{}, api.Refused("cannot read the target's repairSecret: %v", err)
		}
		full, err := registry.Repair(ctx, root, options, progress)
		report, files := registry.SplitRepair(full)
		summary := full
		summary.Files, summary.FilesOmitted = nil, int64(len(full.Files))
		summary.Warnings, summary.WarningsOmitted = []api.Warning{}, int64(len(full.Warnings))+full.WarningsOmitted
		return executor.Output{Report: report, Items: longlist.Of(files), Summary: summary}, err
	}
}

func showRegistryRepair(w io.Writer, result api.Result[api.RegistryRepairReport]) {
	const screenful = 50
	r := result.Report
	switch {
	case r.Broken > 0 && r.DryRun:
		fmt.Fprintf(w, "Checked %s: %d broken, of which a repair would heal %d.\n", counted(r.Tags, "tag"), r.Broken, r.Broken-r.StillBroken)
	case r.Broken > 0:
		fmt.Fprintf(w, "Healed %d of %s.\n", r.Broken-r.StillBroken, counted(r.Broken, "broken tag"))
	case result.Err() == nil:
		fmt.Fprintf(w, "Checked %s: none is broken.\n", counted(r.Tags, "tag"))
	}
	keepFirst(&r.Files, &r.FilesOmitted, screenful)
	for _, file := range r.Files {
		showRepairedFile(w, file, r.DryRun)
	}
	if r.FilesOmitted > 0 {
		fmt.Fprintf(w, "\nand %s; -o json has a longer list\n", counted(r.FilesOmitted, "more file"))
	}
	if r.Note != "" && !r.DryRun {
		fmt.Fprintf(w, "\n%s\n", r.Note)
	}
	showRequests(w, result.Status, r.Requests)
	showStoreWarnings(w, r.Warnings, r.WarningsOmitted)
}

func showRepairedFile(w io.Writer, file api.RepairedFile, dryRun bool) {
	fmt.Fprintf(w, "\n%s: %s\n", file.Path, file.Problem)
	if file.Tags > 0 {
		tags := strings.Join(file.Examples, ", ")
		if more := file.Tags - int64(len(file.Examples)); more > 0 {
			tags += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(w, "  Needed by %s: %s\n", counted(file.Tags, "tag"), tags)
	}
	done := map[api.RepairAction]string{
		api.RepairFetch: "fetched from " + file.From, api.RepairQuarantine: "moved to the quarantine",
		api.RepairLink: "restored to " + file.Digest, api.RepairDiscard: "deleted", api.RepairNone: "left as it is",
	}[file.Action]
	if dryRun {
		fmt.Fprintf(w, "  It would be %s.\n", done)
	} else {
		fmt.Fprintf(w, "  It was %s.\n", done)
	}
	if file.Remedy != "" {
		fmt.Fprintf(w, "  Remedy: %s.\n", file.Remedy)
	}
}
