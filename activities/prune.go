package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Pruning says which ended operations are deleted from the ledger.
type Pruning struct {
	// KeepFor is how long an operation stays after it has ended. Zero keeps every operation.
	KeepFor time.Duration
	// Schedules are the requesters of the configured schedules. The latest success of each stays, for its metric.
	Schedules []string
}

// prune deletes old operations that nothing needs any more. unswept are the targets for which recovery may still have to
// remove an operation's objects from the cluster.
func (a *Activities) prune(ctx context.Context, unswept []string) error {
	if a.Pruning.KeepFor == 0 {
		return nil
	}
	needs, err := a.needs(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	for row, err := range a.Ledger.EndedBefore(ctx, began.Add(-a.Pruning.KeepFor)) {
		op, err := loaded(row, err)
		if err != nil || time.Since(began) > recoveryPatience {
			return err
		}
		// A running operation may use any plan, scan or child that could be read when it began.
		oldest, busy := needs.oldest[op.Target]
		if needs.events[op.ID] || slices.Contains(unswept, op.Target) || busy && op.Status.FinishedAt.After(oldest.Add(-a.Pruning.KeepFor)) {
			continue
		}
		if err := a.release(ctx, op); err != nil {
			return err
		}
	}
	return nil
}

// listLifetime is how long the list of a dry run or a scan stays. A list can take many megabytes, and by then it no
// longer describes its target. The list of what an operation removed is a record, and stays as long as the operation.
const listLifetime = 30 * 24 * time.Hour

// dropOldLists deletes the old lists of operations that changed nothing.
func (a *Activities) dropOldLists(ctx context.Context) error {
	began := time.Now()
	ids, err := a.Ledger.ReadOnlyListsBefore(ctx, began.Add(-listLifetime))
	if err != nil || len(ids) == 0 {
		return err
	}
	needs, err := a.needs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		op, err := Load(ctx, a.Ledger, id)
		if err != nil || time.Since(began) > recoveryPatience {
			return err
		}
		// A running operation may use any list that could be read when it began.
		lastUse := cmp.Or(needs.oldest[op.Target], began)
		if !op.Plan.ReadOnly || lastUse.Sub(op.Status.FinishedAt) < listLifetime {
			continue
		}
		if err := a.Ledger.DropList(ctx, id, "the lists of dry runs and scans are kept for 30 days"); err != nil {
			return err
		}
	}
	return nil
}

// needs is what keeps ended operations in the ledger.
type needs struct {
	// events has the operations that an unsent event is about.
	events map[string]bool
	// oldest is when the oldest running operation of each target started.
	oldest map[string]time.Time
}

func (a *Activities) needs(ctx context.Context) (needs, error) {
	n := needs{events: map[string]bool{}, oldest: map[string]time.Time{}}
	for record, err := range a.Ledger.Outbox().All(ctx) {
		if err != nil {
			return n, err
		}
		n.events[record.Value.Status.ID] = true
		if p := record.Value.Status.Proposal; p != nil {
			n.events[p.Plan] = true
		}
	}
	running, err := a.Ledger.Running(ctx)
	for _, status := range running {
		n.oldest[status.Target] = status.StartedAt
	}
	return n, err
}

func (a *Activities) release(ctx context.Context, op *Operation) error {
	if op.Outcome == api.OutcomeSucceeded && slices.Contains(a.Pruning.Schedules, op.Requester) {
		last, err := a.Ledger.LastSuccess(ctx, op.Target, op.Requester)
		if err != nil || last == op.StartedAt {
			return err
		}
	}
	if kind, ok := a.Kinds[op.Kind].(Keeper); ok {
		free, err := kind.Release(ctx, op)
		if err != nil || !free {
			return err
		}
	}
	return a.Ledger.Prune(ctx, op.Operation)
}
