// Package starter starts, follows and cancels Drydock's operations. It is meant for use by other Go programs. It needs
// only a connection to Temporal, and no access to the cluster or to the ledger.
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

// Options configure a Client. Every field is optional.
type Options struct {
	// TaskQueue is the Temporal task queue that the workers poll. The default is api.DefaultTaskQueue.
	TaskQueue string
	// Requester says who starts the operations. It is stored with each one, and appears in its completion event.
	Requester string
	// DataConverter must be set to the Temporal client's data converter, if that client uses a custom one.
	DataConverter converter.DataConverter
}

// Client starts and controls operations through Temporal. It is safe for concurrent use.
type Client struct {
	temporal client.Client
	options  Options
}

// New returns a Client that uses the given Temporal client. The caller remains responsible for closing that.
func New(temporal client.Client, options Options) *Client {
	options.TaskQueue = cmp.Or(options.TaskQueue, api.DefaultTaskQueue)
	if options.DataConverter == nil {
		options.DataConverter = converter.GetDefaultDataConverter()
	}
	return &Client{temporal: temporal, options: options}
}

// ErrNoWorker means that no worker is polling the task queue, so the operation was not started.
var ErrNoWorker = errors.New("no worker is listening")

// workerPatience is how long launch waits for a worker to pick up a new workflow.
const workerPatience = 8 * time.Second

// Workers returns the identities of the workers that have recently polled the task queue. If there are none, the error
// wraps ErrNoWorker.
func (c *Client) Workers(ctx context.Context) ([]string, error) {
	// A Temporal server that has just restarted knows no workers until they poll again, so retry for two seconds.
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
	return fmt.Errorf(`%w on task queue %q; start one with "drydock worker --config FILE", or pass your worker's queue with --task-queue`,
		ErrNoWorker, c.options.TaskQueue)
}

// launch starts a workflow, and returns once a worker has picked it up. If none does, launch terminates the workflow.
// Temporal keeps listing a dead worker for minutes, and a workflow that was left waiting would start its work
// unexpectedly, whenever a worker came back.
func (c *Client) launch(
	ctx context.Context, options client.StartWorkflowOptions, workflow string, input ...any,
) (client.WorkflowRun, error) {
	if _, err := c.Workers(ctx); err != nil {
		return nil, err
	}
	options.TaskQueue = c.options.TaskQueue
	run, err := c.temporal.ExecuteWorkflow(ctx, options, workflow, input...)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", workflow, err)
	}
	const eventsBeforePickUp = 2
	for deadline, pause := time.Now().Add(workerPatience), 10*time.Millisecond; time.Now().Before(deadline); pause = min(2*pause,
		time.Second) {
		described, err := c.temporal.DescribeWorkflow(ctx, run.GetID(), run.GetRunID())
		if err != nil || described.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength() > eventsBeforePickUp {
			return run, nil //nolint:nilerr // the workflow has started; a lasting error will show when the caller follows it
		}
		sleep(ctx, pause)
	}
	return nil, errors.Join(c.noWorker(), c.temporal.TerminateWorkflow(ctx, run.GetID(), run.GetRunID(), withdrawn))
}

const withdrawn = "no worker picked it up"

// Call runs one of Drydock's short workflows that are not operations, such as api.WorkflowListTargets, and returns its
// output.
func Call[Output any](ctx context.Context, c *Client, workflow string, input ...any) (output Output, err error) {
	options := client.StartWorkflowOptions{ID: "drydock/" + workflow + "/" + random(10), WorkflowExecutionTimeout: 15 * time.Minute}
	run, err := c.launch(ctx, options, workflow, input...)
	if err != nil {
		return output, err
	}
	err = run.Get(ctx, &output)
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok && api.Cause(failure.Type()).Known() {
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
