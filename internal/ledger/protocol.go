package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
)

// Every write in this file is a compare-and-swap in which the first value wins, so a retry or a stale attempt changes
// nothing. Each returns the row as it is afterwards, and the caller acts on that row.

// SetSource records the identity of the storage, and the admission as it was before it was closed.
func (l *Ledger) SetSource(ctx context.Context, id string, source, admission json.RawMessage) (*Operation, error) {
	return l.advance(ctx, id, []Phase{Active}, "source IS NULL", Operation{Source: source, Admission: admission}, "source", "admission")
}

// Narrow replaces the request of an operation that has not taken its target yet, and reports whether it did.
func (l *Ledger) Narrow(ctx context.Context, id string, request, report json.RawMessage) (bool, error) {
	return l.swap(ctx, id, []Phase{Active}, "snapshot IS NULL", Operation{Request: request, Report: report}, "request", "report")
}

// SetJob records the Job's UID.
func (l *Ledger) SetJob(ctx context.Context, id, uid string) (*Operation, error) {
	return refuseIfFull(l.advance(ctx, id, []Phase{Active}, "job_uid = ''", Operation{JobUID: uid}, "job_uid"))
}

// Grant names the one pod that may run. It races with Revoke, and exactly one of them comes first.
func (l *Ledger) Grant(ctx context.Context, id, podUID string) (*Operation, error) {
	return refuseIfFull(l.advance(ctx, id, []Phase{Active}, "pod_uid = ''", Operation{PodUID: podUID}, "pod_uid"))
}

// Revoke prevents any later grant. From then on, the row's PodUID is final and says whether a pod was granted.
func (l *Ledger) Revoke(ctx context.Context, id string, why *api.Error) (*Operation, error) {
	return l.advance(ctx, id, []Phase{Active}, "", Operation{Phase: Revoked, Ending: why}, "phase", "ending")
}

// SetTermination records the proof that the executor ended, with its report and the rows of its list if it left any. A
// list for which the ledger has no room counts as a lost log, because the proof must not wait for it.
func (l *Ledger) SetTermination(
	ctx context.Context, id string, proof *executor.Termination, report json.RawMessage, items []json.RawMessage,
) (*Operation, error) {
	err := l.setTermination(ctx, id, proof, report, func(l *Ledger) error {
		records := make([]Record[json.RawMessage], len(items))
		for i, item := range items {
			records[i] = Record[json.RawMessage]{Name: fmt.Sprintf("%09d", i), Value: item}
		}
		return Items[json.RawMessage](l, id).Put(ctx, records...)
	})
	if IsFull(err) && len(items) > 0 {
		listless := *proof
		listless.LogLost = "the ledger had no room for the list; " + makeRoom
		err = l.setTermination(ctx, id, &listless, report, func(l *Ledger) error {
			op, err := l.Get(ctx, id)
			if err != nil || !op.DryRun() {
				return err
			}
			return l.DropList(ctx, id, "the ledger had no room for it")
		})
	}
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, id)
}

func (l *Ledger) setTermination(
	ctx context.Context, id string, proof *executor.Termination, report json.RawMessage, list func(*Ledger) error,
) error {
	return l.atomically(ctx, func(l *Ledger) error {
		first, err := l.swap(ctx, id, unfinished, "termination IS NULL", Operation{Termination: proof}, "termination")
		if err != nil || !first || report == nil {
			return err
		}
		if err := l.SetReport(ctx, id, report); err != nil {
			return err
		}
		return list(l)
	})
}

// SetReport replaces the report of an unfinished operation.
func (l *Ledger) SetReport(ctx context.Context, id string, report json.RawMessage) error {
	_, err := l.swap(ctx, id, unfinished, "", Operation{Report: report}, "report")
	return err
}

// BeginRestore records that the executor provably cannot write.
func (l *Ledger) BeginRestore(ctx context.Context, id string) (*Operation, error) {
	return l.advance(ctx, id, []Phase{Revoked}, "", Operation{Phase: Restoring}, "phase")
}

// EndRestore records that admission is open again, and clears any question that was waiting for a person.
func (l *Ledger) EndRestore(ctx context.Context, id string) (*Operation, error) {
	return l.advance(ctx, id, []Phase{Restoring}, "", Operation{Phase: Restored}, "phase", "attention")
}

// Resolve records who ended needs-attention, and why.
func (l *Ledger) Resolve(ctx context.Context, id string, resolution api.Resolution) (*Operation, error) {
	return l.advance(ctx, id, []Phase{Revoked, Restoring}, "", Operation{Resolution: &resolution}, "resolution", "attention")
}

// SetAttention records that a restore waits for a person, and queues the event that says so.
func (l *Ledger) SetAttention(ctx context.Context, id string, attention api.Attention, event Record[Event]) error {
	return l.atomically(ctx, func(l *Ledger) error {
		first, err := l.swap(ctx, id, []Phase{Revoked, Restoring}, "attention IS NULL", Operation{Attention: &attention}, "attention")
		if err != nil || !first {
			return err
		}
		return l.Outbox().Put(ctx, event)
	})
}

// Finish stores the result, releases the operation's locks and queues its event, in one transaction. It does nothing
// unless the operation is in the phase Restored.
func (l *Ledger) Finish(ctx context.Context, id string, status api.Status, event Record[Event]) (*Operation, error) {
	err := l.atomically(ctx, func(l *Ledger) error {
		values := Operation{Phase: Finished, Outcome: status.Outcome, Status: &status}
		first, err := l.swap(ctx, id, []Phase{Restored}, "", values, "phase", "outcome", "status")
		if err != nil || !first {
			return err
		}
		if err := l.db.Model(&Owner{}).Where("operation = ?", id).Update("operation", "").Error; err != nil {
			return err
		}
		return l.Outbox().Put(ctx, event)
	})
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, id)
}

// Fenced runs do in one transaction, and only while the operation is unfinished. A stale attempt therefore cannot write
// once another operation holds the target. do must use the ledger that it is given.
func (l *Ledger) Fenced(ctx context.Context, id string, do func(*Ledger) error) error {
	return l.atomically(ctx, func(l *Ledger) error {
		// This update changes nothing, but locks the row so that Finish has to wait.
		held := l.db.Model(&Operation{}).Where("id = ? AND phase IN ?", id, unfinished).Update("id", id)
		if held.Error != nil {
			return held.Error
		}
		if held.RowsAffected == 0 {
			return api.Failed("operation %s has finished", id)
		}
		return do(l)
	})
}

// Event is a completion event that has not been delivered everywhere.
type Event struct {
	Status api.Status `json:"status"`
}

// Outbox holds the events that are still to be delivered, by their ID.
func (l *Ledger) Outbox() Collection[Event] { return NewCollection[Event](l, "outbox") }
