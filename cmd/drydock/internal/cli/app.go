package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app/manifest"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("app", "Delete an application's objects in dependency order, without touching other apps",
			appRecordCommand(s), appPreviewCommand(s), appDeleteCommand(s), appUndoCommand(s), appReconcileCommand(s), appPurgeCommand(s))
	})
}

// appCommand is one run of an "app" subcommand. All four use AppDeleteRequest, because it has the fields of the others.
type appCommand struct {
	*session
	flags          startFlags
	request        api.AppDeleteRequest
	files          []string
	recursive, all bool
	dryRun         bool
	undoWindow     api.Duration
}

func newAppCommand(s *session, command *cobra.Command, run func(*appCommand, context.Context) error) (*appCommand, *cobra.Command) {
	c := &appCommand{session: s}
	command.Args = arguments("APP")
	command.RunE = func(command *cobra.Command, args []string) error {
		// An empty flag usually comes from an unset shell variable, and ignoring it would select more objects.
		for _, name := range []string{"selector", "helm-release", "plan", "namespace"} {
			if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return api.BadInput("--%s is empty; give it a value or leave it out", name)
			}
		}
		if command.Flags().Changed("timeout") && c.request.Timeout == 0 {
			return api.BadInput("--timeout must be more than zero")
		}
		if command.Flags().Changed("undo-window") {
			c.request.UndoWindow = &c.undoWindow
		}
		c.request.Target = args[0]
		if err := c.readSource(command.Context()); err != nil {
			return err
		}
		return run(c, command.Context())
	}
	c.flags.add(command)
	flags := command.Flags()
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "read manifests from this `FILE` or directory, or from standard input with -; repeatable")
	flags.BoolVarP(&c.recursive, "recursive", "R", false, "also read subdirectories")
	flags.StringVarP(&c.request.Selector, "selector", "l", "", "use the objects that match this label `SELECTOR`")
	flags.StringVar(&c.request.HelmRelease, "helm-release", "", "use the objects in the record of this Helm `RELEASE`")
	flags.BoolVar(&c.request.CRDs, "crds", false, "with --helm-release, include the CRDs of the chart's crds/ directory")
	flags.BoolVar(&c.request.Claims, "claims", false,
		"with --helm-release, include the PVCs of its StatefulSets and older revisions, with their data")
	flags.StringVarP(&c.request.Namespace, "namespace", "n", "",
		`the namespace of a Helm release's record, or of objects in -f that have none (default "default"); `+
			`otherwise, look only in this namespace`)
	flags.BoolVarP(&c.request.AllNamespaces, "all-namespaces", "A", false,
		"allow a selector, the app's label or its inventory to span several of the worker's namespaces")
	flags.BoolVar(&c.all, "all", false, fmt.Sprintf("list every object, instead of at most %d", api.MaxAppListed))
	return c, command
}

func appRecordCommand(s *session) *cobra.Command {
	_, command := newAppCommand(s, &cobra.Command{
		Use: "record APP", Short: activities.Help(api.WorkflowAppRecord),
		Long:    "Add objects to an app's inventory, the list that preview and delete use when they are given no manifests.\n\nThe objects come from -f, --helm-release or --selector. With none of these, they are those with the app's label.",
		Example: "  drydock app record shop -f deploy/ -n shop",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, api.AppRecordRequest{Target: c.request.Target, AppSource: c.request.AppSource})
	})
	return command
}

func appReconcileCommand(s *session) *cobra.Command {
	_, command := newAppCommand(s, &cobra.Command{
		Use: "reconcile APP", Short: activities.Help(api.WorkflowAppReconcile),
		Long: "Check each object in an app's inventory against the cluster, and remove from the inventory those that no longer exist. With -f, only the manifests' objects are checked.",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, api.AppReconcileRequest{Target: c.request.Target, AppSource: c.request.AppSource})
	})
	for _, name := range []string{"selector", "helm-release", "crds", "claims", "all-namespaces"} {
		_ = command.Flags().MarkHidden(name) // This fails only for an undefined flag.
	}
	return command
}

const appSources = "The objects come from -f, --helm-release or --selector. With none of these, they are those in the app's inventory or, if it is empty, those with the app's label."

func appPreviewCommand(s *session) *cobra.Command {
	c, command := newAppCommand(s, &cobra.Command{
		Use: "preview APP", Short: activities.Help(api.WorkflowAppPreview),
		Long:    "Show what deleting an app would do, and save that as a plan. Nothing is changed.\n\n" + appSources,
		Example: "  drydock app preview shop -f deploy/ -n shop",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, c.request.Preview())
	})
	c.addUndoWindow(command)
	command.Flags().BoolVar(&c.request.Cascade, "cascade", false, "has no effect, because a preview shows everything; accepted so that delete's flags can be reused")
	command.Flags().BoolVar(&c.request.NoHooks, "no-hooks", false, "has no effect; accepted so that delete's flags can be reused")
	command.Flags().Var(&c.request.Timeout, "timeout", "has no effect, because a preview waits for nothing; accepted so that delete's flags can be reused")
	return command
}

func appDeleteCommand(s *session) *cobra.Command {
	c, command := newAppCommand(s, &cobra.Command{
		Use: "delete APP", Short: activities.Help(api.WorkflowAppDelete),
		Long: "Delete an app's objects in waves, each of which is confirmed gone before the next starts. The command shows the plan and asks first, unless --yes is given. It saves the objects and holds the volumes, so that \"drydock app undo\" can bring the app back within the undo window.\n\n" + appSources,
		Example: "  drydock app delete shop -f deploy/ -n shop\n" +
			"  drydock app delete shop --helm-release shop -n shop\n" +
			"  drydock app delete shop --plan ID --cascade",
	}, (*appCommand).delete)
	c.addUndoWindow(command)
	command.Flags().BoolVar(&c.dryRun, "dry-run", false, `show the plan and change nothing, as "drydock app preview" does`)
	command.Flags().StringVar(&c.request.Plan, "plan", "", "delete exactly the plan of this preview `ID`")
	command.Flags().BoolVar(&c.request.Cascade, "cascade", false, "also delete the plan's objects that belong to other apps or to none")
	command.Flags().BoolVar(&c.request.NoHooks, "no-hooks", false, "delete a Helm release's objects without running its delete hooks")
	command.Flags().Var(&c.request.Timeout, "timeout", "how long to wait for the objects of one wave to disappear (default "+api.DefaultAppTimeout.String()+")")
	return command
}

func (c *appCommand) addUndoWindow(command *cobra.Command) {
	command.Flags().Var(&c.undoWindow, "undo-window",
		"how long the deletion can be undone; 0s saves nothing, and destroys the volumes' data at once (default: apps.undoWindow, or 7d)")
}

// readSource parses every manifest before it sends anything, so a malformed file stops the whole command. Only the
// objects' references are sent, never their contents.
func (c *appCommand) readSource(ctx context.Context) error {
	if err := c.request.Validate(); err != nil || len(c.files) == 0 {
		return err
	}
	if c.request.Selector != "" {
		return api.BadInput("give either -f or --selector, not both")
	}
	if c.request.HelmRelease != "" {
		return api.BadInput("give either -f or --helm-release, not both")
	}
	reader := manifest.Reader{Stdin: c.in, Recursive: c.recursive}
	err := reader.Read(c.files...)
	for _, dir := range reader.Passed {
		fmt.Fprintf(c.errOut, "warning: %s was not read; pass -R to include subdirectories\n", dir)
	}
	for _, warning := range reader.Warnings {
		fmt.Fprintln(c.errOut, "warning:", warning)
	}
	if err != nil {
		return err
	}
	client, err := c.client(ctx)
	if err != nil {
		return err
	}
	c.request.AppSource, err = client.AppObjects(ctx, c.request.Namespace, reader.Refs)
	return err
}

func (c *appCommand) operate(ctx context.Context, request api.Request) error {
	if c.flags.detach {
		return c.session.operate(ctx, c.flags, request)
	}
	raw, err := c.run(ctx, c.flags.id, request)
	if err != nil {
		return err
	}
	// Ctrl-C cancels ctx, but the user still needs the report of what was deleted.
	result, err := c.complete(context.WithoutCancel(ctx), raw)
	if err != nil || raw.Report == nil {
		return cmp.Or(c.conclude(raw), err)
	}
	return cmp.Or(emit(c.session, result, func(w io.Writer) { showApp(w, result) }), result.Err())
}

// complete fetches the objects that the report omits, if --all was given.
func (c *appCommand) complete(ctx context.Context, raw api.RawResult) (api.Result[api.AppReport], error) {
	result, err := api.As[api.AppReport](raw)
	if err != nil || !c.all {
		return result, err
	}
	client, err := c.client(ctx)
	if err != nil {
		return result, err
	}
	result.Report.Objects, err = client.AppItems(ctx, result)
	result.Report.Omitted = 0
	return result, err
}

// delete shows the plan, asks for confirmation, and then deletes exactly that plan. --yes skips the first two steps.
func (c *appCommand) delete(ctx context.Context) error {
	if c.dryRun {
		return c.operate(ctx, c.request.Preview())
	}
	if c.flags.yes {
		return c.operate(ctx, c.request)
	}
	raw, err := c.plan(ctx)
	if err != nil {
		return err
	}
	if raw.Err() != nil {
		return c.conclude(raw)
	}
	plan, err := c.complete(ctx, raw)
	if err != nil {
		return err
	}
	showAppObjects(c.errOut, plan.Report)
	err = plan.Report.CheckConsent(c.request)
	summary := plan.Report.Summary()
	if err == nil && summary != "" {
		err = c.confirm(ctx, false, summary+"?")
	}
	if refusal := api.AsError(err); refusal != nil {
		plan.Outcome, plan.Cause, plan.Message = refusal.Cause.Outcome(), refusal.Cause, refusal.Message
		return cmp.Or(emit(c.session, plan, func(io.Writer) {}), err)
	}
	c.request.Plan = plan.ID
	return c.operate(ctx, c.request)
}

// plan returns the preview that --plan names, or makes one. It repeats that preview if --undo-window is given, because the
// saved one may promise another fate for the volumes.
func (c *appCommand) plan(ctx context.Context) (api.RawResult, error) {
	if c.request.Plan == "" || c.request.UndoWindow != nil {
		return c.run(ctx, planID(c.flags.id), c.request.Preview())
	}
	client, err := c.client(ctx)
	if err != nil {
		return api.RawResult{}, err
	}
	raw, err := client.Wait(ctx, c.request.Plan, nil)
	if err == nil && (raw.Operation != api.WorkflowAppPreview || raw.Target != c.request.Target) {
		err = api.BadInput(`%s is not a plan for app %s; "drydock app preview" makes one`, c.request.Plan, c.request.Target)
	}
	return raw, err
}
