package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/members"
	"github.com/drydock-ops/drydock/api"
)

var memberWorkflows = []any{MemberRetire}

// memberSteps only names activities. It is never called.
var memberSteps *members.Steps

// MemberRetire lets a database member go without its data or the quorum. It takes an api.MemberRetireRequest.
func MemberRetire(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, "members", request, (*operation).retireMember)
}

func (op *operation) retireMember(ctx workflow.Context) error {
	op.enter(ctx, api.StepMemberJudge)
	var action api.MemberAction
	if err := execute(ctx, "Reach the verdict", memberSteps.MemberJudge, op.status.ID).Get(ctx, &action); err != nil || action == "" {
		return err
	}
	if action.Empties() {
		if err := op.moveMember(ctx); err != nil {
			return err
		}
	}
	op.enter(ctx, api.StepMemberRelease)
	var emptied bool
	if err := execute(ctx, "Let the member go, with its claim if it is empty", memberSteps.MemberRelease, op.status.ID).Get(ctx, &emptied); err != nil || !emptied {
		return err
	}
	op.enter(ctx, api.StepMemberForget)
	return op.do(ctx, "Wait for it to stop, and take it off the database's list", memberSteps.MemberForget)
}

// moveMember follows the move in slices, so that the status query learns of its progress.
func (op *operation) moveMember(ctx workflow.Context) error {
	op.enter(ctx, api.StepMemberMove)
	for began := workflow.Now(ctx); ; {
		input := members.MoveInput{ID: op.status.ID, Slice: slice(workflow.Now(ctx).Sub(began))}
		var seen members.Moved
		if err := execute(ctx, "Empty the member, and prove it", memberSteps.MemberMove, input).Get(ctx, &seen); err != nil {
			return err
		}
		if seen.Over {
			op.see(ctx, api.Activity{})
			return nil
		}
		op.see(ctx, seen.Activity)
	}
}
