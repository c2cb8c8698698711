package api

import (
	"cmp"
	"encoding/json"
	"time"
)

// Outcome is how an operation ended.
type Outcome string

// These are the possible outcomes.
const (
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomeRefused   Outcome = "refused"
	OutcomeCanceled  Outcome = "canceled"
)

// Outcomes returns all outcomes.
func Outcomes() []Outcome {
	return []Outcome{OutcomeSucceeded, OutcomeFailed, OutcomeRefused, OutcomeCanceled}
}

// Step is the stage that an operation has reached.
type Step string

// An operation that runs a Job goes through the six steps from drain to restore, which docs/architecture.md describes.
// The other values are the states before and after them.
const (
	StepStart          Step = "start"
	StepPlan           Step = "plan"
	StepApproval       Step = "awaiting-approval"
	StepDrain          Step = "drain"
	StepSubmit         Step = "submit"
	StepVerify         Step = "verify"
	StepGrant          Step = "grant"
	StepAwait          Step = "await"
	StepRestore        Step = "restore"
	StepNeedsAttention Step = "needs-attention"
	StepDone           Step = "done"
)

// ExecutorState is the state of the executor, which is the pod of the Job that does the operation's work.
type ExecutorState string

// These are the possible states of an executor.
const (
	ExecutorWaiting   ExecutorState = "waiting"
	ExecutorRunning   ExecutorState = "running"
	ExecutorSucceeded ExecutorState = "succeeded"
	ExecutorFailed    ExecutorState = "failed"
	ExecutorUnknown   ExecutorState = "unknown"
)

// Activity is what a running step reports in its heartbeats.
type Activity struct {
	Executor ExecutorState `json:"executor,omitempty"`
	Progress *Progress     `json:"progress,omitempty"`
	// Waiting says what the step is waiting for.
	Waiting string `json:"waiting,omitempty"`
}

// StepTime says when a step began.
type StepTime struct {
	Step      Step      `json:"step"`
	StartedAt time.Time `json:"startedAt"`
}

// Attention says why an operation is waiting for a person (Reason), and what that person should do (Remedy).
type Attention struct {
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
	// Objections is a comma-separated list with a short name for each problem that Reason describes.
	Objections string `json:"objections,omitempty"`
}

// Resolution is the payload of the resolve signal.
type Resolution struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Objections names the problems that this resolution accepts, and is copied from the Attention that the person
	// read. If it is empty, the resolution accepts whatever the operation shows when the signal arrives.
	Objections string `json:"objections,omitempty"`
}

// Warning names something that an operation left alone, and why.
type Warning struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Status is the answer to the status query, and the common part of every result.
type Status struct {
	ID        string `json:"id"`
	Operation string `json:"operation"`
	Target    string `json:"target,omitempty"`
	Requester string `json:"requester,omitempty"`
	// DryRun is set if the operation only reports what it would do.
	DryRun bool `json:"dryRun,omitempty"`
	// Drill is set if the operation is a restore that only tests the backups, on a scratch volume.
	Drill bool `json:"drill,omitempty"`

	// Step is empty for a running operation in a list, because only the operation's workflow knows its step.
	Step  Step       `json:"step,omitempty"`
	Steps []StepTime `json:"steps,omitempty"`
	Activity

	Attention  *Attention  `json:"attention,omitempty"`
	Resolution *Resolution `json:"resolution,omitempty"`

	// StartedBy, CanceledBy and ResolvedBy say whether each name was verified.
	StartedBy  *Person `json:"startedBy,omitempty"`
	CanceledBy *Person `json:"canceledBy,omitempty"`
	ResolvedBy *Person `json:"resolvedBy,omitempty"`
	// Proposal is set while the operation waits for approval, and in its result.
	Proposal *Proposal `json:"proposal,omitempty"`
	// Approvals are those of the operation, or of its parent.
	Approvals  []Decision `json:"approvals,omitempty"`
	RejectedBy *Decision  `json:"rejectedBy,omitempty"`
	// Exempt is set if the operation was small enough to need no approval, by its target's approval.above.
	Exempt bool `json:"exempt,omitempty"`
	// Override says which windows and limits were lifted, by whom and why. For a dry run that asks for an override, it says
	// which would be.
	Override *Override `json:"override,omitempty"`
	// OutsideWindows is set for a dry run if its target's maintenance windows would not let the real run start now. It says
	// when the next one opens.
	OutsideWindows string `json:"outsideWindows,omitempty"`
	// Options is the request as it applied, with the target's defaults and limits filled in. A list of operations leaves
	// out Options and Proposal.
	Options json.RawMessage `json:"options,omitempty"`
	// Skipped is set if a scheduled run was refused because it was late, or outside the maintenance windows.
	Skipped bool `json:"skipped,omitempty"`

	// Outcome is empty until the operation ends. Cause and Message say why it did not succeed.
	Outcome Outcome `json:"outcome,omitempty"`
	Cause   Cause   `json:"cause,omitempty"`
	Message string  `json:"message,omitempty"`
	// Summary is the result in one sentence. It is meant for display.
	Summary string `json:"summary,omitempty"`
	// Effect is set if the operation is one that removes things, has ended, and was no dry run.
	Effect *Effect `json:"effect,omitempty"`

	// FiguresUnknown is set if the executor ran but ended without reporting a result. A zero in the report then means
	// "unknown", not "none".
	FiguresUnknown  bool   `json:"figuresUnknown,omitempty"`
	FreeBytesBefore *int64 `json:"freeBytesBefore,omitempty"`
	FreeBytesAfter  *int64 `json:"freeBytesAfter,omitempty"`

	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Err returns why the operation did not succeed or cannot go on, or nil.
func (s Status) Err() error {
	switch {
	case s.Attention != nil:
		return NeedsAttention("%s; %s", s.Attention.Reason, s.Attention.Remedy)
	case s.Cause != "":
		return &Error{Cause: s.Cause, Message: s.Message}
	}
	return nil
}

// String describes the operation's state in one line.
func (s Status) String() string {
	text := cmp.Or(string(s.Outcome), string(s.Step), "running")
	if err := s.Err(); err != nil {
		return text + ": " + err.Error()
	}
	if s.Executor != "" && s.Outcome == "" {
		text += ", executor " + string(s.Executor)
	}
	if s.Progress != nil {
		text += ", " + s.Progress.String()
	}
	if s.Waiting != "" {
		text += ": " + s.Waiting
	}
	return text
}
