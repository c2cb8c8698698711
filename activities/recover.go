package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// recoveryPatience limits each wait in a run of RecoverAbandoned. The next run, a minute later, continues the work.
const recoveryPatience = 45 * time.Second

// RecoverAbandoned ends the operations that have lost their workflow. It removes the objects left in the cluster by
// operations that are finished in the ledger or missing from it. Then it delivers overdue events, and prunes the ledger.
func (a *Activities) RecoverAbandoned(ctx context.Context) (api.Recovery, error) {
	found := api.Recovery{Operations: []api.Status{}, Warnings: []api.Warning{}}
	warn := func(path string, err error) {
		if err != nil {
			found.Warnings = append(found.Warnings, api.Warning{Path: path, Message: err.Error()})
		}
	}
	adopted, err := a.adoptAbandoned(ctx)
	if err != nil {
		return found, err
	}
	if found.Operations, err = a.awaitEnds(ctx, adopted); err != nil {
		return found, err
	}
	var unswept []string
	for _, target := range a.Targets {
		ended, err := a.sweep(ctx, target.Name, target.Namespace)
		found.Operations = append(found.Operations, ended...)
		warn(target.Name, err)
		if err != nil {
			unswept = append(unswept, target.Name)
		}
	}
	warn("events", a.deliverOverdue(ctx))
	warn("ledger", a.Ledger.CheckRoom(ctx))
	warn("ledger", a.dropOldLists(ctx))
	warn("ledger", a.prune(ctx, unswept))
	return found, nil
}

func (a *Activities) adoptAbandoned(ctx context.Context) (ids []string, err error) {
	running, err := a.Ledger.Running(ctx)
	for _, status := range running {
		if adopted, err := a.adopt(ctx, status.ID); err != nil {
			return nil, err
		} else if adopted {
			ids = append(ids, status.ID)
		}
	}
	return ids, err
}

// adopt starts EndAbandoned under the operation's own ID. Temporal allows only one running workflow for an ID, so two
// workers cannot both adopt the operation, and signals and queries still reach it under that ID.
func (a *Activities) adopt(ctx context.Context, id string) (bool, error) {
	if workflow, err := a.runningWorkflow(ctx, id); workflow != "" || err != nil {
		return workflow == api.WorkflowEndAbandoned, err
	}
	// The ledger is read after Temporal was asked, because a workflow that ended normally has marked its operation as
	// finished by then.
	if op, err := a.Ledger.Get(ctx, id); err != nil || op.Phase == ledger.Finished {
		return false, err
	}
	_, err := a.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: a.TaskQueue, StaticSummary: "End an operation that lost its workflow",
		WorkflowIDReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, api.WorkflowEndAbandoned)
	return err == nil, err
}

// runningWorkflow returns the type of the workflow that runs under an ID, or "".
func (a *Activities) runningWorkflow(ctx context.Context, id string) (string, error) {
	described, err := a.Temporal.DescribeWorkflow(ctx, id, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return "", nil
	}
	if err != nil || slices.Contains(closed, described.Status) {
		return "", err
	}
	return described.WorkflowType.Name, nil
}

// closed lists the statuses of a workflow that has ended. Any status that a later Temporal adds, such as paused,
// therefore counts as running.
var closed = []enumspb.WorkflowExecutionStatus{
	enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED,
	enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED, enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED,
	enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT,
}

func (a *Activities) awaitEnds(ctx context.Context, ids []string) ([]api.Status, error) {
	statuses := make([]api.Status, len(ids))
	deadline := time.Now().Add(recoveryPatience)
	for i, id := range ids {
		for {
			op, err := a.Ledger.Get(ctx, id)
			if err != nil {
				return nil, err
			}
			statuses[i] = op.Result().Status
			if op.Phase == ledger.Finished || op.Attention != nil || time.Now().After(deadline) {
				break
			}
			kube.Sleep(ctx, 200*time.Millisecond)
		}
	}
	return statuses, nil
}

func (a *Activities) deliverOverdue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryPatience)
	defer cancel()
	var first error
	for record, err := range a.Ledger.Outbox().All(ctx) {
		if err == nil {
			err = a.deliver(ctx, record.Name, record.Value)
		}
		if first == nil {
			first = err
		}
	}
	return first
}
