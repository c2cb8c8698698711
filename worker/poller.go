package worker

import (
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
)

// poller takes workflow tasks and activities from Temporal. It can be stopped and started again.
type poller struct {
	temporal  client.Client
	taskQueue string
	options   Options
	shared    *activities.Activities
	parts     []parts
	// failed receives an error that must end the process.
	failed chan error
	// worker is nil while the poller is stopped.
	worker sdk.Worker
}

func (p *poller) start() error {
	worker := sdk.New(p.temporal, p.taskQueue, sdk.Options{
		Interceptors:                 append(slices.Clone(p.options.Interceptors), &activities.Interceptor{Log: p.options.Log}),
		MaxHeartbeatThrottleInterval: 2 * time.Second,
		// When a worker dies, a query for one of its workflows waits this long before another worker is asked.
		StickyScheduleToStartTimeout: 2 * time.Second,
		// With eager dispatch, a worker takes every activity of the workflows that it has cached. One that is cut off
		// from the ledger, but not from Temporal, would then keep its operations from the healthy workers.
		DisableEagerActivities: true,
		// The default of one second would mistake a container that is short of CPU for a workflow that has hung.
		DeadlockDetectionTimeout: 10 * time.Second,
		WorkerStopTimeout:        2 * time.Second,
		OnFatalError:             func(err error) { p.failed <- err },
	})
	RegisterWorkflows(worker)
	worker.RegisterDynamicWorkflow(unknownWorkflow, workflow.DynamicRegisterOptions{})
	worker.RegisterActivity(p.shared)
	for _, kind := range p.parts {
		if kind.Activities != nil {
			worker.RegisterActivity(kind.Activities)
		}
	}
	err := worker.Start()
	if err == nil {
		p.worker = worker
	}
	return err
}

func (p *poller) stop() {
	if p.worker != nil {
		p.worker.Stop()
		p.worker = nil
	}
}

// standBy stops or resumes polling. A worker that is cut off from the API server must leave the work to the others:
// each step that it took would hang until a time-out, and keep admission closed for that long.
func (p *poller) standBy(cutOff bool) {
	log := p.options.Log
	switch {
	case cutOff && p.worker != nil:
		log.Warn().Msg("the API server does not answer this worker, so it leaves its operations to the other workers")
		p.stop()
	case !cutOff && p.worker == nil:
		log.Err(p.start()).Msg("resuming work")
	}
}
