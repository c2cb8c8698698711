package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/progress"
	"github.com/drydock-ops/drydock/starter"
)

// startFlags are the flags shared by every command that starts an operation.
type startFlags struct {
	id          string
	detach, yes bool
}

func (f *startFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.id, "id", "", "the operation's ID; repeating a command with the same ID starts nothing new")
	command.Flags().BoolVar(&f.detach, "detach", false, "print the operation's ID and do not wait")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
}

// reports maps a workflow's name to the function that prints its report as text.
var reports = map[string]func(io.Writer, api.RawResult){}

// registerReport sets the function that prints a workflow's report. It is called for every outcome, not only for
// success.
func registerReport[Report any](workflow string, show func(io.Writer, api.Result[Report])) {
	reports[workflow] = func(w io.Writer, raw api.RawResult) {
		if result, err := api.As[Report](raw); err == nil {
			show(w, result)
		}
	}
}

// operate starts an operation, follows it and prints its result. If the operation does not succeed, operate returns the
// operation's error.
func (s *session) operate(ctx context.Context, flags startFlags, request api.Request) error {
	if flags.detach {
		c, id, err := s.start(ctx, flags.id, request)
		if err != nil {
			return err
		}
		if err := s.grantOwn(ctx, c, id, &progressLine{s: s, reads: asksOnlyToRead(request)}); err != nil {
			return err
		}
		status := api.Status{ID: id, Operation: request.Workflow(), Target: request.TargetName()}
		return emit(s, status, func(w io.Writer) { fmt.Fprintln(w, id) })
	}
	result, err := s.run(ctx, flags.id, request)
	if err != nil {
		return err
	}
	return s.conclude(result)
}

// preview runs the operation that makes a plan, such as a dry run, and prints its report on standard error. If the user
// chose an ID, the plan's ID is that ID followed by ".plan". If planning does not succeed, its result is printed as the
// result of the whole command.
func preview[Report any](ctx context.Context, s *session, flags startFlags, request api.Request) (api.Result[Report], error) {
	raw, err := s.run(ctx, planID(flags.id), request)
	if err != nil {
		return api.Result[Report]{}, err
	}
	return showPlan[Report](s, raw)
}

func planID(chosen string) string {
	if chosen == "" {
		return ""
	}
	return chosen + ".plan"
}

func showPlan[Report any](s *session, raw api.RawResult) (api.Result[Report], error) {
	if raw.Err() != nil {
		return api.Result[Report]{}, s.conclude(raw)
	}
	showReport(s.errOut, raw)
	return api.As[Report](raw)
}

func (s *session) start(ctx context.Context, id string, request api.Request) (*starter.Client, string, error) {
	if err := request.Validate(); err != nil {
		return nil, "", err
	}
	c, err := s.client(ctx)
	if err != nil {
		return nil, "", err
	}
	s.emergency.forecast = api.Status{}
	if s.emergency.reason != "" {
		request = api.WithOverride(request, s.emergency.reason)
	}
	// Ctrl-C must not abort this call: the operation might start anyway, and the user would never learn its ID.
	id, err = c.Start(context.WithoutCancel(ctx), id, request)
	return c, id, err
}

// run starts an operation and follows it to its end. Ctrl-C cancels the operation.
func (s *session) run(ctx context.Context, id string, request api.Request) (api.RawResult, error) {
	c, id, err := s.start(ctx, id, request)
	if err != nil {
		return api.RawResult{}, err
	}
	return s.attend(ctx, c, id, asksOnlyToRead(request))
}

// attend is the part of run that comes after the start. An operation that only reads shows less of its progress.
func (s *session) attend(ctx context.Context, c *starter.Client, id string, reads bool) (api.RawResult, error) {
	view := &progressLine{s: s, reads: reads}
	if !view.reads {
		fmt.Fprintf(s.errOut, "Operation %s\n", id)
	}
	if err := s.grantOwn(ctx, c, id, view); err != nil {
		return api.RawResult{}, err
	}
	result, err := view.follow(ctx, c, id)
	s.emergency.forecast = result.Status
	if view.reads && (err != nil || result.Outcome == api.OutcomeFailed) {
		fmt.Fprintf(s.errOut, "Operation %s\n", id) // "drydock logs" needs it.
	}
	if ctx.Err() == nil {
		return result, err
	}
	fmt.Fprintln(s.errOut, "\nCanceling the operation. Press Ctrl-C again to stop waiting; it will still resume whatever it paused.")
	ctx = context.WithoutCancel(ctx)
	if err := c.Cancel(ctx, id); err != nil {
		return result, err
	}
	return view.follow(ctx, c, id)
}

func (p *progressLine) follow(ctx context.Context, c *starter.Client, id string) (api.RawResult, error) {
	defer p.clear()
	result, err := c.Wait(ctx, id, p.show)
	p.showSteps(result.Status)
	return result, err
}

// local does an operation's work in this process, without Temporal, and returns a result like a workflow's.
func local[Report any](
	ctx context.Context, s *session, workflow string, work func(func(api.Progress)) (Report, error),
) (api.RawResult, error) {
	began := time.Now().UTC()
	id := starter.Slug(workflow) + "-" + began.Format("20060102-150405")
	status := api.Status{ID: id, Operation: workflow, Step: api.StepDone, StartedAt: began}
	view := &progressLine{s: s}
	count, stop := progress.Relay(func(p api.Progress) { view.show(api.Status{Activity: api.Activity{Progress: &p}}) })
	count(api.Progress{Phase: "opening the store"})
	report, err := work(count)
	stop()
	view.clear()
	if err != nil && ctx.Err() != nil && api.CauseOf(err) == "" {
		err = api.Errorf(api.CauseCanceled, "interrupted")
	}
	if failure := api.AsError(err); failure != nil {
		status.Cause, status.Message = failure.Cause, failure.Message
	}
	status.Outcome, status.FinishedAt = status.Cause.Outcome(), time.Now().UTC()
	encoded, err := json.Marshal(report)
	return api.RawResult{Status: status, Report: encoded}, err
}

// conclude prints a result, and returns the operation's error if it did not succeed.
func (s *session) conclude(result api.RawResult) error {
	if err := emit(s, result, func(w io.Writer) { showReport(w, result) }); err != nil {
		return err
	}
	return result.Err()
}

func showReport(w io.Writer, result api.RawResult) {
	if result.FiguresUnknown {
		fmt.Fprintln(w, "The executor's pod ended without reporting a result, so it is unknown what it changed.")
		return
	}
	show := reports[result.Operation]
	if show != nil && result.Outcome != "" {
		show(w, result)
	}
}
