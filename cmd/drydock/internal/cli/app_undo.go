package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/progress"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/undo"
	"github.com/drydock-ops/drydock/starter"
)

func init() { registerReport(api.WorkflowAppUndo, showAppUndo) }

// appUndo is one run of "drydock app undo". The operation holds the app, while this process creates the objects.
type appUndo struct {
	*session
	request  api.AppUndoRequest
	id       string
	yes, all bool
	timeout  api.Duration

	objects *undo.Undo
	view    *progressLine
}

func appUndoCommand(s *session) *cobra.Command {
	c := &appUndo{session: s, view: &progressLine{s: s}}
	command := &cobra.Command{
		Use: "undo APP", Short: activities.Help(api.WorkflowAppUndo), Args: arguments("APP"),
		Long: "Create the objects of an app's latest deletion again, and bind its PVCs to their old volumes. " +
			"The command shows its plan and asks first, unless --yes is given.\n\n" +
			"It creates the objects with your own kubeconfig, and overwrites nothing. If it is interrupted, run it again.",
		Example: "  drydock app undo shop\n  drydock app undo shop --operation ID --dry-run",
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("operation") && c.request.Operation == "" {
				return api.BadInput("--operation is empty; give it a value or leave it out")
			}
			if command.Flags().Changed("timeout") && (c.timeout <= 0 || c.timeout > api.MaxAppTimeout) {
				return api.BadInput("--timeout must be more than zero, and at most %s", api.MaxAppTimeout)
			}
			c.request.Target = args[0]
			return c.undo(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&c.request.Operation, "operation", "", "undo the deletion with this `ID`, instead of the latest")
	flags.BoolVar(&c.request.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.Var(&c.timeout, "timeout", "how long the objects of one wave may take to be accepted and bound (default "+
		api.DefaultAppTimeout.String()+")")
	flags.BoolVar(&c.all, "all", false, fmt.Sprintf("list every object of the plan, instead of at most %d", api.MaxAppListed))
	flags.StringVar(&c.id, "id", "", "the operation's ID; repeating a command with the same ID starts nothing new")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	return command
}

func (c *appUndo) undo(ctx context.Context) error {
	if earlier, ended := c.earlier(ctx); ended {
		return c.conclude(earlier)
	}
	raw, err := c.run(ctx, "", api.AppUndoRequest{Target: c.request.Target, Operation: c.request.Operation, DryRun: true})
	if err != nil {
		return err
	}
	if raw.Err() != nil {
		return c.conclude(raw)
	}
	plan, err := c.plan(ctx, raw)
	if err != nil {
		return err
	}
	if c.request.DryRun {
		return emit(c.session, plan, func(w io.Writer) { showAppUndo(w, plan) })
	}
	if !c.yes {
		showAppUndo(c.errOut, plan)
	}
	question := fmt.Sprintf("Undo the deletion of app %s, and create %s?", plan.Target,
		counted(int64(plan.Report.Counts[api.AppPlanned]), "object"))
	if err := c.confirm(ctx, c.yes, question); err != nil {
		return err
	}
	return c.carryOut(ctx, plan.Report)
}

// earlier returns the result of an undo that has already ended under the chosen ID. Its saved objects may be gone by now.
func (c *appUndo) earlier(ctx context.Context) (result api.RawResult, ended bool) {
	if c.id == "" || c.request.DryRun {
		return result, false
	}
	client, err := c.client(ctx)
	if err == nil {
		result, err = client.Status(ctx, c.id)
	}
	return result, err == nil && result.Outcome != "" && result.Operation == api.WorkflowAppUndo && result.Target == c.request.Target
}

// plan adds the objects to the result of a dry run, which only says where they are saved.
func (c *appUndo) plan(ctx context.Context, dryRun api.RawResult) (api.Result[api.AppUndoReport], error) {
	plan, err := api.As[api.AppUndoReport](dryRun)
	if err != nil {
		return plan, err
	}
	cluster, err := c.cluster()
	if err != nil {
		return plan, err
	}
	if c.objects, err = undo.Load(ctx, cluster, plan.Report.Deletions); err != nil {
		return plan, err
	}
	if err := c.objects.Plan(ctx); err != nil {
		return plan, err
	}
	most := api.MaxAppListed
	if c.all {
		most = math.MaxInt
	}
	plan.Report.AppUndoObjects = c.objects.Objects(most)
	return plan, nil
}

// carryOut starts the operation, or joins the one that a killed command has left, and does this process's part of it.
func (c *appUndo) carryOut(ctx context.Context, plan api.AppUndoReport) (err error) {
	client, id := c.starter(), plan.Running
	if id == "" {
		c.request.Operation = plan.Deletions[0].Operation
		if client, id, err = c.start(ctx, c.id, c.request); err != nil {
			return err
		}
	}
	fmt.Fprintf(c.errOut, "Operation %s\n", id)
	if c.awaitLock(ctx, client, id) {
		err = c.create(ctx, id, plan.DeletionIDs())
	}
	c.view.clear()
	// If the operation has ended, as when it was canceled, its result says why.
	if _, ended := errors.AsType[*serviceerror.NotFound](err); err != nil && !ended && ctx.Err() == nil {
		return api.Failed("the undo has stopped, because Temporal did not confirm that it still holds the app: %v; "+
			"run the command again to continue", err)
	}
	result, err := c.view.follow(ctx, client, id)
	if ctx.Err() != nil {
		fmt.Fprintln(c.errOut, "\nCanceling the operation. What has been created stays; run the command again to continue.")
		ctx = context.WithoutCancel(ctx)
		if err := client.Cancel(ctx, id); err != nil {
			return err
		}
		result, err = c.view.follow(ctx, client, id)
	}
	if err != nil {
		return err
	}
	return c.conclude(result)
}

// awaitLock reports whether the operation has locked the app and stopped the timer. Otherwise it has ended.
func (c *appUndo) awaitLock(ctx context.Context, client *starter.Client, id string) bool {
	for pause := 20 * time.Millisecond; ctx.Err() == nil; pause = min(pause*5/4, 2*time.Second) {
		kube.Sleep(ctx, pause)
		result, err := client.Status(ctx, id)
		switch {
		case api.CauseOf(err) != "", result.Outcome != "":
			return false
		case err != nil:
			result.Waiting = err.Error()
		case result.Step == api.StepAwait:
			c.view.showSteps(result.Status)
			return true
		}
		c.view.show(result.Status)
	}
	return false
}

// create writes to the cluster for as long as the operation takes its signals, and then sends it the outcome.
func (c *appUndo) create(ctx context.Context, id string, deletions []string) error {
	var latest atomic.Pointer[api.Progress]
	alive := func(ctx context.Context) error {
		return c.temporal.SignalWorkflow(ctx, id, "", api.SignalAppUndo, api.AppUndoSignal{Progress: latest.Load()})
	}
	writing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for kube.Sleep(writing, 3*time.Second); writing.Err() == nil; kube.Sleep(writing, 3*time.Second) {
			if err := alive(writing); err != nil {
				stop(err)
			}
		}
	}()
	count, stopCounting := progress.Relay(func(p api.Progress) {
		latest.Store(&p)
		c.view.show(api.Status{Step: api.StepAwait, Activity: api.Activity{Progress: &p}})
	})
	var outcome api.AppUndoOutcome
	// The cluster may have changed while the question was open.
	err := c.objects.Plan(writing)
	if err != nil {
		outcome.Failure, err = err.Error(), nil
	} else {
		err = c.objects.Run(writing, undo.Options{Timeout: cmp.Or(c.timeout, api.DefaultAppTimeout).Std(), Allowed: alive, Progress: count})
		outcome = c.objects.Outcome()
	}
	stopCounting()
	c.view.clear()
	if err = cmp.Or(context.Cause(writing), err); err != nil {
		return err
	}
	for _, text := range c.objects.Errors() {
		fmt.Fprintln(c.errOut, "error:", text)
	}
	outcome.Deletions = deletions
	return c.temporal.SignalWorkflow(ctx, id, "", api.SignalAppUndo, api.AppUndoSignal{Outcome: &outcome})
}

func showAppUndo(w io.Writer, result api.Result[api.AppUndoReport]) {
	r := result.Report
	for _, deletion := range r.Deletions {
		fmt.Fprintf(w, "Deletion %s, of %s\n", deletion.Operation, moment(deletion.At))
	}
	for _, line := range r.Lines() {
		fmt.Fprintln(w, line)
	}
	showWarnings(w, r.Warnings)
	for _, other := range r.Others {
		fmt.Fprintf(w, "The app was also deleted at %s. To undo that: drydock app undo %s --operation %s\n",
			moment(other.At), other.Target, api.ShellWord(other.Operation))
	}
}
