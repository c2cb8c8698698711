package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// OperationID returns the ID of the guard's operation on a pod. The attempts are counted from 1.
func OperationID(pod types.UID, attempt int) string {
	if attempt == 1 {
		return "member-" + string(pod)
	}
	return fmt.Sprintf("member-%s-%d", pod, attempt)
}

// retire starts a retirement of the pod, unless one is running or it is too early for another. Every worker derives the
// same workflow ID from the ledger, so Temporal runs only one. The guard repeats failed operations, and not a workflow,
// because it must also replace a workflow that was terminated.
func (g *guard) retire(ctx context.Context, pod *corev1.Pod, trigger api.MemberTrigger) error {
	conditions, err := readConditions(ctx, g.env.Ledger, pod.UID)
	if err != nil {
		return err
	}
	if conditions.Operation != "" {
		// An unfinished operation will release the pod, even if a person started it and not the guard.
		op, err := g.env.Ledger.Get(ctx, conditions.Operation)
		if err == nil && op.Phase != ledger.Finished {
			return nil
		}
	}
	last, count, err := g.attempts(ctx, pod.UID)
	if err != nil {
		return err
	}
	if last != nil {
		due, err := g.due(ctx, pod, trigger, last, count)
		if err != nil || !due {
			return err
		}
	}
	_, err = g.env.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: OperationID(pod.UID, count+1), TaskQueue: g.env.TaskQueue,
		StaticSummary: "The guard's retirement of " + pod.Name, Memo: map[string]any{api.MemoRequester: "guard"},
		// If a run failed before it was recorded in the ledger, its ID is derived again and must be reusable.
		WorkflowIDReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
		WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, api.WorkflowMemberRetire, api.MemberRetireRequest{Target: g.target, Pod: pod.Name, UID: string(pod.UID), Guard: trigger})
	return err
}

// attempts returns the guard's latest operation on a pod, and how many it has started.
func (g *guard) attempts(ctx context.Context, pod types.UID) (last *ledger.Operation, count int, err error) {
	for {
		op, err := g.env.Ledger.Get(ctx, OperationID(pod, count+1))
		if errors.Is(err, ledger.ErrNotFound) {
			return last, count, nil
		}
		if err != nil {
			return nil, 0, err
		}
		last, count = op, count+1
	}
}

// due reports whether it is time for another operation on a pod that still has the finalizer.
func (g *guard) due(ctx context.Context, pod *corev1.Pod, trigger api.MemberTrigger, last *ledger.Operation, count int) (bool, error) {
	if last.Status == nil {
		return false, nil
	}
	earlier, err := activities.RequestOf[api.MemberRetireRequest](&activities.Operation{Operation: last})
	if err != nil {
		return false, err
	}
	report, err := api.As[api.MemberReport](last.Result())
	if err != nil {
		return false, err
	}
	if last.Outcome == api.OutcomeCanceled && earlier.Guard == trigger && !report.Report.CleanedOut &&
		!kubemember.Ended(pod, g.config.Container) {
		// After a person has canceled, the guard waits until the trigger changes or the member stops. The member keeps
		// serving meanwhile.
		stands, err := g.canceledByPerson(ctx, last.ID)
		if err != nil || stands {
			return false, err
		}
	}
	return time.Since(last.Status.FinishedAt) >= pause(count, trigger), nil
}

// canceledByPerson tells a person's cancellation from that of recovery, which cancels an operation whose workflow is
// gone by running another workflow under its ID.
func (g *guard) canceledByPerson(ctx context.Context, id string) (bool, error) {
	described, err := g.env.Temporal.DescribeWorkflow(ctx, id, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return err == nil && described.RawResponse.GetWorkflowExecutionInfo().GetType().GetName() == api.WorkflowMemberRetire, err
}

// pause returns how long to wait before the next attempt. It grows with each attempt, but stays short for a deleted
// pod, whose grace period is running out.
func pause(attempts int, trigger api.MemberTrigger) time.Duration {
	longest := time.Hour
	if trigger == api.MemberPodDeleted {
		longest = 30 * time.Second
	}
	return min(time.Second<<min(2*(attempts-1), 12), longest)
}
