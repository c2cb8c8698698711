package activities

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/approval"
)

// proposal is what the ledger holds about an operation that has made its plan.
type proposal struct {
	api.Proposal
	// Asked is the hash of the request as it was sent. The operation's row has the request that was narrowed to the plan.
	Asked []byte `json:"asked"`
	// Fingerprint and Subject identify the target's configuration and its workload when the plan was made, and Seal the
	// admission policy.
	Fingerprint string                 `json:"fingerprint"`
	Subject     corev1.ObjectReference `json:"subject"`
	Seal        string                 `json:"seal,omitempty"`
	// OverrideSeal is Seal for the admission policy of overrides.
	OverrideSeal string `json:"overrideSeal,omitempty"`
	// Exempt is set if approval.above covers the plan.
	Exempt bool `json:"exempt,omitempty"`
}

const proposalName = "proposal"

func proposals(l *ledger.Ledger, id string) ledger.Collection[proposal] {
	return ledger.Attached[proposal](l, id)
}

func hash(request []byte) []byte {
	sum := sha256.Sum256(request)
	return sum[:]
}

func (p *proposal) answers(request []byte) bool {
	return p != nil && bytes.Equal(p.Asked, hash(request))
}

// Propose reads the result of an operation's dry run, and narrows the operation's request to it. If people must approve,
// it queues the event that asks them. A proposal without a summary destroys nothing, and needs nobody.
func (a *Activities) Propose(ctx context.Context, id string) (api.Proposal, error) {
	op, err := Load(ctx, a.Ledger, id)
	if err != nil {
		return api.Proposal{}, err
	}
	earlier, err := proposals(a.Ledger, id).Find(ctx, proposalName)
	if earlier != nil || err != nil {
		return cmp.Or(earlier, &proposal{}).Proposal, err
	}
	if err := op.CheckActive(); err != nil {
		return api.Proposal{}, err
	}
	p, narrowed, report, err := a.propose(ctx, op)
	if err != nil {
		return api.Proposal{}, err
	}
	return p.Proposal, a.Ledger.Fenced(ctx, id, func(l *ledger.Ledger) error {
		earlier, err := proposals(l, id).Find(ctx, proposalName)
		if earlier != nil || err != nil {
			return cmp.Or(err, errors.New("another attempt has stored its proposal"))
		}
		active, err := l.Narrow(ctx, id, narrowed, report)
		if err != nil || !active {
			return cmp.Or(err, errors.New("the operation has moved on"))
		}
		if err := proposals(l, id).Put(ctx, ledger.Record[proposal]{Name: proposalName, Value: p}); err != nil || p.Needed == 0 {
			return err
		}
		status := op.Result().Status
		status.Step, status.Proposal, status.Waiting = api.StepApproval, &p.Proposal, p.Lacks()
		return l.Outbox().Put(ctx, event(status, string(api.StepApproval)))
	})
}

func (a *Activities) propose(ctx context.Context, op *Operation) (p proposal, narrowed, report json.RawMessage, err error) {
	kind, request, err := a.decode(op)
	if err != nil {
		return p, nil, nil, err
	}
	review, err := a.review(ctx, op.Operation, request)
	if err != nil {
		return p, nil, nil, err
	}
	reason, err := a.overrideReason(ctx, op.ID)
	if err != nil {
		return p, nil, nil, err
	}
	override := api.Override{Reason: reason}
	if reason != "" {
		override.Lifts = closedWindows(a.Rules.Of(op.Kind, op.Target).Windows)
		ctx = policy.Noting(ctx, &override.Lifts)
	}
	var dryRun *Operation
	reviewed := Reviewed{Request: request, Summary: Help(op.Workflow) + "."}
	if reason == "" || !review.disrupts() || a.runsDryFirst(op.Operation, review, reason) {
		if dryRun, reviewed, err = a.readDryRun(ctx, op, review); err != nil {
			return p, nil, nil, err
		}
	}
	// Planning the real run now spares people from approving one that would then be refused.
	plan, err := planOf(ctx, kind, reviewed.Request)
	if err != nil {
		return p, nil, nil, err
	}
	p = proposal{Asked: hash(op.Request), Subject: plan.Subject, Exempt: reviewed.Exempt, Proposal: api.Proposal{
		ID: op.ID, Operation: op.Workflow, Target: op.Target, Options: plan.Options, Nonce: rand.Text(), Summary: reviewed.Summary,
	}}
	if dryRun != nil {
		p.Plan, p.Subject, p.Details = dryRun.ID, dryRun.Plan.Subject, reviewed.lines(dryRun)
	}
	if err := a.requireDecisions(ctx, op, review, override, &p); err != nil {
		return p, nil, nil, err
	}
	narrowed, err = json.Marshal(reviewed.Request)
	return p, narrowed, plan.Report, err
}

// requireDecisions says in a proposal whose decisions it needs. An override comes on top of the approvals, never in their place.
func (a *Activities) requireDecisions(ctx context.Context, op *Operation, review Review, override api.Override, p *proposal) error {
	needed, fingerprint := a.approvals(op.Operation, review)
	p.Fingerprint, p.Resource = fingerprint, "targets"
	if op.Kind == policy.Apps {
		p.Resource = policy.Apps
	}
	if p.Summary == "" {
		return nil
	}
	if len(override.Lifts) > 0 {
		if err := a.requireOverride(ctx, op, override, p); err != nil {
			return err
		}
	}
	if len(needed) == 0 || p.Exempt {
		return nil
	}
	return a.require(ctx, op, needed, p)
}

// require says in a proposal who must approve it, where and by when.
func (a *Activities) require(ctx context.Context, op *Operation, needed []approvalOf, p *proposal) (err error) {
	lifetime, quorums := policy.MaxExpiry, make([]api.Quorum, len(needed))
	seals := make([]string, len(needed))
	for i, rule := range needed {
		lifetime = min(lifetime, rule.Lifetime())
		quorums[i] = api.Quorum{Target: rule.target, Needed: rule.Count}
		quorums[i].Namespace, seals[i], err = a.seal(ctx, deploy.Approve, rule.Approval, a.Kinds[op.Kind].Namespace(rule.target))
		if err != nil {
			return err
		}
	}
	p.Needed, p.Namespace, p.ExpiresAt = quorums[0].Needed, quorums[0].Namespace, expiryAfter(lifetime)
	p.Seal = approval.JoinSeals(seals)
	if quorums[len(quorums)-1].Target != op.Target {
		p.Quorums = quorums
	}
	windows := a.Rules.Of(op.Kind, op.Target).Windows
	open, opens := windows.At(time.Now())
	if !open && opens.After(p.ExpiresAt) && !liftsWindows(p.Override) {
		return api.Refused("nothing was changed: an approval would expire too soon, because %s; %s", windows.Closed(opens), policy.WayOut)
	}
	return nil
}

func expiryAfter(lifetime time.Duration) time.Time {
	return time.Now().Add(lifetime).UTC().Truncate(time.Second)
}

// ReviewID returns the ID of the dry run that an operation makes for its approvers.
func ReviewID(id string) string { return ChildID(id, "review") }

// started reports whether a dry run is the one that an operation has started, and not another under the same ID.
func (a *Activities) started(op, dryRun *Operation, want *DryRun) bool {
	same := dryRun.Workflow == want.Workflow && sameRequest(a.Kinds[op.Kind], dryRun.Operation, want.Request)
	return same && dryRun.StartedAt >= op.StartedAt
}

// readDryRun makes sure that the operation with the dry run's ID shows what this operation would do, and reads it.
func (a *Activities) readDryRun(ctx context.Context, op *Operation, review Review) (*Operation, Reviewed, error) {
	if review.DryRun == nil {
		return nil, Reviewed{}, api.Failed("operation %s destroys nothing, so it has no plan to propose", op.ID)
	}
	want, err := review.dryRun(op.ID)
	if err != nil {
		return nil, Reviewed{}, err
	}
	dryRun, err := Load(ctx, a.Ledger, want.ID)
	switch {
	case err != nil && !Final(err):
		return nil, Reviewed{}, err
	case err != nil || !want.Made && !a.started(op, dryRun, want):
		return nil, Reviewed{}, api.Refused("nothing was changed: the dry run could not start, "+
			"because another request has used its ID %s; choose another ID", want.ID)
	case dryRun.Status == nil:
		return nil, Reviewed{}, api.Refused("nothing was changed: the dry run %s did not finish", want.ID)
	case dryRun.Termination != nil && dryRun.Termination.LogLost != "":
		return nil, Reviewed{}, api.Failed("nothing was changed: the plan was in the log of the dry run %s, which was lost: %s",
			want.ID, dryRun.Termination.LogLost)
	}
	reviewed, err := review.Read(dryRun)
	if err != nil {
		return nil, Reviewed{}, err
	}
	return dryRun, reviewed, policy.Excuse(ctx, review.checkLimits(dryRun))
}

// seal returns the namespace in which a target's approvals or overrides are written, and the seal of their admission policy.
func (a *Activities) seal(
	ctx context.Context, right deploy.Right, rule policy.Approval, target string,
) (namespace, seal string, err error) {
	namespace = cmp.Or(rule.Namespace, a.Namespace, target)
	if namespace == "" {
		return "", "", api.Refused("nothing was changed: the worker runs outside the cluster, so it has no namespace for %s; "+
			"set apps.approval.namespace, or DRYDOCK_NAMESPACE in the worker's environment", right.Plural)
	}
	seal, err = approval.Seal(ctx, a.Cluster, right, namespace)
	if kube.Rejected(err) {
		err = api.Refused("nothing was changed: %v; run helm upgrade, "+
			"or without the chart grant the worker the rules in deploy/chart/rbac/approval.yaml", err)
	}
	return namespace, seal, err
}

// Votes is how far a proposal has come.
type Votes struct {
	approval.Tally
	// Override is set once the override that the proposal needs has been granted.
	Override *api.Override `json:"override,omitempty"`
	// Waiting is empty once the operation need not wait any more, whether it was approved, rejected or has expired.
	Waiting string `json:"waiting,omitempty"`
}

func (a *Activities) count(ctx context.Context, p *proposal) (votes Votes, err error) {
	ballot := approval.Ballot{Cluster: a.Cluster, Proposal: p.Proposal}
	if votes.Tally, err = ballot.Count(ctx, p.Seal); err != nil {
		return votes, err
	}
	votes.Override, err = ballot.Granted(ctx, p.OverrideSeal)
	return votes, err
}

// VotesInput is the input of AwaitApproval.
type VotesInput struct {
	ID string `json:"id"`
	// Known is the Waiting that the workflow last saw.
	Known string `json:"known"`
}

// AwaitApproval returns when the votes on an operation's proposal have changed. An approved operation also waits here for
// its maintenance window, so that people can approve by day what runs at night.
func (a *Activities) AwaitApproval(ctx context.Context, in VotesInput) (votes Votes, err error) {
	op, err := Load(ctx, a.Ledger, in.ID)
	if err != nil {
		return votes, err
	}
	p, err := proposals(a.Ledger, in.ID).Get(ctx, proposalName)
	if err != nil {
		return votes, err
	}
	ballot, windows := approval.Ballot{Cluster: a.Cluster, Proposal: p.Proposal}, a.Rules.Of(op.Kind, op.Target).Windows
	err = kube.Until(ctx, 0, func(ctx context.Context) (err error) {
		expired := time.Now().After(p.ExpiresAt)
		votes, err = a.count(ctx, &p)
		if kube.Rejected(err) && !expired {
			// A permission that is missing for a moment, as during an upgrade, is no reason to drop the approvals.
			return retryable{err}
		} else if err != nil {
			return err
		}
		switch open, opens := windows.At(time.Now()); {
		case expired || votes.RejectedBy != nil:
			votes.Waiting = ""
		case p.Override != nil && votes.Override == nil:
			votes.Waiting = p.Lacks(votes.Counts...)
		case votes.Short:
			votes.Waiting = p.Awaited(votes.Counts...)
		case !open && !liftsWindows(votes.Override):
			votes.Waiting = "it is approved, but " + windows.Closed(opens)
		default:
			votes.Waiting = ""
		}
		if votes.Waiting == in.Known {
			return kube.Waiting("%s", votes.Waiting)
		}
		return nil
	}, ballot.Watches()...)
	return votes, err
}

// recountApprovals wakes the operations that await approval. Their heartbeats are rare, so Temporal would need minutes to
// notice that the worker which watched their decisions is gone. If it fails, they only take that long.
func recountApprovals(ctx context.Context, env Env) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	running, _ := env.Ledger.Running(ctx)
	for _, status := range running {
		p, _ := proposals(env.Ledger, status.ID).Find(ctx, proposalName)
		if p != nil && p.Waits() {
			_ = env.Temporal.SignalWorkflow(ctx, status.ID, "", api.SignalRecount, nil)
		}
	}
}

// approved completes the permission of an operation that had to plan first, or refuses.
func (a *Activities) approved(ctx context.Context, op *Operation, review Review, allowed permission) (permission, error) {
	_, fingerprint := a.approvals(op.Operation, review)
	p, err := proposals(a.Ledger, op.ID).Find(ctx, proposalName)
	switch {
	case err != nil:
		return allowed, err
	case p == nil || p.Fingerprint != fingerprint:
		return allowed, api.Refused("nothing was changed: the configuration of target %s changed after the operation began, "+
			"so it needs a new plan; start it again", op.Target)
	case p.Summary == "":
		return allowed, api.Refused("nothing was changed: the plan of operation %s has nothing to do", op.ID)
	}
	allowed.subject, allowed.exempt = p.Subject.UID, p.Exempt
	if !p.Waits() {
		return allowed, nil
	}
	tally, err := a.count(ctx, p)
	switch {
	case err != nil:
		return allowed, err
	case tally.RejectedBy != nil:
		return allowed, api.Refused("nothing was changed: %s rejected the plan: %s",
			tally.RejectedBy.Name, cmp.Or(tally.RejectedBy.Reason, "no reason was given"))
	case p.Override != nil && tally.Override == nil:
		return allowed, api.Refused("nothing was changed: nobody has granted the override; start the operation again")
	case time.Now().After(p.ExpiresAt):
		return allowed, api.Refused("nothing was changed: the plan expired at %s with %s; start the operation again for a new plan",
			p.ExpiresAt.Format(time.RFC3339), cmp.Or(p.Counted(tally.Counts...), "its override unused"))
	case tally.Short:
		return allowed, api.Refused("nothing was changed: the plan has only %s", p.Counted(tally.Counts...))
	}
	allowed.approvals, allowed.override = tally.Approvals, tally.Override
	allowed.endBy(p.ExpiresAt)
	return allowed, nil
}

// clearDecisions deletes the ConfigMaps of an ended operation's approvers. One that stays is harmless, because it counts
// only for that operation's proposal.
func (a *Activities) clearDecisions(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	p, err := proposals(a.Ledger, id).Find(ctx, proposalName)
	if p != nil && p.Waits() {
		err = approval.Ballot{Cluster: a.Cluster, Proposal: p.Proposal}.Clear(ctx)
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not delete the ConfigMaps with the operation's approvals")
	}
}
