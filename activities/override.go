package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
)

// overrideLifetime is how long an override that needs no approval may wait for its grant. An emergency does not keep.
const overrideLifetime = time.Hour

const overrideName = "override"

// overrideReasons holds the reason apart from the request, so that whoever repeats a stored request does not repeat its override.
func overrideReasons(l *ledger.Ledger, id string) ledger.Collection[string] {
	return ledger.Attached[string](l, id)
}

// overrideReason returns why an operation asks for an override, or "" if it does not. Asking allows nothing.
func (a *Activities) overrideReason(ctx context.Context, id string) (string, error) {
	reason, err := overrideReasons(a.Ledger, id).Find(ctx, overrideName)
	return *cmp.Or(reason, new("")), err
}

// bindOverride stores the reason with which an operation was first started, and refuses a later start with another.
func (a *Activities) bindOverride(ctx context.Context, op *ledger.Operation, run, reason string) error {
	stored, err := a.overrideReason(ctx, op.ID)
	switch {
	case err != nil || stored == reason:
		return err
	case stored != "" || op.Run != run:
		return errTakenID(op.ID)
	}
	return overrideReasons(a.Ledger, op.ID).Put(ctx, ledger.Record[string]{Name: overrideName, Value: reason})
}

// closedWindows returns what an override must lift for an operation to start now, which is nothing inside a window.
func closedWindows(windows policy.Windows) []api.Lift {
	open, opens := windows.At(time.Now())
	if open {
		return nil
	}
	return []api.Lift{{Rule: api.LiftWindows, Refusal: windows.Closed(opens)}}
}

func liftsWindows(override *api.Override) bool {
	return slices.Contains(override.Rules(), api.LiftWindows)
}

// requireOverride says in a proposal what must be lifted, and where somebody must grant that.
func (a *Activities) requireOverride(ctx context.Context, op *Operation, override api.Override, p *proposal) (err error) {
	rule := cmp.Or(a.Rules.Of(op.Kind, op.Target).Approval, &policy.Approval{})
	override.Namespace, p.OverrideSeal, err = a.seal(ctx, deploy.Override, *rule, a.Kinds[op.Kind].Namespace(op.Target))
	p.Override, p.ExpiresAt = &override, expiryAfter(overrideLifetime)
	return err
}

// diagnoseOverrides tells a person before an emergency that a target's windows and limits could not be lifted. That is no
// problem, because a team may want it so.
func (a *Activities) diagnoseOverrides(ctx context.Context, target api.Target) []api.Finding {
	rules := a.Rules.Of(target.Kind, target.Name)
	if len(rules.Windows) == 0 && rules.Limits == (policy.Limits{}) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	finding := api.Finding{Check: "overrides for " + target.Name}
	if _, _, err := a.seal(ctx, deploy.Override, *cmp.Or(rules.Approval, &policy.Approval{}), target.Namespace); err != nil {
		finding.Detail = "--override would be refused: " + strings.TrimPrefix(err.Error(), "nothing was changed: ")
	}
	return []api.Finding{finding}
}

// recordOverride creates the Event that says who granted an operation's override, and why. It can be repeated.
func (a *Activities) recordOverride(ctx context.Context, op *Operation) error {
	override := op.Plan.Override
	if override == nil || override.By == nil {
		return nil
	}
	subject := op.Plan.Subject
	if subject.Name == "" {
		subject = namespaceRef(override.Namespace)
	}
	return a.recordEvent(ctx, kube.Event{
		Name: "drydock-" + eventID(op.ID, "overridden"), Subject: subject, Reason: "OperationOverridden", Warning: true,
		Message: fmt.Sprintf("%s overrode %s for %s %s on target %s: %s",
			override.By.Name, strings.Join(override.Rules(), ", "), op.Workflow, op.ID, op.Target, override.Reason),
	})
}

func namespaceRef(name string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: name, Name: name}
}

// isDryRun reports whether an operation only shows what another request would do.
func isDryRun(op *ledger.Operation) bool { return op.DryRun() || op.Workflow == api.WorkflowAppPreview }

// reviewRealRun reviews the request of which an operation is the dry run.
func (a *Activities) reviewRealRun(ctx context.Context, op *Operation) (Review, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(op.Request, &fields); err != nil {
		return Review{}, err
	}
	delete(fields, "dryRun")
	encoded, err := json.Marshal(fields)
	if err != nil {
		return Review{}, err
	}
	row := *op.Operation
	row.Request = encoded
	if row.Workflow == api.WorkflowAppPreview {
		row.Workflow = api.WorkflowAppDelete
	}
	_, request, err := a.decode(&Operation{Operation: &row})
	if err != nil {
		return Review{}, err
	}
	return a.review(ctx, &row, request)
}

// forecast adds to a dry run's final status what would stand in the way of the real run now. That is only advice, so the
// dry run ends without it if it cannot be worked out.
func (a *Activities) forecast(ctx context.Context, op *Operation, status *api.Status) {
	closed, asked := closedWindows(a.Rules.Of(op.Kind, op.Target).Windows), op.Plan.Override
	if !isDryRun(op.Operation) || closed == nil && asked == nil {
		return
	}
	status.Override = nil
	review, err := a.reviewRealRun(ctx, op)
	if err != nil || !review.disrupts() {
		return
	}
	if closed != nil {
		status.OutsideWindows = closed[0].Refusal
	}
	if asked == nil {
		return
	}
	lifts := slices.Concat(closed, asked.Lifts, policy.LiftsOf(review.checkLimits(op)))
	if len(lifts) > 0 {
		status.Override = &api.Override{Reason: asked.Reason, Lifts: lifts}
	}
}
