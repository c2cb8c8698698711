package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/drydock-ops/drydock/activities/member"
	"github.com/drydock-ops/drydock/api"
)

var memberWorkflows = []any{MemberRetire}

// memberActivities is a nil pointer whose methods name activities for Temporal. They are never called through it.
var memberActivities *member.Activities

// MemberRetire retires a database member without losing its data or the quorum. It takes an api.MemberRetireRequest.
func MemberRetire(ctx workflow.Context, request json.RawMessage) (api.RawResult, error) {
	return operate(ctx, request, (*operation).retireMember)
}

func (op *operation) retireMember(ctx workflow.Context) error {
	op.enter(ctx, api.StepMemberJudge)
	var action api.MemberAction
	err := execute(ctx, "Decide what to do with the member", memberActivities.MemberJudge, op.status.ID).Get(ctx, &action)
	if err != nil || action == "" {
		return err
	}
	var moved member.Moved
	if action.Empties() {
		if moved, err = op.moveMember(ctx); err != nil {
			return err
		}
	}
	op.enter(ctx, api.StepMemberRelease)
	var emptied bool
	err = execute(ctx, "Release the pod, and delete its PVC if the member is empty", memberActivities.MemberRelease, op.status.ID).
		Get(ctx, &emptied)
	if err != nil || !emptied {
		return err
	}
	op.enter(ctx, api.StepMemberForget)
	err = op.do(ctx, "Wait for the member to stop, and remove it from the database's list", memberActivities.MemberForget)
	if err != nil || !moved.Replace {
		return err
	}
	op.enter(ctx, api.StepMemberReplace)
	return op.do(ctx, "Join the replacement pod to the database", memberActivities.MemberReplace)
}

// moveMember follows the move with a series of short activities, because only an activity's result can update the
// progress that the status query shows.
func (op *operation) moveMember(ctx workflow.Context) (member.Moved, error) {
	op.enter(ctx, api.StepMemberMove)
	for began := workflow.Now(ctx); ; {
		input := member.MoveInput{ID: op.status.ID, Slice: slice(workflow.Now(ctx).Sub(began))}
		var seen member.Moved
		summary := op.withProgress("Empty the member, and prove that it is empty")
		if err := execute(ctx, summary, memberActivities.MemberMove, input).Get(ctx, &seen); err != nil {
			return seen, err
		}
		if seen.Over {
			op.see(ctx, api.Activity{})
			return seen, nil
		}
		op.see(ctx, seen.Activity)
	}
}
