package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// goneLists says, by operation, why its list is no longer in the ledger. Without that mark, a plan whose list has gone
// could not be told from one that found nothing.
func (l *Ledger) goneLists() Collection[string] { return NewCollection[string](l, "gone-lists") }

// CheckListKept returns a Refused error if an operation's list has gone.
func (l *Ledger) CheckListKept(ctx context.Context, id string) error {
	why, err := l.goneLists().Find(ctx, id)
	if why != nil {
		return api.Refused("the list of operation %s is gone, because %s; run that dry run or scan again", id, *why)
	}
	return err
}

// CheckListWhole returns a Refused error if the ledger has less of an operation's list than its executor wrote. Whoever
// carried such a plan out would remove too little, and succeed.
func (l *Ledger) CheckListWhole(ctx context.Context, op *Operation) error {
	var stored int64
	if err := l.db.WithContext(ctx).Model(&row{}).Where("collection = ?", itemsPrefix+op.ID).Count(&stored).Error; err != nil {
		return fmt.Errorf("counting the list of operation %s in the ledger: %w", op.ID, err)
	}
	if err := l.CheckListKept(ctx, op.ID); err != nil {
		return err
	}
	if stored < int64(op.Termination.Items()) {
		return api.Refused("only part of the list of operation %s is still stored, so it is no plan; run that dry run again", op.ID)
	}
	return nil
}

// DropList deletes an operation's list, after which reading it is refused. It deletes in small transactions, which
// need little room in a ledger that is full. If it is interrupted, it can be called again.
func (l *Ledger) DropList(ctx context.Context, id, why string) error {
	if err := l.goneLists().Put(ctx, Record[string]{Name: id, Value: why}); err != nil {
		return err
	}
	for {
		batch := l.db.Model(&row{}).Select("name").Where("collection = ?", itemsPrefix+id).Limit(batchSize)
		deleted := l.db.WithContext(ctx).Delete(&row{}, "collection = ? AND name IN (?)", itemsPrefix+id, batch)
		if deleted.Error != nil {
			return fmt.Errorf("deleting the list of operation %s from the ledger: %w", id, deleted.Error)
		}
		if deleted.RowsAffected < batchSize {
			return nil
		}
	}
}

// ReadOnlyListsBefore returns the IDs of the operations that started before a time, have ended, still have a list, and
// may have changed nothing. It only searches their text for that, so the caller must check each.
func (l *Ledger) ReadOnlyListsBefore(ctx context.Context, cutoff time.Time) (ids []string, err error) {
	err = l.db.WithContext(ctx).Model(&Operation{}).Order("started_at, id").
		Where("phase = ? AND started_at < ?", Finished, cutoff.UnixMilli()).
		Where("EXISTS (SELECT 1 FROM records WHERE collection = '"+itemsPrefix+"' || operations.id)").
		Where("snapshot LIKE ?", `%"readOnly":true%`).Pluck("id", &ids).Error
	if err != nil {
		return nil, fmt.Errorf("looking for old lists in the ledger: %w", err)
	}
	return ids, nil
}
