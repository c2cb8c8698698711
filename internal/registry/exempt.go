package registry

import (
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// needsApproval says why the plan is not small and reversible enough for Options.Above, or returns "".
func (p *plan) needsApproval() string {
	amount := p.amount()
	images := where(p.garbage, isTag)
	for _, image := range p.removedUntagged() {
		amount.Tags++
		images = append(images, image.root)
	}
	for _, n := range where(images, (*graph.Node).Garbage) {
		if !p.aside.saved[n] {
			return "it removes " + describe(n) + " without an undo window"
		}
	}
	if len(p.aside.gaveWay) > 0 {
		return "it ends earlier undo windows, because the volume needs the room"
	}
	return p.opts.Above.Passed(amount)
}

// checkExemption refuses a run that nobody has approved, if the store or its volume has changed so that somebody would have to.
func (p *plan) checkExemption() error {
	if p.opts.Above == nil {
		return nil
	}
	if why := p.needsApproval(); why != "" {
		return errNoLongerExempt(why)
	}
	return nil
}

func errNoLongerExempt(why string) error {
	return api.Refused("nothing was changed: this run's plan was exempt from approval, but now %s; start it again for a new plan", why)
}

// forecast is what a dry run says about the real run's need for approval, or for an override.
type forecast struct {
	exempt        bool
	needsApproval string
	passedLimits  []api.Lift
}

// foretell must come before assumeExecuted, after which the plan has no garbage left to count.
func (p *plan) foretell() {
	p.forecast.passedLimits = policy.LiftsOf(p.opts.Watched.Check(p.amount()))
	if p.opts.Above != nil {
		p.forecast.needsApproval = p.needsApproval()
		p.forecast.exempt = p.forecast.needsApproval == ""
	}
}
