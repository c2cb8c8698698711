package ledger

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// EndedBefore yields the operations that ended before a time, oldest first. It stops after an error.
func (l *Ledger) EndedBefore(ctx context.Context, cutoff time.Time) iter.Seq2[*Operation, error] {
	const page = 50
	return func(yield func(*Operation, error) bool) {
		for last := (Operation{}); ; {
			var ops []Operation
			err := l.db.WithContext(ctx).Order("started_at, id").Limit(page).
				Find(&ops, "phase = ? AND started_at < ? AND (started_at, id) > (?, ?)",
					Finished, cutoff.UnixMilli(), last.StartedAt, last.ID).Error
			if err != nil {
				yield(nil, fmt.Errorf("listing the ledger's old operations: %w", err))
				return
			}
			for i := range ops {
				last = ops[i]
				if last.Status.FinishedAt.Before(cutoff) && !yield(&ops[i], nil) {
					return
				}
			}
			if len(ops) < page {
				return
			}
		}
	}
}

// pruned holds the time at which each pruned operation ended. Temporal may still have its history, and without this
// mark a reset of that workflow would run the operation a second time.
func (l *Ledger) pruned() Collection[time.Time] { return NewCollection[time.Time](l, "pruned") }

// Prune deletes a finished operation with its list and everything attached to it. Only its ID stays.
func (l *Ledger) Prune(ctx context.Context, op *Operation) error {
	return l.atomically(ctx, func(l *Ledger) error {
		deleted := l.db.Delete(&Operation{}, "id = ? AND phase = ?", op.ID, Finished)
		if deleted.Error != nil || deleted.RowsAffected == 0 {
			return deleted.Error
		}
		if err := Items[struct{}](l, op.ID).Clear(ctx); err != nil {
			return err
		}
		if err := Attached[struct{}](l, op.ID).Clear(ctx); err != nil {
			return err
		}
		if err := l.goneLists().Delete(ctx, op.ID); err != nil {
			return err
		}
		return l.pruned().Put(ctx, Record[time.Time]{Name: op.ID, Value: op.Status.FinishedAt})
	})
}

// CheckNotPruned returns a BadInput error if the ID is that of a pruned operation.
func (l *Ledger) CheckNotPruned(ctx context.Context, id string) error {
	ended, err := l.pruned().Find(ctx, id)
	if ended != nil {
		return api.BadInput("operation %s ended at %s, and has since been pruned from the ledger (see ledger.keepFor); "+
			"its ID cannot be used again", id, ended.Format(time.RFC3339))
	}
	return err
}
