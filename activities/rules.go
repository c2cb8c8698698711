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
}

// MaxDetails keeps a proposal small enough for a status, a webhook and a terminal.
const MaxDetails = 100

// DryRun is the child operation that makes an operation's plan.
type DryRun struct {
	ID       string          `json:"id"`
	Workflow string          `json:"workflow"`
	Request  json.RawMessage `json:"request"`
	// Made is set if the requester has run it already.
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

func (a *Activities) plansFirst(op *ledger.Operation, review Review) bool {
	needed, _ := a.approvals(op, review)
	return review.DryRun != nil && (review.Always || len(needed) > 0)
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
	if err != nil || !a.plansFirst(op, review) {
		return nil, err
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
}

// permit enforces the target's windows and its need for approval. The workflow waits for approval beforehand, but only
// this check counts, because anyone who can reach Temporal can make a workflow skip a step.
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
	if !review.disrupts() {
		return p, nil
	}
	open, changes := p.rules.Windows.At(time.Now())
	p.until = changes
	if a.plansFirst(op.Operation, review) {
		p, err = a.approved(ctx, op, review, p)
	}
	// People who approve a scheduled run accept that it starts late.
	if err == nil && len(p.approvals) == 0 {
		p, err = a.punctual(ctx, op, p)
	}
	if err == nil && !open {
		err = api.Refused("nothing was changed: %s", p.rules.Windows.Closed(changes))
	}
	return p, err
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
	if p.until.IsZero() || t.Before(p.until) {
		p.until = t
	}
}
