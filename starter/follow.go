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

// Status returns where an operation stands, with live progress, or its result if it has ended. It still
// answers after Temporal has dropped the history. The error is about asking; the operation's own is
// Status.Err.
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

// live joins the workflow's view with what its pending activity has reported since.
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
		status.Waiting = "no worker answers for it; it goes on when one does"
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
		if failure := pending.GetLastFailure(); failure != nil && retrying && status.Waiting == "" && status.Attention == nil {
			status.Waiting = "trying again after: " + failure.GetMessage()
		}
		// A question stands until it is answered, so what the operation has found since is shown beside it.
		failure := pending.GetLastFailure()
		if status.Attention != nil && failure.GetApplicationFailureInfo().GetType() == string(api.CauseNeedsAttention) && failure.GetMessage() != status.Attention.Reason {
			status.Waiting = failure.GetMessage()
		}
	}
	return status, nil
}

// result waits for the workflow to close, and returns the result however it did.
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
	if _, closed := errors.AsType[*temporal.WorkflowExecutionError](err); closed || notFound(err) {
		return c.fromLedger(ctx, id)
	}
	return result, err
}

func (c *Client) fromLedger(ctx context.Context, id string) (api.RawResult, error) {
	result, err := Call[api.RawResult](ctx, c, api.WorkflowGetOperation, id)
	if err == nil && result.Outcome == "" {
		result.Waiting = `its workflow is gone; recovery ends it within a minute, or "drydock recover" at once`
	}
	return result, err
}

// Wait follows an operation until it ends or needs attention, and calls progress, if that is not nil,
// each time it has looked. It outlasts restarts of the workers and of Temporal. The error is about
// waiting; the operation's own is Status.Err.
func (c *Client) Wait(ctx context.Context, id string, progress func(api.Status)) (api.RawResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = c.temporal.GetWorkflow(ctx, id, "").Get(ctx, nil) // only the moment matters
	}()
	began, wake := time.Now(), closed
	last := api.Status{ID: id}
	for {
		result, err := c.Status(ctx, id)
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

// Run starts an operation under a new ID and waits for it. Its error includes the operation's own.
func Run[Report any](ctx context.Context, c *Client, request api.Request) (api.Result[Report], error) {
	id, err := c.Start(ctx, "", request)
	if err != nil {
		return api.Result[Report]{}, err
	}
	raw, err := c.Wait(ctx, id, nil)
	result, decodeErr := api.As[Report](raw)
	return result, errors.Join(err, decodeErr, raw.Err())
}
