package members

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// Steps are the activities of a retirement.
type Steps struct{ Env activities.Env }

// MemberJudge reaches the verdict and records it. It returns the action to carry out, which a dry run has none of.
func (s *Steps) MemberJudge(ctx context.Context, id string) (api.MemberAction, error) {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return "", err
	}
	a, err := r.observe(ctx)
	if err != nil {
		return "", err
	}
	if a.Begun {
		// An earlier attempt, or the run before a reset, has decided. Moving looks at everything again.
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
			report.Next = a.Standing.Next
		}
		if begins && conditions.Operation != id {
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

// overtaken ends an operation that was to release a member, and so has not taken the target.
func (r *retirement) overtaken(a *assessment) error {
	return api.Refused("%s was to be released, but now %s; the guard starts over", r, a.Loss())
}
