// Command child is a worker whose own workflow, Housekeeping, runs a collection as a child workflow.
package main

import (
	"errors"
	"log"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/api"
)

// Housekeeping collects a registry's garbage, and returns the number of manifests that were removed.
func Housekeeping(ctx workflow.Context, target string) (int64, error) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		TaskQueue: api.DefaultTaskQueue,
		// Drydock runs each operation ID only once, so every run of this workflow needs a new one.
		WorkflowID: "housekeeping-" + workflow.GetInfo(ctx).WorkflowExecution.RunID,
		// The default policy terminates the child, which then could not resume the writers that it paused.
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
	})
	var result api.Result[api.RegistryGCReport]
	err := workflow.ExecuteChildWorkflow(ctx, api.WorkflowRegistryGC, api.RegistryGCRequest{Target: target}).Get(ctx, &result)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && api.Cause(failure.Type()) == api.CauseRefused {
		workflow.GetLogger(ctx).Warn("nothing was changed", "reason", failure.Message())
		return 0, nil
	}
	return result.Report.Removed.Manifests, err
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, "housekeeping", worker.Options{})
	w.RegisterWorkflow(Housekeeping)
	return w.Run(worker.InterruptCh())
}
