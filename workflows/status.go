package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// enter moves the status on to a step.
func (op *operation) enter(ctx workflow.Context, step api.Step) {
	if op.status.Step == api.StepAwait {
		op.endWait(step)
	}
	op.status.Step = step
	op.status.Steps = append(op.status.Steps, api.StepTime{Step: step, StartedAt: workflow.Now(ctx).UTC()})
	op.publish(ctx)
}

// endWait drops what was true only while the work ran. If the operation is ending, the count stays, to say how far it came.
func (op *operation) endWait(next api.Step) {
	last := op.status.Progress
	op.status.Waiting, op.status.Progress = "", nil
	if last != nil && next == api.StepRestore {
		count := *last
		count.PerSecond, count.SecondsLeft = 0, 0
		op.status.Progress = &count
	}
}

// see copies what a long-running activity last reported into the status.
func (op *operation) see(ctx workflow.Context, activity api.Activity) {
	op.status.Activity = activity
	workflow.SetCurrentDetails(ctx, details(op.status))
}

func (op *operation) end(ctx workflow.Context, err *api.Error) {
	op.status.Step, op.status.Attention, op.status.FinishedAt = api.StepDone, nil, workflow.Now(ctx).UTC()
	if err != nil {
		op.status.Cause, op.status.Message, op.status.Skipped = err.Cause, err.Message, err.Code == api.CodeSkipped
	}
	op.status.Outcome = op.status.Cause.Outcome()
}

// publish shows the step in Temporal's UI and lists.
func (op *operation) publish(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, details(op.status))
	op.index(ctx, keyword(api.AttributeStep, string(op.status.Step)))
}

// markup escapes the characters that Markdown would act on. Temporal's UI renders details as Markdown, and they quote
// names from registries and clusters.
var markup = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "<", `\<`, "&", `\&`, "~", `\~`, "|", `\|`, "\n", " ",
)

// details returns what Temporal's UI shows as the workflow's current details: its state, and a plan that awaits approval.
func details(status api.Status) string {
	text := markup.Replace(status.String())
	if status.Outcome == api.OutcomeSucceeded && status.Summary != "" {
		text += ": " + markup.Replace(status.Summary)
	}
	if status.Step == api.StepAwait || status.Step == api.StepMemberMove {
		// Only an event in the history could refresh the details, and heartbeats are not events.
		text += "\n\nThe pending activity's heartbeat details have the live progress, with its rate and estimate."
	}
	p := status.Proposal
	if p != nil && status.Step == api.StepApproval {
		text += "\n\n" + markup.Replace(p.Summary) + "\n"
		for _, line := range p.Details {
			text += "\n- " + markup.Replace(line)
		}
		for _, lift := range cmp.Or(p.Override, &api.Override{}).Lifts {
			text += "\n- override: " + markup.Replace(lift.Refusal)
		}
	}
	return text
}

// needsPerson returns the summary of an activity that waits for a person. A workflow's first page in Temporal's UI shows
// the summaries, and not the current details.
func needsPerson(what, why string) string {
	return fmt.Sprintf("NEEDS A PERSON (%s): %.160s", what, why)
}

// withProgress adds the latest progress to the summary of an activity, for the same page.
func (op *operation) withProgress(summary string) string {
	if op.status.Progress == nil {
		return summary
	}
	return fmt.Sprintf("%s: %.120s", summary, op.status.Progress)
}

func (op *operation) index(ctx workflow.Context, attributes ...temporal.SearchAttributeUpdate) {
	if !op.indexed {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, attributes...); err != nil {
		workflow.GetLogger(ctx).Warn("could not set search attributes", "error", err)
	}
}

func keyword(name, value string) temporal.SearchAttributeUpdate {
	return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
}

// notify tries briefly to deliver the operation's events. Those that fail stay in the ledger, and the Recover workflow
// retries them.
func (op *operation) notify(ctx workflow.Context) {
	ctx = workflow.WithScheduleToCloseTimeout(ctx, 5*time.Second)
	// The last activity heads the timeline, so it bears the result. The reason for a failure may quote anything, and the page
	// shows it elsewhere.
	result, _, _ := strings.Cut(op.status.Summary, ": ")
	if err := op.do(ctx, cmp.Or(result, "Send the event"), shared.Notify); err != nil {
		workflow.GetLogger(ctx).Warn("could not deliver the operation's event; recovery will try again", "error", err)
	}
}

// requester returns who started the workflow according to its memo, or else the ID of its parent workflow.
func requester(info *workflow.Info) string {
	var name string
	if payload := info.Memo.GetFields()[api.MemoRequester]; payload != nil {
		// A memo that is not a string is ignored.
		_ = converter.GetDefaultDataConverter().FromPayload(payload, &name)
	}
	if name == "" && info.ParentWorkflowExecution != nil {
		name = "workflow " + info.ParentWorkflowExecution.ID
	}
	return fmt.Sprintf("%.200s", name)
}

// due returns when a schedule meant the workflow to start, or the zero time if no schedule started it.
func due(ctx workflow.Context) time.Time {
	at, _ := workflow.GetTypedSearchAttributes(ctx).GetTime(temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime"))
	return at
}

// canceler returns who the payload of a cancel signal names, or nil. Any payload is accepted.
func canceler(payload json.RawMessage) *api.Person {
	var cancellation api.Cancellation
	if json.Unmarshal(payload, &cancellation) != nil || cancellation.By == "" {
		return nil
	}
	return &api.Person{Name: fmt.Sprintf("%.200s", cancellation.By), Source: api.FromCaller}
}
