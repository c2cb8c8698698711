package member

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// staffing counts the members that the database should have.
func (s site) staffing(ctx context.Context) (member.Staffing, error) {
	all, err := s.list(ctx, s.Selector)
	if err != nil {
		return member.Staffing{}, err
	}
	return kubemember.Staffing(ctx, s.cluster, all)
}

// vacancy says that the database is short of a member and what to do about it, or returns "".
func (s site) vacancy(standing member.Standing, wanted member.Staffing) string {
	vacancy := cmp.Or(standing.Vacancy, standing.Size.Vacancy(wanted))
	if vacancy == "" {
		return ""
	}
	return vacancy + "; unless a retirement is still joining the replacement, " + databases[s.Backend].joinByHand
}

// checkStrength returns an error if the database cannot be asked, or if a replacement is missing.
func (s site) checkStrength(ctx context.Context, running []corev1.Pod) error {
	wanted, err := s.staffing(ctx)
	if err != nil {
		return err
	}
	// A replacement that has not joined knows only itself, so several members are asked, and the one that knows most counts.
	const asked = 3
	var unanswered error
	standings := member.Answers(ctx, running[:min(len(running), asked)], func(ctx context.Context, pod corev1.Pod) (member.Standing, error) {
		standing, err := s.standing(ctx, &pod)
		if pod.Name == running[0].Name {
			unanswered = err
		}
		return standing, err
	})
	if len(standings) == 0 {
		return unanswered
	}
	fullest := slices.MaxFunc(standings, func(a, b member.Standing) int { return a.Size.Members - b.Size.Members })
	vacancy := s.vacancy(fullest, wanted)
	if vacancy != "" {
		return api.Refused("a replacement is missing: %s", vacancy)
	}
	return unanswered
}
