package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"gorm.io/gorm/clause"

	"github.com/drydock-ops/drydock/api"
)

// Owner says which operation holds a lock. A lock is named after a target, or after something that targets can share,
// such as a PVC.
type Owner struct {
	Name string `gorm:"primaryKey"`
	// Operation is empty while the name is free.
	Operation string
	Epoch     int64
}

// Take stores an operation's snapshot and gives it all the named locks, or none of them. It also assigns the
// operation's epoch, the fencing number that its writes to Kubernetes carry. That is at least two above the previous
// holder's, because an operation's restore step uses its epoch plus one. A lock may be taken from an operation in from.
func (l *Ledger) Take(
	ctx context.Context, id string, snapshot, report json.RawMessage, names []string, from ...string,
) (*Operation, error) {
	err := l.atomically(ctx, func(l *Ledger) error {
		values := Operation{Snapshot: snapshot, Report: report}
		first, err := l.swap(ctx, id, []Phase{Active}, "snapshot IS NULL", values, "snapshot", "report")
		if err != nil || !first {
			return err
		}
		// Epochs start from the clock, so that a new ledger's are higher than those that a lost ledger left in the
		// cluster.
		epoch := time.Now().UnixMilli()
		for _, name := range slices.Sorted(slices.Values(names)) {
			last, err := l.own(id, name, from)
			if err != nil {
				return err
			}
			epoch = max(epoch, last+2)
		}
		if err := l.db.Model(&Owner{}).Where("operation = ?", id).Update("epoch", epoch).Error; err != nil {
			return err
		}
		_, err = l.swap(ctx, id, []Phase{Active}, "", Operation{Epoch: epoch}, "epoch")
		return err
	})
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, id)
}

// own takes one lock, and returns the epoch of its previous holder.
func (l *Ledger) own(id, name string, from []string) (int64, error) {
	// The update changes nothing, but locks the row until the transaction ends.
	lock := clause.OnConflict{Columns: []clause.Column{{Name: "name"}}, DoUpdates: clause.AssignmentColumns([]string{"name"})}
	if err := l.db.Clauses(lock).Create(&Owner{Name: name}).Error; err != nil {
		return 0, err
	}
	var owner Owner
	if err := l.db.Take(&owner, "name = ?", name).Error; err != nil {
		return 0, err
	}
	if owner.Operation != "" && owner.Operation != id && !slices.Contains(from, owner.Operation) {
		return 0, &BusyError{Name: name, Operation: owner.Operation}
	}
	return owner.Epoch, l.db.Model(&owner).Update("operation", id).Error
}

// GiveBack passes those of the named locks that an operation holds to the one that it took them from, unless that one has
// reopened admission since.
func (l *Ledger) GiveBack(ctx context.Context, id, to string, names []string) error {
	return l.atomically(ctx, func(l *Ledger) error {
		// This update changes nothing, but locks the row, so that the receiver cannot finish without freeing the locks.
		closed := l.db.Model(&Operation{}).Where("id = ? AND phase IN ?", to, []Phase{Revoked, Restoring}).Update("id", to)
		if closed.Error != nil || closed.RowsAffected == 0 {
			return closed.Error
		}
		return l.db.Model(&Owner{}).Where("operation = ? AND name IN ?", id, names).Update("operation", to).Error
	})
}

// BusyError says that another operation holds a lock. It unwraps to an api.Error with the cause Refused.
type BusyError struct{ Name, Operation string }

func (e *BusyError) Error() string { return e.Unwrap().Error() }

func (e *BusyError) Unwrap() error {
	return api.Refused(`%s is held by operation %s; wait for it, or run "drydock cancel %s"`,
		e.Name, e.Operation, api.ShellWord(e.Operation))
}

// Owners returns the locks that are held now.
func (l *Ledger) Owners(ctx context.Context) ([]Owner, error) {
	var owners []Owner
	err := l.db.WithContext(ctx).Order("name").Find(&owners, "operation <> ''").Error
	return owners, err
}
