package member

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// Activities holds the activities of the MemberRetire workflow.
type Activities struct{ Env activities.Env }

// MemberJudge decides what to do with the member, and records that verdict in the report. It returns the action to
// carry out, or "" in a dry run.
func (s *Activities) MemberJudge(ctx context.Context, id string) (api.MemberAction, error) {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return "", err
	}
	a, err := r.observe(ctx)
	if err != nil {
		return "", err
	}
	if a.Begun {
		// An earlier attempt, or the run before a workflow reset, has already decided. MemberMove checks everything
		// again.
		return a.conditions.Standing.Role.Emptying(), nil
	}
	if a.Loss() != "" {
		if a, err = r.assess(ctx); err != nil {
			return "", err
		}
	}
	v := a.verdict()
	begins := v.Action.Empties() && !r.Request.DryRun
	if begins && len(r.op.Plan.Locks) == 0 {
		return "", r.overtaken(a)
	}
	if err := r.checkActive(ctx); err != nil {
		return "", err
	}
	err = r.record(ctx, func(report *api.MemberReport, conditions *Conditions) {
		report.Action, report.Reason = v.Action, v.Reason
		if a.Standing != nil {
			report.Member, report.Role = a.Standing.ID, a.Standing.Role
		}
		if v.Action.Empties() {
			report.Next, report.Replace = a.Standing.Next, r.Replace
		}
		if begins && conditions.Operation != id {
			a.Standing.Seat = a.Standing.Seat.After(conditions.Standing.Seat)
			*conditions = Conditions{Standing: *a.Standing, Operation: id}
		}
	})
	switch {
	case err != nil:
		return "", err
	case v.Action == api.MemberRefuse:
		return "", api.Refused("%s cannot be retired: %s", r, v.Reason)
	case r.Request.DryRun:
		return "", nil
	}
	return v.Action, nil
}

// overtaken ends an operation that was planned as a plain release, when the member's data turns out to be at risk. Such
// an operation has not locked the target, so it must not move data.
func (r *retirement) overtaken(a *assessment) error {
	return api.Refused("%s was going to be released without moving its data, but now %s; the guard will start a new operation for it",
		r, a.Loss())
}
