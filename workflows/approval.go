package workflows

import (
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

// planFirst makes the operation's plan with a dry run, and waits until people have decided on it or it has expired. It
// holds no lock meanwhile. It reports whether there is anything to do; whether that is allowed is for Take to say.
func (op *operation) planFirst(ctx workflow.Context) (proceed bool, err error) {
	if op.dryRun.ID != "" {
		op.status.Waiting = "operation " + op.dryRun.ID
	}
	op.enter(ctx, api.StepPlan)
	if !op.dryRun.Made || workflow.GetVersion(ctx, "requesters-dry-run", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		child := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: op.dryRun.ID, StaticSummary: "Make the plan",
			ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL, WaitForCancellation: true,
		})
		// The next activity reads the dry run's result from the ledger.
		_ = workflow.ExecuteChildWorkflow(child, op.dryRun.Workflow, op.dryRun.Request).Get(ctx, nil)
	}
	op.see(ctx, api.Activity{})
	var proposal api.Proposal
	err = execute(ctx, "Bind the operation to its plan", shared.Propose, op.status.ID).Get(ctx, &proposal)
	if err != nil || !proposal.Waits() {
		return proposal.Summary != "", err
	}

	op.status.Proposal, op.status.Waiting = &proposal, proposal.Lacks()
	op.enter(ctx, api.StepApproval)
	op.notify(ctx)
	return true, op.awaitApproval(ctx)
}

// approvalHeartbeat makes a wait for approval send 960 heartbeats a day, one in each half of this time-out.
const approvalHeartbeat = 3 * time.Minute

// awaitApproval returns when people have decided, or the plan has expired. Its activity would learn of a cancellation
// only with its next heartbeat, and changes nothing, so the workflow abandons it instead of waiting for it.
func (op *operation) awaitApproval(ctx workflow.Context) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, policy.MaxExpiry+time.Hour)
	var recounts workflow.ReceiveChannel = workflow.NewChannel(ctx)
	if workflow.GetVersion(ctx, "rare-approval-heartbeats", workflow.DefaultVersion, 1) == 1 {
		ctx = workflow.WithWaitForCancellation(workflow.WithHeartbeatTimeout(ctx, approvalHeartbeat), false)
		recounts = workflow.GetSignalChannel(ctx, api.SignalRecount)
	}
	var err error
	for err == nil && op.status.Waiting != "" {
		// The activity begins with a count of its own, which answers the signals that have come so far.
		for recounts.ReceiveAsync(nil) {
		}
		watching, abandon := workflow.WithCancel(ctx)
		input := activities.VotesInput{ID: op.status.ID, Known: op.status.Waiting}
		workflow.NewSelector(ctx).
			AddFuture(execute(watching, needsPerson("approval", op.status.Waiting), shared.AwaitApproval, input), func(f workflow.Future) {
				var votes activities.Votes
				if err = f.Get(ctx, &votes); err == nil {
					op.status.Approvals, op.status.RejectedBy, op.status.Override = votes.Approvals, votes.RejectedBy, votes.Override
					op.see(ctx, api.Activity{Waiting: votes.Waiting})
				}
			}).
			AddReceive(recounts, func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, nil) }).
			Select(ctx)
		abandon()
	}
	return err
}
