package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
)

// Status returns an operation's current step and progress, or its result if it has ended. It still works after Temporal
// has deleted the workflow's history. The returned error means that the status could not be read; call Status.Err for
// the error of the operation itself.
func (c *Client) Status(ctx context.Context, id string) (api.RawResult, error) {
	if err := api.ValidateID(id); err != nil {
		return api.RawResult{}, err
	}
	described, err := c.temporal.DescribeWorkflow(ctx, id, "")
	switch {
	case notFound(err):
		return c.fromLedger(ctx, id)
	case err != nil:
		return api.RawResult{}, fmt.Errorf("reading operation %s: %w", id, err)
	case described.RawResponse.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return c.result(ctx, id)
	}
	status, err := c.live(ctx, id, described.RawResponse)
	return api.RawResult{Status: status}, err
}

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// live returns the status of a running operation. It combines the workflow's answer to the status query with the newer
// progress in the heartbeats of its pending activity.
func (c *Client) live(ctx context.Context, id string, described *workflowservice.DescribeWorkflowExecutionResponse) (api.Status, error) {
	info := described.GetWorkflowExecutionInfo()
	status := api.Status{ID: id, Operation: info.GetType().GetName(), StartedAt: info.GetStartTime().AsTime()}
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answer, err := c.temporal.QueryWorkflow(asking, id, "", api.QueryStatus)
	if _, refused := errors.AsType[*serviceerror.QueryFailed](err); refused {
		return status, api.BadInput("workflow %s does not answer as a Drydock operation: %v", id, err)
	}
	if err != nil {
		status.Waiting = "no worker is responding; the operation will continue when one does"
		return status, ctx.Err()
	}
	if err := answer.Get(&status); err != nil {
		return status, fmt.Errorf("reading the status of operation %s: %w", id, err)
	}
	for _, pending := range described.GetPendingActivities() {
		var beat api.Activity
		if c.options.DataConverter.FromPayloads(pending.GetHeartbeatDetails(), &beat) == nil && beat != (api.Activity{}) {
			status.Activity = beat
		}
		retrying := pending.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED || pending.GetAttempt() > 2
		failure := pending.GetLastFailure()
		if failure != nil && retrying && status.Waiting == "" && status.Attention == nil {
			status.Waiting = "retrying after this error: " + failure.GetMessage()
		}
		// The workflow does not change its question until a person answers it. If the activity has found a different
		// objection since then, show that next to the question.
		if status.Attention != nil && failure.GetApplicationFailureInfo().GetType() == string(api.CauseNeedsAttention) &&
			failure.GetMessage() != status.Attention.Reason {
			status.Waiting = failure.GetMessage()
		}
	}
	return status, nil
}

// result waits for the workflow to close, and returns the operation's result whether the workflow succeeded, failed or
// was canceled.
func (c *Client) result(ctx context.Context, id string) (result api.RawResult, err error) {
	err = c.temporal.GetWorkflow(ctx, id, "").Get(ctx, &result)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && api.Cause(failure.Type()).Known() {
		if failure.Details(&result) == nil {
			return result, nil
		}
		return result, &api.Error{Cause: api.Cause(failure.Type()), Message: failure.Message()}
	}
	if canceled, ok := errors.AsType[*temporal.CanceledError](err); ok && canceled.Details(&result) == nil {
		return result, nil
	}
	_, closed := errors.AsType[*temporal.WorkflowExecutionError](err)
	if closed || notFound(err) {
		return c.fromLedger(ctx, id)
	}
	return result, err
}

func (c *Client) fromLedger(ctx context.Context, id string) (api.RawResult, error) {
	result, err := Call[api.RawResult](ctx, c, api.WorkflowGetOperation, id)
	if err == nil && result.Outcome == "" {
		result.Waiting = `its workflow was terminated or lost; a worker will end the operation within a minute, ` +
			`or run "drydock recover" to end it now`
	}
	return result, err
}

// Wait follows an operation until it ends or needs attention. If progress is not nil, Wait calls it after each poll.
// Wait keeps going while the workers or Temporal restart. The returned error means that waiting failed; call Status.Err
// for the error of the operation itself.
func (c *Client) Wait(ctx context.Context, id string, progress func(api.Status)) (api.RawResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = c.temporal.GetWorkflow(ctx, id, "").Get(ctx, nil) // this only wakes the loop below, which reads the result
	}()
	began, wake := time.Now(), closed
	last := api.Status{ID: id}
	read := c.thriftyStatus(id)
	for {
		result, err := read(ctx)
		switch {
		case ctx.Err() != nil:
			return api.RawResult{Status: last}, ctx.Err()
		case api.CauseOf(err) != "":
			return result, err
		case err != nil:
			last.Waiting = err.Error()
		case result.Attention != nil:
			return result, nil
		case result.Outcome != "" && result.Report != nil:
			return result, nil
		case result.Outcome == "":
			last = result.Status
		}
		if progress != nil {
			progress(last)
		}
		pause := min(250*time.Millisecond+time.Since(began)/30, 2*time.Second)
		select {
		case <-wake:
			wake = nil
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// thriftyStatus returns a function that is like Status, but repeats its last answer while an operation awaits approval and
// its history has not grown. Temporal Cloud bills each query, but not the call that reads the history's length.
func (c *Client) thriftyStatus(id string) func(context.Context) (api.RawResult, error) {
	var last api.RawResult
	var events int64
	return func(ctx context.Context) (_ api.RawResult, err error) {
		known := events
		events = 0
		if last.Step == api.StepApproval {
			if described, err := c.temporal.DescribeWorkflow(ctx, id, ""); err == nil {
				events = described.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength()
			}
		}
		if events == 0 || events != known {
			last, err = c.Status(ctx, id)
		}
		if err != nil {
			events = 0
		}
		return last, err
	}
}

// Run starts an operation under a new ID and waits for it. Unlike Wait, it also returns an error if the operation does
// not succeed.
func Run[Report any](ctx context.Context, c *Client, request api.Request) (api.Result[Report], error) {
	id, err := c.Start(ctx, "", request)
	if err != nil {
		return api.Result[Report]{}, err
	}
	raw, err := c.Wait(ctx, id, nil)
	result, decodeErr := api.As[Report](raw)
	return result, errors.Join(err, decodeErr, raw.Err())
}
