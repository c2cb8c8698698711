package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app/manifest"
)

func init() {
	register(func(s *session) *cobra.Command {
		return group("app", "Delete an application completely, in order, and nothing that belongs to others",
			appRecordCommand(s), appPreviewCommand(s), appDeleteCommand(s), appReconcileCommand(s))
	})
}

// appCommand is one run of an "app" command. Its request has the fields of all four.
type appCommand struct {
	*session
	flags          startFlags
	request        api.AppDeleteRequest
	files          []string
	recursive, all bool
}

func newAppCommand(s *session, command *cobra.Command, run func(*appCommand, context.Context) error) (*appCommand, *cobra.Command) {
	c := &appCommand{session: s}
	command.Args = arguments("APP")
	command.RunE = func(command *cobra.Command, args []string) error {
		// An unset shell variable must not widen what is meant.
		for _, name := range []string{"selector", "plan", "namespace"} {
			if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return api.BadInput("--%s is empty", name)
			}
		}
		if command.Flags().Changed("timeout") && c.request.Timeout == 0 {
			return api.BadInput("--timeout must be more than zero")
		}
		c.request.Target = args[0]
		if err := c.readSource(command.Context()); err != nil {
			return err
		}
		return run(c, command.Context())
	}
	c.flags.add(command)
	flags := command.Flags()
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "manifests: a `FILE`, a directory, or - for standard input; repeatable")
	flags.BoolVarP(&c.recursive, "recursive", "R", false, "also read subdirectories")
	flags.StringVarP(&c.request.Selector, "selector", "l", "", "the objects that match this label `SELECTOR`")
	flags.StringVarP(&c.request.Namespace, "namespace", "n", "", `the namespace of manifests that name none (default "default"), and otherwise the only one that is meant`)
	flags.BoolVar(&c.all, "all", false, fmt.Sprintf("list every object, and not at most %d", api.MaxAppListed))
	return c, command
}

func appRecordCommand(s *session) *cobra.Command {
	_, command := newAppCommand(s, &cobra.Command{
		Use: "record APP", Short: "Add objects to an app's inventory",
		Long:    "Add objects to an app's inventory: those of manifests or a selector, or else those with the app's label.",
		Example: "  helm get manifest shop -n shop | drydock app record shop -n shop -f -",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, api.AppRecordRequest{Target: c.request.Target, AppSource: c.request.AppSource})
	})
	return command
}

func appReconcileCommand(s *session) *cobra.Command {
	_, command := newAppCommand(s, &cobra.Command{
		Use: "reconcile APP", Short: "Drop the rows of an app's inventory whose objects are gone",
		Long: "Sort an app's inventory into present, missing and unknown, and drop the missing rows. With -f, only those objects' rows.",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, api.AppReconcileRequest{Target: c.request.Target, AppSource: c.request.AppSource})
	})
	_ = command.Flags().MarkHidden("selector") // the flag exists
	return command
}

const appSources = "The objects are those of -f or --selector; otherwise the app's inventory, or if that is empty, those with the app's label."

func appPreviewCommand(s *session) *cobra.Command {
	c, command := newAppCommand(s, &cobra.Command{
		Use: "preview APP", Short: "Show what deleting an app would do, and save that as a plan",
		Long:    "Show what deleting an app would do, and save that as a plan. Nothing is changed.\n\n" + appSources,
		Example: "  drydock app preview shop -f deploy/ -n shop",
	}, func(c *appCommand, ctx context.Context) error {
		return c.operate(ctx, api.AppPreviewRequest{Target: c.request.Target, AppSource: c.request.AppSource})
	})
	command.Flags().BoolVar(&c.request.Cascade, "cascade", false, "accepted as by delete; a preview always shows all that would go")
	command.Flags().Var(&c.request.Timeout, "timeout", "accepted as by delete; a preview waits for nothing")
	return command
}

func appDeleteCommand(s *session) *cobra.Command {
	c, command := newAppCommand(s, &cobra.Command{
		Use: "delete APP", Short: "Delete an app, wave by wave",
		Long: "Delete an app, wave by wave. It shows the plan and asks first, unless --yes is given.\n\n" + appSources,
		Example: "  drydock app delete shop -f deploy/ -n shop\n" +
			"  helm get manifest shop -n shop | drydock app delete shop -n shop -f - --yes &&\n" +
			"    kubectl delete secrets -n shop -l owner=helm,name=shop\n" +
			"  drydock app delete shop --plan ID --cascade",
	}, (*appCommand).delete)
	command.Flags().StringVar(&c.request.Plan, "plan", "", "delete exactly the plan of this preview `ID`")
	command.Flags().BoolVar(&c.request.Cascade, "cascade", false, "also delete the plan's objects that belong to other apps or to none")
	command.Flags().Var(&c.request.Timeout, "timeout", "how long the objects of a wave may take to go (default "+api.DefaultAppTimeout.String()+")")
	return command
}

// readSource reads all the manifests before anything is sent, and then sends only their references.
func (c *appCommand) readSource(ctx context.Context) error {
	if err := c.request.Validate(); err != nil || len(c.files) == 0 {
		return err
	}
	if c.request.Selector != "" {
		return api.BadInput("give either -f or --selector, not both")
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
	// An interrupt has canceled the operation, and its account is still wanted.
	result, err := c.complete(context.WithoutCancel(ctx), raw)
	if err != nil || raw.Report == nil {
		return cmp.Or(c.conclude(raw), err)
	}
	return cmp.Or(emit(c.session, result, func(w io.Writer) { showApp(w, result) }), result.Err())
}

// complete reads back the objects that a report omits, if --all asks for them.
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

// delete lets only the plan that was shown go, unless --yes waives seeing it.
func (c *appCommand) delete(ctx context.Context) error {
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
	err = plan.Report.CheckCascade(c.request.Cascade)
	if count := plan.Report.Counts[api.AppPlanned]; err == nil && count > 0 {
		err = c.confirm(ctx, false, "Delete "+counted(int64(count), "object")+"?")
	}
	if refusal := api.AsError(err); refusal != nil {
		plan.Outcome, plan.Cause, plan.Message = refusal.Cause.Outcome(), refusal.Cause, refusal.Message
		return cmp.Or(emit(c.session, plan, func(io.Writer) {}), err)
	}
	c.request.Plan = plan.ID
	return c.operate(ctx, c.request)
}

// plan returns the preview that --plan names, or makes one.
func (c *appCommand) plan(ctx context.Context) (api.RawResult, error) {
	if c.request.Plan == "" {
		id := c.flags.id
		if id != "" {
			id += ".plan"
		}
		return c.run(ctx, id, api.AppPreviewRequest{Target: c.request.Target, AppSource: c.request.AppSource})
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
