package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/summary"
	"github.com/drydock-ops/drydock/starter"
)

func init() { registerExecutor(registrykind.ExecutorDelete, asRegistry(deleteWork)) }

// imageDeletion holds the state of one "drydock registry delete" command.
type imageDeletion struct {
	*session
	flags   storeFlags
	request api.RegistryDeleteRequest
}

func registryDeleteCommand(s *session) *cobra.Command {
	d := &imageDeletion{session: s}
	command := &cobra.Command{
		Use: "delete TARGET [REF...] | --root DIR [REF...]", Short: "Remove named tags, manifests or repositories",
		Long: "Remove named tags, manifests or repositories, while the registry runs. A REF is team/app:v1 or team/app@sha256:HEX.\n\n" +
			"The command shows what goes and who uses it, and asks first. Age and retention rules do not protect what you name, but\n" +
			"holds and the target's limits do. An image goes with its platforms and signatures, unless something else needs it.\n" +
			"\"drydock registry undo\" puts it back, unless you add --now.",
		Example: "  drydock registry delete demo team/app:v1\n" +
			"  drydock registry delete demo --repo team/old\n" +
			"  drydock registry delete demo team/app:leaked --now",
		RunE: func(command *cobra.Command, _ []string) error {
			if d.flags.root != "" {
				return d.onRoot(command.Context())
			}
			return d.onTarget(command.Context())
		},
	}
	d.flags.add(command, true)
	targetOrRoot := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		targets := min(1, len(args))
		if command.Flags().Changed("root") {
			targets = 0
		} else if targets == 1 && len(args)+len(d.request.Repos) == 1 {
			return errors.New("give a TARGET and then an image such as team/app:v1, or --repo NAME")
		}
		d.request.Refs = args[targets:]
		return targetOrRoot(command, args[:targets])
	}
	flags := command.Flags()
	flags.StringArrayVar(&d.request.Repos, "repo", nil,
		"remove the whole repository of this `NAME`, or those that match a REGEX; repeatable")
	flags.BoolVar(&d.request.DryRun, "dry-run", false, "only report what would be removed")
	flags.BoolVar(&d.request.InUse, "in-use", false, "remove an image even if a cluster uses it, or cannot be read")
	flags.BoolVar(&d.request.Now, "now", false,
		"erase the image's bytes for good, also from undo windows; waits until they have been unused for five minutes")
	flags.BoolVar(&d.request.Stop, "stop", false,
		"stop the registry meanwhile, so that it needs no gate; pulls and pushes fail until it is back")
	return command
}

// asks reports whether a dry run must come first, to show what the user is asked to agree to.
func (d *imageDeletion) asks() bool { return !d.flags.yes && !d.request.DryRun }

func (d *imageDeletion) onTarget(ctx context.Context) error {
	d.request.Target = d.flags.target
	if d.asks() {
		dry := d.request
		dry.DryRun = true
		plan, err := preview[api.RegistryDeleteReport](ctx, d.session, d.flags.startFlags, dry)
		if err != nil {
			return err
		}
		if err := d.ask(ctx, plan.Report); err != nil {
			return err
		}
		d.request.Plan = plan.ID
	}
	if d.format != "json" {
		return d.operate(ctx, d.flags.startFlags, d.request)
	}
	inFull := func(c *starter.Client, result api.Result[api.RegistryDeleteReport]) (api.RegistryDeleteReport, error) {
		return c.FullDelete(ctx, result)
	}
	return operateInFull(ctx, d.session, d.flags.startFlags, d.request, inFull)
}

func (d *imageDeletion) onRoot(ctx context.Context) error {
	if d.request.Stop {
		return api.BadInput("--stop needs a TARGET; with --root, stop the registry yourself and add --offline")
	}
	d.request.Target = "local" // A directory has no name as a target, but a valid request needs one.
	if err := d.request.Validate(); err != nil {
		return err
	}
	options := registrykind.DeleteOptions(registrykind.Config{}, policy.Limits{}, d.request)
	options.Settings.Offline, options.Settings.Operation = d.flags.offline, d.flags.id
	work := func(progress func(api.Progress)) (api.RegistryDeleteReport, error) {
		return registry.Delete(ctx, d.flags.root, options, progress)
	}
	if d.asks() {
		options.Request.DryRun = true
		raw, err := local(ctx, d.session, api.WorkflowRegistryDelete, work)
		if err != nil {
			return err
		}
		plan, err := showPlan[api.RegistryDeleteReport](d.session, raw)
		if err != nil {
			return err
		}
		if err := d.ask(ctx, plan.Report); err != nil {
			return err
		}
		keys := make([]string, len(plan.Report.Images))
		for i, image := range plan.Report.Images {
			keys[i] = image.Key()
		}
		options.Request.DryRun, options.Settings.Approved, options.Settings.PlannedAt = false, &keys, plan.Report.PlannedAt
	}
	return concludeHere(ctx, d.session, d.flags, api.WorkflowRegistryDelete, work)
}

func (d *imageDeletion) ask(ctx context.Context, plan api.RegistryDeleteReport) error {
	if d.request.Stop {
		fmt.Fprintf(d.errOut, "The registry of target %s will be down for pulls and pushes until the deletion ends.\n", d.request.Target)
	}
	question := "Delete " + summary.Things(plan.Removed)
	if d.request.Now {
		question = "Erase " + summary.Things(plan.Removed) + " for good"
	}
	if slices.ContainsFunc(plan.Notices, func(n api.DeleteNotice) bool { return n.Kind == api.NoticeInUse }) {
		question += ", although a cluster uses the image"
	}
	return d.confirm(ctx, false, question+"?")
}

func deleteWork(root string) executor.Work[registry.DeleteOptions] {
	return func(ctx context.Context, options registry.DeleteOptions, progress func(api.Progress)) (executor.Output, error) {
		full, err := registry.Delete(ctx, root, options, progress)
		report, images := registry.SplitDelete(full)
		list := longlist.Of(images)
		if err == nil && full.DryRun {
			err = list.CheckWhole("delete some repositories at a time")
		}
		return executor.Output{Report: report, Items: list, Summary: api.RegistryDeleteReport{
			DryRun: full.DryRun, Now: full.Now, PlannedAt: full.PlannedAt, Removed: full.Removed, Undo: full.Undo,
			ImagesOmitted: int64(len(full.Images)), NoticesOmitted: int64(len(full.Notices)) + full.NoticesOmitted,
			SharedLayersOmitted: int64(len(full.SharedLayers)) + full.SharedLayersOmitted,
			RemainingOmitted:    int64(len(full.Remaining)) + full.RemainingOmitted,
			Warnings:            []api.Warning{}, WarningsOmitted: int64(len(full.Warnings)) + full.WarningsOmitted,
		}}, err
	}
}
