package worker

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// unknownWorkflow runs in place of a workflow that the worker does not have. Without it, Temporal would retry a mistyped
// name for ever, and the operation would seem to be waiting for a worker.
func unknownWorkflow(ctx workflow.Context, _ converter.EncodedValues) (struct{}, error) {
	var known []string
	for _, operation := range activities.Catalog() {
		known = append(known, operation.Workflow)
	}
	slices.Sort(known)
	message := fmt.Sprintf("the worker has no workflow %.80q, so nothing was done; its operations are %s",
		workflow.GetInfo(ctx).WorkflowType.Name, strings.Join(known, ", "))
	return struct{}{}, temporal.NewNonRetryableApplicationError(message, string(api.CauseBadInput), nil)
}
