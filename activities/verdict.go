package activities

import (
	"github.com/drydock-ops/drydock/api"
)

// Verdict is the outcome of an operation whose restore step has ended.
type Verdict struct {
	// Error is nil if the operation succeeded.
	Error           *api.Error        `json:"error,omitempty"`
	Executor        api.ExecutorState `json:"executor,omitempty"`
	Resolution      *api.Resolution   `json:"resolution,omitempty"`
	FiguresUnknown  bool              `json:"figuresUnknown,omitempty"`
	FreeBytesBefore *int64            `json:"freeBytesBefore,omitempty"`
	FreeBytesAfter  *int64            `json:"freeBytesAfter,omitempty"`
	// Returning is set if stopped workloads were scaled up again, so that AwaitServing comes next.
	Returning bool `json:"returning,omitempty"`
}

// judge decides the outcome from why the operation was ended and from what its executor did.
func judge(op *Operation) Verdict {
	v := Verdict{Error: op.Ending, Returning: len(op.Plan.Stopped) > 0 && op.Admission != nil}
	if op.Resolution != nil {
		v.Resolution = &api.Resolution{By: op.Resolution.By, Reason: op.Resolution.Reason}
	}
	if op.PodUID == "" {
		return v
	}
	var own *api.Error
	proof := op.Termination
	switch {
	case proof == nil:
		v.Executor, own = api.ExecutorUnknown, api.AsError(api.Failed("what the executor did is unknown"))
	case proof.Err(op.Plan.Foreign) != nil:
		v.Executor, own = api.ExecutorFailed, proof.Err(op.Plan.Foreign)
	default:
		v.Executor, own = api.ExecutorSucceeded, lostAnswer(op)
	}
	receipt := op.Termination.Receipt()
	if receipt != nil {
		v.FreeBytesBefore, v.FreeBytesAfter = receipt.FreeBytesBefore, receipt.FreeBytesAfter
	} else {
		v.FiguresUnknown = op.mayHaveRun() && !op.Plan.Foreign
	}
	v.Error = weigh(op.Ending, own, op.mayHaveRun())
	return v
}

// lostAnswer fails a plan, or a list that was only read, if it was lost with the executor's log. It would otherwise pass
// for an empty one. An operation that changed something has done so, whatever became of its list.
func lostAnswer(op *Operation) *api.Error {
	proof := op.Termination
	if proof.LogLost == "" || !op.Plan.ReadOnly || proof.Items() == 0 && !op.Result().DryRun {
		return nil
	}
	return api.AsError(api.Failed("nothing was changed, but the result is incomplete, because the executor's log was lost: %s. "+
		"The kubelet rotates a log at 10 MiB by default; run it again with a narrower request, or raise the kubelet's containerLogMaxSize",
		proof.LogLost))
}

// weigh picks the operation's error. ending is why the workflow ended the operation early, if it did, and own is the
// executor's error, if it had one.
func weigh(ending, own *api.Error, ran bool) *api.Error {
	switch {
	case ending == nil:
		return own
	case !ran:
		return ending
	case own == nil && (ending.Cause == api.CauseCanceled || ending.Code == errPodDeleted.Code):
		// The executor finished its work before the request to stop reached it.
		return nil
	case ending.Cause == api.CauseCanceled:
		return ending
	case own != nil:
		return api.AsError(api.Failed("%s; %s", ending.Message, own.Message))
	}
	// The outcome must not be "refused", which promises that nothing changed, because the executor has run.
	return api.AsError(api.Failed("%s", ending.Message))
}
