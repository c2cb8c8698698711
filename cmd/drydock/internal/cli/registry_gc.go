package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

// collection holds the state of one "drydock registry gc" command.
type collection struct {
	*session
	flags   storeFlags
	request api.RegistryGCRequest
}

func registryGCCommand(s *session) *cobra.Command {
	c := &collection{session: s}
	var minAge, undoWindow api.Duration
	var rule api.Retention
	var keepFrom []string
	command := &cobra.Command{
		Use: "gc TARGET | --root DIR", Short: "Remove what no tag needs, and tags that retention expires",
		Long: "Remove untagged manifests, unreferenced blobs and abandoned uploads, while the registry runs.\n\n" +
			"Tags are removed only by retention rules, from these flags or from the target. In that case the command shows its plan and asks first.",
		Example: "  drydock registry gc demo --dry-run\n" +
			"  drydock registry gc demo --keep-last 10 --older-than 30d --keep-tag '^v[0-9]'\n" +
			"  drydock registry gc --root /var/lib/registry",
		RunE: func(command *cobra.Command, _ []string) (err error) {
			given := command.Flags().Changed
			if given("min-age") {
				c.request.MinAge = &minAge
			}
			if given("undo-window") {
				c.request.UndoWindow = &undoWindow
			}
			if slices.ContainsFunc([]string{"keep-last", "older-than", "keep-tag", "repo"}, given) {
				c.request.Retention = []api.Retention{rule}
			}
			if c.request.KeepRefs, err = s.readRefs(keepFrom); err != nil {
				return err
			}
			if c.request.Target = c.flags.target; c.flags.root != "" {
				return c.onRoot(command.Context())
			}
			return c.onTarget(command.Context())
		},
	}
	c.flags.add(command, true)
	flags := command.Flags()
	flags.BoolVar(&c.request.DryRun, "dry-run", false, "only report what would be removed")
	flags.Var(&minAge, "min-age", "spare what was pushed or pulled within this time (default: the target's, or 24h)")
	flags.BoolVar(&c.request.KeepUntagged, "keep-untagged", false, "keep manifests that have no tag")
	flags.BoolVar(&c.request.AllowMostlyUntagged, "allow-mostly-untagged", false,
		"collect even if most blobs belong to no tag; never use this on a registry with a database, such as Harbor")
	flags.BoolVar(&c.request.Exclusive, "exclusive", false, "pause pushes while collecting")
	flags.IntVar(&rule.KeepLast, "keep-last", 0, "expire all but each repository's `N` most recently used tags")
	flags.Var(&rule.OlderThan, "older-than", "expire tags that were not pushed or pulled within this time")
	flags.StringArrayVar(&rule.KeepTags, "keep-tag", nil, "never expire a tag that matches this `REGEX`; repeatable")
	flags.StringArrayVar(&rule.Repos, "repo", nil, "apply the retention flags only to repositories that match this `REGEX`; repeatable")
	flags.StringArrayVar(&keepFrom, "keep-from", nil, "keep the images that this `FILE` lists, or - for standard input; repeatable")
	flags.StringVar(&c.request.Explain, "explain", "", "explain why the image `REF` is kept or removed")
	flags.Var(&undoWindow, "undo-window", "keep removed images' data for this long, so that \"drydock registry undo\" can put them back (default: the target's, or none)")
	return command
}

// onTarget collects a worker's target. If retention rules apply, it first shows a dry run and asks, and the real run
// then removes only the tags that the dry run listed.
func (c *collection) onTarget(ctx context.Context) error {
	if err := c.request.Validate(); err != nil {
		return err
	}
	client, err := c.client(ctx)
	if err != nil {
		return err
	}
	rules := c.request.Retention
	if len(rules) == 0 && !c.request.DryRun {
		if rules, err = starter.Call[[]api.Retention](ctx, client, api.WorkflowRegistryRules, c.request.Target); err != nil {
			return err
		}
	}
	switch {
	case c.request.DryRun && !c.flags.detach:
		return c.dryRunOnTarget(ctx, client)
	case len(rules) > 0 && !c.request.DryRun:
		if c.request.Plan, err = c.approveOnTarget(ctx, client); err != nil {
			return err
		}
	}
	return c.operate(ctx, c.flags.startFlags, c.request)
}

func (c *collection) dryRunOnTarget(ctx context.Context, client *starter.Client) error {
	raw, err := c.run(ctx, c.flags.id, c.request)
	if err != nil {
		return err
	}
	result, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return err
	}
	tags, err := expiredTags(ctx, client, result)
	if err != nil {
		return err
	}
	defer c.listExpired(tags)
	return c.conclude(raw)
}

func (c *collection) approveOnTarget(ctx context.Context, client *starter.Client) (planID string, err error) {
	dry := c.request
	dry.DryRun = true
	plan, err := preview[api.RegistryGCReport](ctx, c.session, c.flags.startFlags, dry)
	if err != nil {
		return "", err
	}
	tags, err := expiredTags(ctx, client, plan)
	if err != nil {
		return "", err
	}
	if err := c.approve(ctx, tags); err != nil {
		return "", c.decline(plan.Status, api.AsError(err))
	}
	return plan.ID, nil
}

// decline prints the result for a plan that the user did not approve, under the ID of its dry run.
func (c *collection) decline(plan api.Status, why *api.Error) error {
	report, err := json.Marshal(nothingCollected())
	if err != nil {
		return err
	}
	return c.conclude(api.RawResult{Report: report, Status: api.Status{
		ID: plan.ID, Operation: plan.Operation, Target: plan.Target, Outcome: why.Cause.Outcome(), Cause: why.Cause, Message: why.Message,
	}})
}

func expiredTags(ctx context.Context, client *starter.Client, result api.Result[api.RegistryGCReport]) (tags []api.ExpiredTag, err error) {
	if result.Report.Removed.Tags == 0 {
		return nil, nil
	}
	for tag, err := range starter.Items[api.ExpiredTag](ctx, client, result.ID) {
		if err != nil {
			return nil, err
		}
		tags = append(tags, tag)
	}
	return tags, nil
}

func (c *collection) onRoot(ctx context.Context) error {
	if c.request.Exclusive {
		return api.BadInput("--exclusive needs a TARGET; with --root, leave it out to collect beside a running gate, or stop the registry and add --offline")
	}
	options := registrykind.Options(registrykind.Config{}, c.request)
	options.Offline, options.Warnings = c.flags.offline, misread.InRequest(c.request)
	var expired []api.ExpiredTag
	defer func() { c.listExpired(expired) }()
	return concludeHere(ctx, c.session, c.flags, api.WorkflowRegistryGC, func(progress func(api.Progress)) (_ api.RegistryGCReport, err error) {
		if len(options.Retention) > 0 && !options.DryRun {
			if options.Approved, err = c.approveOnRoot(ctx, options); err != nil {
				return nothingCollected(), err
			}
		}
		report, tags, err := registry.Collect(ctx, c.flags.root, options, progress)
		if options.DryRun {
			expired = tags
		}
		return report, err
	})
}

func (c *collection) approveOnRoot(ctx context.Context, options registry.Options) (*[]string, error) {
	var tags []api.ExpiredTag
	options.DryRun = true
	plan, err := local(ctx, c.session, api.WorkflowRegistryGC, func(progress func(api.Progress)) (report api.RegistryGCReport, err error) {
		report, tags, err = registry.Collect(ctx, c.flags.root, options, progress)
		return report, err
	})
	if err := errors.Join(err, plan.Err()); err != nil {
		return nil, err
	}
	showReport(c.errOut, plan)
	keys := make([]string, len(tags))
	for i, tag := range tags {
		keys[i] = tag.Key()
	}
	return &keys, c.approve(ctx, tags)
}

// listExpired prints every tag that a dry run would remove, on standard error if the output is JSON. The list follows
// the report, because the report begins with warnings that the user should read first.
func (c *collection) listExpired(tags []api.ExpiredTag) {
	w := c.out
	if c.format == "json" {
		w = c.errOut
	}
	showExpired(w, tags, len(tags))
}

// approve lists the tags that would be removed and asks for confirmation. If there are none, it does not ask.
func (c *collection) approve(ctx context.Context, tags []api.ExpiredTag) error {
	if len(tags) == 0 {
		return nil
	}
	const screenful = 50
	showExpired(c.errOut, tags, screenful)
	return c.confirm(ctx, c.flags.yes, "Remove "+counted(int64(len(tags)), "tag")+"?")
}

func nothingCollected() api.RegistryGCReport { return api.RegistryGCReport{Warnings: []api.Warning{}} }

func (s *session) readRefs(files []string) (all []string, err error) {
	for _, name := range files {
		refs, err := s.readRefsFrom(name)
		if err != nil {
			return nil, err
		}
		if len(refs) == 0 {
			return nil, api.BadInput("--keep-from %s lists no image, which may mean that its export failed; if there is nothing to keep, leave the flag out", name)
		}
		all = append(all, refs...)
	}
	return all, nil
}

func (s *session) readRefsFrom(name string) ([]string, error) {
	in := s.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, api.BadInput("--keep-from %s: %v", name, err)
		}
		defer file.Close()
		in = file
	}
	return registry.ReadRefs("--keep-from "+name, in)
}
