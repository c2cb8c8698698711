package activities

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/summary"
	"github.com/drydock-ops/drydock/kube"
)

// event makes an entry for the ledger's outbox. Its name is the event's ID, which stays the same when a delivery is
// repeated.
func event(status api.Status, occasion string) ledger.Record[ledger.Event] {
	return ledger.Record[ledger.Event]{Name: eventID(status.ID, occasion), Value: ledger.Event{Status: status}}
}

func eventID(id, occasion string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:16]) + "-" + occasion
}

// attentionOccasion returns the suffix of a needs-attention event's ID. A question that follows a resolution gets a
// suffix of its own, or receivers would drop it as a duplicate of the first.
func attentionOccasion(status api.Status) string {
	if status.Attention == nil || status.Resolution == nil {
		return "needs-attention"
	}
	return "needs-attention-" + fingerprint(status.Attention.Reason)
}

// Notify delivers an operation's pending events. The Recover workflow later retries those that fail here.
func (a *Activities) Notify(ctx context.Context, id string) error {
	op, err := a.Ledger.Get(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	occasions := []string{string(api.StepApproval), "needs-attention", attentionOccasion(op.Result().Status), "finished"}
	for _, occasion := range slices.Compact(occasions) {
		name := eventID(id, occasion)
		pending, err := a.Ledger.Outbox().Get(ctx, name)
		if errors.Is(err, ledger.ErrNotFound) {
			continue
		}
		if err == nil {
			err = a.deliver(ctx, name, pending)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Activities) deliver(ctx context.Context, name string, pending ledger.Event) error {
	op, err := Load(ctx, a.Ledger, pending.Status.ID)
	if err != nil {
		return err
	}
	if op.Plan.Quiet && pending.Status.Attention == nil {
		return a.Ledger.Outbox().Delete(ctx, name)
	}
	if err := a.fillIn(ctx, op, pending.Status); err != nil {
		return err
	}
	failures := []error{a.recordOverride(ctx, op)}
	if op.Plan.Subject.Name != "" {
		failures = append(failures, a.recordEvent(ctx, kubernetesEvent(name, op, pending.Status)))
	}
	if a.Webhook != nil {
		failures = append(failures, a.Webhook(ctx, name, summary.Add(api.RawResult{Status: pending.Status, Report: op.Report})))
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("delivering the event of operation %s: %w", op.ID, err)
	}
	return a.Ledger.Outbox().Delete(ctx, name)
}

func (a *Activities) recordEvent(ctx context.Context, event kube.Event) error {
	err := a.Cluster.Record(ctx, event)
	if Final(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the API server rejected the operation's Event, so it is dropped")
		return nil
	}
	return err
}

// fillIn gives the event of an operation that has not taken its target something to be about. A request for approval also
// gets the report of the dry run.
func (a *Activities) fillIn(ctx context.Context, op *Operation, status api.Status) error {
	p := status.Proposal
	if p != nil && (op.Snapshot == nil || status.Outcome == "") {
		dryRun, err := Load(ctx, a.Ledger, p.Plan)
		if Final(err) {
			return nil
		} else if err != nil {
			return err
		}
		op.Plan.Subject = dryRun.Plan.Subject
		if status.Outcome == "" {
			op.Report = dryRun.Report
		}
	}
	kind := a.Kinds[op.Kind]
	if status.Skipped && kind != nil {
		op.Plan.Subject = namespaceRef(kind.Namespace(op.Target))
	}
	return nil
}

func kubernetesEvent(id string, op *Operation, status api.Status) kube.Event {
	reasons := map[api.Outcome]string{
		api.OutcomeSucceeded: "OperationSucceeded", api.OutcomeFailed: "OperationFailed",
		api.OutcomeRefused: "OperationRefused", api.OutcomeCanceled: "OperationCanceled",
	}
	name := status.Operation + " " + status.ID
	if op.DryRun() {
		name += " (dry run)"
	}
	reason, state := cmp.Or(reasons[status.Outcome], "OperationNeedsAttention"), cmp.Or(string(status.Outcome), "needs attention")
	switch {
	case status.Skipped:
		reason = "OperationSkipped"
	case status.Step == api.StepApproval:
		reason, state = "OperationAwaitsApproval", "awaits approval: "+status.Waiting
	}
	message := fmt.Sprintf("%s on target %s, requested by %s, %s",
		name, status.Target, cmp.Or(status.Requester, "an unknown requester"), state)
	if err := status.Err(); err != nil {
		message += ": " + err.Error()
	}
	return kube.Event{Name: "drydock-" + id, Subject: op.Plan.Subject, Message: message, Reason: reason, Warning: status.Err() != nil}
}
