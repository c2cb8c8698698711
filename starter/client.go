// Package starter starts, follows and cancels Drydock's operations from any Go program. It needs a
// connection to Temporal, and neither a cluster nor the ledger.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
)

// Options are all optional.
type Options struct {
	// TaskQueue is where the workers listen. The default is api.DefaultTaskQueue.
	TaskQueue string
	// Requester is recorded with each operation, and named in its completion event.
	Requester string
	// DataConverter is the Temporal client's, if it has its own.
	DataConverter converter.DataConverter
}

// Client is safe for concurrent use.
type Client struct {
	temporal client.Client
	options  Options
}

// New wraps a Temporal client, which stays the caller's to close.
func New(temporal client.Client, options Options) *Client {
	options.TaskQueue = cmp.Or(options.TaskQueue, api.DefaultTaskQueue)
	if options.DataConverter == nil {
		options.DataConverter = converter.GetDefaultDataConverter()
	}
	return &Client{temporal: temporal, options: options}
}

// ErrNoWorker means that nothing would pick an operation up, so none was started.
var ErrNoWorker = errors.New("no worker is listening")

// workerPatience is how long a worker that Temporal knows of may take to pick a workflow up.
const workerPatience = 8 * time.Second

// Workers returns the identities of the workers that have polled lately, or ErrNoWorker.
func (c *Client) Workers(ctx context.Context) ([]string, error) {
	// A server that has just started learns of its workers only as they poll again.
	for deadline := time.Now().Add(2 * time.Second); ; {
		queue, err := c.temporal.DescribeTaskQueue(ctx, c.options.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
		if err != nil {
			return nil, fmt.Errorf("asking Temporal for workers: %w", err)
		}
		var identities []string
		for _, poller := range queue.GetPollers() {
			identities = append(identities, poller.GetIdentity())
		}
		if identities != nil {
			return identities, nil
		}
		if time.Now().After(deadline) {
			return nil, c.noWorker()
		}
		sleep(ctx, 250*time.Millisecond)
	}
}

func (c *Client) noWorker() error {
	return fmt.Errorf(`%w on task queue %q; start one with "drydock worker --config FILE", or name the queue that yours uses`,
		ErrNoWorker, c.options.TaskQueue)
}

// launch starts a workflow and returns once a worker has it. Temporal lists a dead worker for minutes,
// and a workflow left waiting would begin its work whenever one came back, so it is withdrawn.
func (c *Client) launch(ctx context.Context, options client.StartWorkflowOptions, workflow string, input ...any) (client.WorkflowRun, error) {
	if _, err := c.Workers(ctx); err != nil {
		return nil, err
	}
	options.TaskQueue = c.options.TaskQueue
	run, err := c.temporal.ExecuteWorkflow(ctx, options, workflow, input...)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", workflow, err)
	}
	const eventsBeforePickUp = 2
	for deadline, pause := time.Now().Add(workerPatience), 10*time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, time.Second) {
		described, err := c.temporal.DescribeWorkflow(ctx, run.GetID(), run.GetRunID())
		if err != nil || described.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength() > eventsBeforePickUp {
			return run, nil //nolint:nilerr // it has started, and whoever follows it will see the error
		}
		sleep(ctx, pause)
	}
	return nil, errors.Join(c.noWorker(), c.temporal.TerminateWorkflow(ctx, run.GetID(), run.GetRunID(), withdrawn))
}

const withdrawn = "no worker picked it up"

// Call runs one of Drydock's short workflows, those that are not operations, and returns its output.
func Call[Output any](ctx context.Context, c *Client, workflow string, input ...any) (output Output, err error) {
	options := client.StartWorkflowOptions{ID: "drydock/" + workflow + "/" + random(10), WorkflowExecutionTimeout: 15 * time.Minute}
	run, err := c.launch(ctx, options, workflow, input...)
	if err != nil {
		return output, err
	}
	err = run.Get(ctx, &output)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && api.Cause(failure.Type()).Known() {
		return output, &api.Error{Cause: api.Cause(failure.Type()), Message: failure.Message()}
	}
	return output, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
