package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/starter"
)

// collection holds the state of one "drydock registry gc" command.
type collection struct {
	*session
	flags   storeFlags
	request api.RegistryGCRequest
	// list is set if the user wants to see every entry of the plan.
	list bool
	// expiresTags is set if the request or the target has a rule for tags.
	expiresTags bool
	// spent counts the requests of the dry run that this command made before it asked.
	spent api.BucketRequests
}

func registryGCCommand(s *session) *cobra.Command {
	c := &collection{session: s}
	var minAge, undoWindow, untaggedAfter api.Duration
	var rule api.Retention
	var keepFrom []string
	command := &cobra.Command{
		Use: "gc TARGET | --root DIR | --plan ID", Short: "Remove what no tag needs, and tags that retention expires",
		Long: "Remove unreferenced blobs, abandoned uploads, untagged images and expired tags, while the registry runs.\n\n" +
			"Untagged images go by --untagged-after, by --free, or when you say yes. Tags go only by --free, or by retention rules\n" +
			"from these flags or from the target. The command shows its plan and asks first. What rules remove can be put back\n" +
			"for 7 days, as long as the volume has room.",
		Example: "  drydock registry gc demo --dry-run\n" +
			"  drydock registry gc demo --keep-last 10 --older-than 30d --keep-tag '^v[0-9]'\n" +
			"  drydock registry gc demo --only --repo 'ci/.*' --tag 'pr-.*' --older-than 7d\n" +
			"  drydock registry gc demo --free 20% --keep-tag '^v[0-9]'\n" +
			"  drydock registry gc --root /var/lib/registry",
		RunE: func(command *cobra.Command, _ []string) (err error) {
			given := command.Flags().Changed
			if err := checkCollectionFlags(command); err != nil {
				return err
			}
			if given("min-age") {
				c.request.MinAge = &minAge
			}
			if given("undo-window") {
				c.request.UndoWindow = &undoWindow
			}
			if given("untagged-after") {
				c.request.UntaggedAfter = &untaggedAfter
			}
			if slices.ContainsFunc([]string{"keep-last", "older-than", "keep-tag", "repo", "tag", "abandoned-after", "max-size"}, given) {
				c.request.Retention = []api.Retention{rule}
			}
			if c.request.KeepRefs, err = s.readRefs(keepFrom); err != nil {
				return err
			}
			c.request.Target = c.flags.target
			switch {
			case c.flags.root != "":
				return c.onRoot(command.Context())
			case c.request.Plan != "":
				return c.repeat(command.Context())
			}
			return c.onTarget(command.Context())
		},
	}
	c.flags.add(command, true)
	targetOrRoot := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) == 0 && command.Flags().Changed("plan") {
			return nil // The dry run names the target.
		}
		return targetOrRoot(command, args)
	}
	flags := command.Flags()
	flags.BoolVar(&c.request.DryRun, "dry-run", false, "only report what would be removed")
	flags.BoolVar(&c.list, "list", false, "list every tag, signature and untagged image of the plan, however many there are")
	flags.Var(&minAge, "min-age", "spare what was pushed or pulled within this time (default: the target's, or 24h)")
	flags.BoolVar(&c.request.KeepUntagged, "keep-untagged", false, "keep manifests that have no tag")
	flags.Var(&untaggedAfter, "untagged-after", "remove untagged images that were not pushed or pulled, and had no tag, within this time")
	flags.BoolVar(&c.request.JudgeByPushes, "judge-by-pushes", false,
		"apply periods such as --older-than although pulls are not known for that long")
	flags.BoolVar(&c.request.AllowMostlyUntagged, "allow-mostly-untagged", false,
		"collect even if most blobs belong to no tag; never use this on a registry with a database, such as Harbor")
	flags.BoolVar(&c.request.Exclusive, "exclusive", false, "pause pushes while collecting")
	flags.BoolVar(&c.request.Stop, "stop", false,
		"stop the registry while collecting, so that it needs no gate; pulls and pushes fail meanwhile")
	flags.StringVar(&c.request.Plan, "plan", "", "repeat the request of the dry run with this `ID`, and remove no tag that it did not list")
	flags.StringVar((*string)(&c.request.Free), "free", "",
		"expire the least recently used tags until this `SIZE` is free, such as 20% or 50GiB")
	flags.IntVar(&rule.KeepLast, "keep-last", 0, "keep only each repository's `N` last used and `N` last pushed images")
	flags.Var(&rule.OlderThan, "older-than", "expire tags that were not pushed or pulled within this time")
	flags.StringArrayVar(&rule.KeepTags, "keep-tag", nil, "never expire a tag that matches this `REGEX`; repeatable")
	flags.StringArrayVar(&rule.Repos, "repo", nil,
		"apply --free and the retention flags only to repositories that match this `REGEX`; repeatable")
	flags.StringArrayVar(&rule.Tags, "tag", nil, "apply --free and the retention flags only to tags that match this `REGEX`; repeatable")
	flags.Var(&rule.AbandonedAfter, "abandoned-after", "let a repository go whole if nothing in it was pushed or pulled within this time")
	flags.StringVar((*string)(&rule.MaxSize), "max-size", "",
		"expire the least recently used tags until the repositories together fit in this `SIZE`, such as 50GiB")
	flags.BoolVar(&c.request.Only, "only", false, "expire tags by these flags alone; of the target's rules, only keepTags still applies")
	flags.BoolVar(&c.request.PurgeUndo, "purge-undo", false,
		"free what earlier collections set aside, so that they can no longer be undone")
	flags.StringArrayVar(&keepFrom, "keep-from", nil, "keep the images that this `FILE` lists, or - for standard input; repeatable")
	flags.StringVar(&c.request.Explain, "explain", "", "explain why the image `REF` is kept or removed")
	flags.Var(&undoWindow, "undo-window", "keep removed images' data for this long, "+
		"so that \"drydock registry undo\" can put them back (default: the target's, or 7d for what rules remove)")
	return command
}

func checkCollectionFlags(command *cobra.Command) (err error) {
	flags := command.Flags()
	// An empty value probably comes from an unset shell variable. Ignoring the flag could remove more than was meant.
	for _, name := range []string{"plan", "free", "max-size"} {
		flag := flags.Lookup(name)
		if flag.Changed && flag.Value.String() == "" {
			return api.BadInput("--%s is empty; give it a value, or leave it out", name)
		}
	}
	switch {
	case flags.Changed("plan") && flags.Changed("root"):
		return api.BadInput("--plan needs a worker, which stores the dry runs; with --root, repeat the dry run's flags without --dry-run")
	case flags.Changed("plan"):
		// These flags change how a plan is carried out, but not what it removes.
		allowed := []string{"plan", "yes", "id", "detach", "dry-run", "list", "stop", "exclusive", "override"}
		command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !slices.Contains(allowed, flag.Name) {
				err = api.BadInput("--plan repeats the dry run's own request, so --%s cannot be added; "+
					"leave it out, or make a new dry run with it", flag.Name)
			}
		})
	}
	return err
}

// onTarget collects a worker's target. If there is something to ask, it first shows a dry run, and the real run then
// removes only the tags and untagged images that the dry run listed.
func (c *collection) onTarget(ctx context.Context) error {
	if err := c.request.Validate(); err != nil {
		return err
	}
	client, err := c.client(ctx)
	if err != nil {
		return err
	}
	var rules []api.Retention
	if len(c.request.Retention) == 0 && c.request.Free == "" {
		if rules, err = starter.Call[[]api.Retention](ctx, client, api.WorkflowRegistryRules, c.request.Target); err != nil {
			return err
		}
	}
	c.prepare(rules)
	if c.request.DryRun {
		return c.dryRunOnTarget(ctx, client)
	}
	plan := api.Result[api.RegistryGCReport]{Status: api.Status{Operation: api.WorkflowRegistryGC, Target: c.request.Target}}
	if c.needsPlan() {
		if plan, err = c.preview(ctx); err != nil {
			return err
		}
		c.spent = plan.Report.Requests
	}
	return c.carryOut(ctx, client, plan)
}

// prepare makes the request that of a confirmed run if the user has said yes, can be asked, or has to be asked because tags
// may expire. A dry run then shows what the user would agree to. approve takes the yes back if nobody gives it.
func (c *collection) prepare(targetRules []api.Retention) {
	c.expiresTags = len(targetRules)+len(c.request.Retention) > 0 || c.request.Free != ""
	c.request.Yes = c.expiresTags || c.flags.yes || isTerminal(c.in)
}

// needsPlan reports whether a dry run must come first, to show what the user is asked to agree to.
func (c *collection) needsPlan() bool {
	return c.expiresTags || !c.flags.yes && (c.request.PurgeUndo || isTerminal(c.in))
}

// carryOut asks the user to approve a plan that has been shown, and then starts the real run. The plan has no ID if no
// dry run was needed.
func (c *collection) carryOut(ctx context.Context, client *starter.Client, plan api.Result[api.RegistryGCReport]) error {
	listed, err := c.storedPlanList(ctx, client, c.asAsked(plan))
	if err != nil {
		return err
	}
	if err := c.approve(ctx, plan, listed); err != nil {
		return c.decline(plan.Status, api.AsError(err))
	}
	c.request.Plan = plan.ID
	if c.flags.detach {
		return c.operate(ctx, c.flags.startFlags, c.request)
	}
	raw, err := c.run(ctx, c.flags.id, c.request)
	if err != nil {
		return err
	}
	return c.finish(raw, nothingExpired)
}

func (c *collection) dryRunOnTarget(ctx context.Context, client *starter.Client) error {
	if c.flags.detach {
		return c.operate(ctx, c.flags.startFlags, c.request)
	}
	raw, err := c.run(ctx, c.flags.id, c.request)
	if err != nil {
		return err
	}
	result, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return err
	}
	listed, err := c.storedPlanList(ctx, client, result)
	if err != nil {
		return err
	}
	if err := c.finish(raw, listed); err != nil || planEntries(result.Report) == 0 {
		return err
	}
	fmt.Fprintf(c.errOut, "To carry out this plan: drydock registry gc --plan %s\n", api.ShellWord(raw.ID))
	return nil
}

// repeat runs the request of an earlier dry run again, with that dry run as its plan.
func (c *collection) repeat(ctx context.Context) error {
	client, err := c.client(ctx)
	if err != nil {
		return err
	}
	given := c.request
	raw, err := client.Status(ctx, given.Plan)
	switch {
	case err != nil:
		return err
	case raw.Operation != api.WorkflowRegistryGC || !raw.DryRun:
		return api.BadInput(`operation %s is not a dry run of a collection, so it is no plan; "drydock list" marks the dry runs`,
			given.Plan)
	case given.Target != "" && given.Target != raw.Target:
		return api.BadInput("plan %s is for target %s, not %s", given.Plan, raw.Target, given.Target)
	case raw.Outcome != api.OutcomeSucceeded:
		return api.Refused("dry run %s has not succeeded, so it is no plan; run another", given.Plan)
	}
	// Decode rejects a field that this version does not know, since dropping it could remove more.
	stored, err := starter.Call[json.RawMessage](ctx, client, api.WorkflowGetRequest, given.Plan)
	if err != nil {
		return err
	}
	if err := misread.Request(api.WorkflowRegistryGC, stored); err != nil {
		return err
	}
	if c.request, err = api.Decode[api.RegistryGCRequest](stored); err != nil {
		return err
	}
	c.request.DryRun, c.request.Plan = given.DryRun, given.Plan
	if given.Stop || given.Exclusive {
		c.request.Stop, c.request.Exclusive = given.Stop, given.Exclusive
	}
	if err := c.request.Validate(); err != nil {
		return err
	}
	if given.DryRun {
		return c.dryRunOnTarget(ctx, client)
	}
	plan, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.errOut, "The plan for target %s, made at %s:\n", plan.Target, moment(plan.StartedAt))
	showReport(c.errOut, raw)
	return c.carryOut(ctx, client, plan)
}

// finish prints the command's result with its list, and returns the operation's error if it did not succeed.
func (c *collection) finish(raw api.RawResult, listed expired) (err error) {
	if raw.Report, err = withSpent(raw, c.spent); err != nil {
		return err
	}
	if !c.request.DryRun {
		return cmp.Or(c.emitExpired(raw, listed, showReport), raw.Err())
	}
	plan, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return err
	}
	if c.format == "json" {
		// This is for the person who watches a script.
		showTagKinds(c.errOut, true, plan.Report.TagKinds)
		c.showPlanList(c.errOut, plan, listed)
		return cmp.Or(c.emitExpired(raw, listed, showReport), raw.Err())
	}
	err = c.conclude(raw)
	c.showPlanList(c.out, plan, listed)
	return err
}

// withSpent returns a collection's report with further requests, and keeps the fields that only a newer worker knows.
func withSpent(raw api.RawResult, spent api.BucketRequests) (json.RawMessage, error) {
	if spent.Total() == 0 || raw.Report == nil {
		return raw.Report, nil
	}
	result, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return nil, err
	}
	fields := map[string]json.RawMessage{}
	if err := json.Unmarshal(raw.Report, &fields); err != nil {
		return nil, err
	}
	if fields["requests"], err = json.Marshal(addRequests(result.Report.Requests, spent)); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func nothingCollected() api.RegistryGCReport { return api.RegistryGCReport{Warnings: []api.Warning{}} }
