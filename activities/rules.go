package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

// Review is what a kind says about a request that destroys data or stops a workload. Either Parent is set, or Stops, or
// the other fields are.
type Review struct {
	// Parent is the ID of the operation on whose behalf this one acts, and whose permission it inherits. The kind must
	// have checked that, or check it in its Plan.
	Parent string
	// Stops marks a request that stops a workload but destroys nothing. It needs a window, and no approval.
	Stops bool

	// DryRun is the request that shows what this one would do.
	DryRun api.Request
	// Made, if set, is the ID of a dry run that the requester has made, and that stands in for DryRun. The kind must have
	// checked that it shows the same.
	Made string
	// Read turns the dry run's result into the plan that people approve.
	Read func(dryRun *Operation) (Reviewed, error)
	// Always asks for the dry run even if the target needs no approval, because only it can tell whether a limit holds.
	Always bool
	// CheckLimits, if set, returns a policy.BreachError if the dry run's plan passes limits that only a dry run can tell. An
	// override can lift such a limit only if this names it.
	CheckLimits func(dryRun *Operation) error
	// Source is another target of the kind, whose data the operation copies. That target's approval is needed too.
	Source string
}

// Reviewed is what a dry run showed.
type Reviewed struct {
	// Request can destroy no more than that.
	Request api.Request
	// Summary says in one sentence what would be destroyed. It is empty if nothing would be.
	Summary string
	// Notes are what an approver must not miss. They are shown whole, after the dry run's warnings and before Details.
	Notes []string
	// Details has a line for each thing. Only the first MaxDetails are shown.
	Details []string
	// Exempt is set if the plan is within the target's approval.above. The kind must keep the real run within that too.
	Exempt bool
}

// OnReport makes a Review's CheckLimits from a function that needs only the dry run's report.
func OnReport[Report any](check func(Report) error) func(*Operation) error {
	return func(dryRun *Operation) error {
		report, err := ReportOf[Report](dryRun)
		if err != nil {
			return err
		}
		return check(report)
	}
}

func (r Review) checkLimits(dryRun *Operation) error {
	if r.CheckLimits == nil {
		return nil
	}
	return r.CheckLimits(dryRun)
}

// MaxDetails keeps a proposal small enough for a status, a webhook and a terminal.
const MaxDetails = 100

// DryRun is the child operation that makes an operation's plan.
type DryRun struct {
	ID       string          `json:"id"`
	Workflow string          `json:"workflow"`
	Request  json.RawMessage `json:"request"`
	// Made is set if there is nothing to start: the requester has run it already, or it has no ID because none is needed.
	Made bool `json:"made,omitempty"`
}

func (r Review) dryRun(parent string) (*DryRun, error) {
	request, err := json.Marshal(r.DryRun)
	return &DryRun{ID: cmp.Or(r.Made, ReviewID(parent)), Workflow: r.DryRun.Workflow(), Request: request, Made: r.Made != ""}, err
}

func (r Review) disrupts() bool { return r.DryRun != nil || r.Stops }

// approvalOf is the approval that one target requires.
type approvalOf struct {
	policy.Approval
	target string
}

// approvals returns the approvals that a request needs, and the fingerprint of the configuration behind its plan.
func (a *Activities) approvals(op *ledger.Operation, review Review) (needed []approvalOf, fingerprint string) {
	own := a.Rules.Of(op.Kind, op.Target)
	fingerprint = own.Fingerprint
	if own.Approval != nil {
		needed = append(needed, approvalOf{*own.Approval, op.Target})
	}
	if source := a.Rules.Of(op.Kind, review.Source); review.Source != "" && source.Approval != nil {
		needed, fingerprint = append(needed, approvalOf{*source.Approval, review.Source}), fingerprint+source.Fingerprint
	}
	return needed, fingerprint
}

// runsDryFirst reports whether an operation needs a dry run. One that asks for an override does so only for a limit's sake,
// because in an emergency the dry run may be what cannot run.
func (a *Activities) runsDryFirst(op *ledger.Operation, review Review, override string) bool {
	needed, _ := a.approvals(op, review)
	return review.DryRun != nil && (review.Always || len(needed) > 0 || override != "" && review.CheckLimits != nil)
}

// plansFirst reports whether an operation needs a proposal.
func (a *Activities) plansFirst(op *ledger.Operation, review Review, override string) bool {
	return a.runsDryFirst(op, review, override) || override != "" && review.disrupts()
}

func (a *Activities) review(ctx context.Context, op *ledger.Operation, request api.Request) (Review, error) {
	kind, err := a.kind(op.Kind)
	if err != nil {
		return Review{}, err
	}
	return kind.Operations().Review(ctx, op.ID, request)
}

// applyRules is called for an operation that has not taken its target yet. It ends a scheduled run that must be skipped,
// and otherwise returns the dry run that has to come first, if any.
func (a *Activities) applyRules(
	ctx context.Context, op *ledger.Operation, request api.Request, due time.Time, proposed bool,
) (*DryRun, error) {
	review, err := a.review(ctx, op, request)
	if err != nil {
		return nil, err
	}
	why := a.Rules.Of(op.Kind, op.Target).Skip(due, time.Now(), review.disrupts())
	if why != nil && !due.IsZero() && !proposed {
		return nil, a.Revoke(ctx, EndInput{ID: op.ID, Why: why})
	}
	if !due.IsZero() {
		err = dueTimes(a.Ledger, op.ID).Put(ctx, ledger.Record[time.Time]{Name: dueName, Value: due})
	}
	if err != nil {
		return nil, err
	}
	override, err := a.overrideReason(ctx, op.ID)
	switch {
	case err != nil || !a.plansFirst(op, review, override):
		return nil, err
	case !a.runsDryFirst(op, review, override):
		return &DryRun{Made: true}, nil
	case override != "":
		review.DryRun = api.WithOverride(review.DryRun, override)
	}
	return review.dryRun(op.ID)
}

const dueName = "due"

// dueTimes holds when a scheduled run was due, because an outage can also delay it after it has been opened.
func dueTimes(l *ledger.Ledger, id string) ledger.Collection[time.Time] {
	return ledger.Attached[time.Time](l, id)
}

// permission is what allows an operation to take its target.
type permission struct {
	rules     policy.Rules
	approvals []api.Decision
	until     time.Time
	// subject is the UID of the object for which the plan was made.
	subject types.UID
	exempt  bool
	// override has been granted, unless it is a dry run's.
	override *api.Override
}

func (p *permission) rehearsesOverride() bool { return p.override != nil && p.override.By == nil }

// excusing returns the context in which the operation's plan is checked against the limits.
func (p *permission) excusing(ctx context.Context) context.Context {
	switch {
	case p.override == nil:
		return ctx
	case p.rehearsesOverride():
		return policy.Noting(ctx, &p.override.Lifts)
	}
	return policy.Granting(ctx, p.override.Lifts)
}

func (p *permission) storeIn(plan *Snapshot) {
	plan.Rules, plan.Approvals, plan.StartBy = p.rules, p.approvals, p.until
	plan.Override, plan.Exempt, plan.Rules.Limits = p.override, p.exempt, p.rules.Limits.Without(p.override)
	if p.rehearsesOverride() {
		plan.Watched, plan.Rules.Limits.Caps = p.rules.Limits, policy.Caps{}
	}
}

// permit enforces the target's windows and its need for approval or an override. The workflow waits for those beforehand,
// but only this check counts, because anyone who can reach Temporal can make a workflow skip a step.
func (a *Activities) permit(ctx context.Context, op *Operation, request api.Request) (permission, error) {
	p := permission{rules: a.Rules.Of(op.Kind, op.Target)}
	review, err := a.review(ctx, op.Operation, request)
	if err != nil {
		return p, err
	}
	if review.Parent != "" {
		// If the parent does not exist, the kind's Plan says so.
		parent, err := Load(ctx, a.Ledger, review.Parent)
		if err == nil {
			p.rules, p.approvals = parent.Plan.Rules, parent.Plan.Approvals
		} else if !Final(err) {
			return p, err
		}
	}
	override, err := a.overrideReason(ctx, op.ID)
	if err != nil || !review.disrupts() {
		if override != "" && isDryRun(op.Operation) && review.Parent == "" {
			p.override = &api.Override{Reason: override}
		}
		return p, err
	}
	if a.plansFirst(op.Operation, review, override) {
		p, err = a.approved(ctx, op, review, p)
	}
	// People who approve a scheduled run accept that it starts late.
	if err == nil && len(p.approvals) == 0 {
		p, err = a.punctual(ctx, op, p)
	}
	if err != nil || liftsWindows(p.override) {
		return p, err
	}
	open, changes := p.rules.Windows.At(time.Now())
	if !open {
		return p, api.Refused("nothing was changed: %s; %s", p.rules.Windows.Closed(changes), policy.WayOut)
	}
	p.endBy(changes)
	return p, nil
}

// punctual skips a scheduled run that has become too late, and otherwise sets the time by which it must begin its work.
func (a *Activities) punctual(ctx context.Context, op *Operation, p permission) (permission, error) {
	due, err := dueTimes(a.Ledger, op.ID).Find(ctx, dueName)
	if due == nil || err != nil {
		return p, err
	}
	why := p.rules.Skip(*due, time.Now(), true)
	if why != nil {
		return p, why
	}
	p.endBy(due.Add(p.rules.MaxDelay(true).Std()))
	return p, nil
}

func (p *permission) endBy(t time.Time) {
	if !t.IsZero() && (p.until.IsZero() || t.Before(p.until)) {
		p.until = t
	}
}
