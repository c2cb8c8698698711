package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/summary"
)

// Phase limits which writes to an operation's row are still allowed. It only ever moves forward.
type Phase string

// The phases, in order.
const (
	// Active is the only phase in which an operation can lock a target or let an executor start.
	Active Phase = "active"
	// Revoked means that no executor may start any more, and that a running one is being stopped.
	Revoked Phase = "revoked"
	// Restoring means that the executor provably cannot write, and that admission is being reopened.
	Restoring Phase = "restoring"
	// Restored means that admission is open again.
	Restored Phase = "restored"
	// Finished means that the operation has a result and holds no locks.
	Finished Phase = "finished"
)

var unfinished = []Phase{Active, Revoked, Restoring, Restored}

// ErrNotFound is returned for an operation or record that the ledger does not have.
var ErrNotFound = errors.New("not in the ledger")

// Operation is the ledger's row for one operation.
type Operation struct {
	ID string `gorm:"primaryKey"`
	// Run is the ID of the workflow's first run, which a reset keeps.
	Run       string
	Workflow  string
	Kind      string
	Target    string
	Requester string
	Request   json.RawMessage `gorm:"serializer:json"`
	StartedAt int64

	Phase    Phase
	Epoch    int64
	Snapshot json.RawMessage `gorm:"serializer:json"`

	Source    json.RawMessage `gorm:"serializer:json"`
	Admission json.RawMessage `gorm:"serializer:json"`
	JobUID    string
	// PodUID is the grant: the UID of the one pod that may run.
	PodUID string
	// Ending is why the operation was ended early, or nil if it ran to its end.
	Ending      *api.Error            `gorm:"serializer:json"`
	Termination *executor.Termination `gorm:"serializer:json"`
	Report      json.RawMessage       `gorm:"serializer:json"`

	Attention  *api.Attention  `gorm:"serializer:json"`
	Resolution *api.Resolution `gorm:"serializer:json"`
	// Outcome and Status are set when the operation finishes.
	Outcome api.Outcome
	Status  *api.Status `gorm:"serializer:json"`
}

// Result is the operation's result, or as much as the ledger knows while it runs.
func (op *Operation) Result() api.RawResult {
	if op.Status != nil {
		result := api.RawResult{Status: *op.Status, Report: op.Report}
		result.DryRun, result.Drill = op.DryRun(), op.Drill()
		return summary.Add(result)
	}
	status := api.Status{
		ID: op.ID, Operation: op.Workflow, Target: op.Target, Requester: op.Requester, DryRun: op.DryRun(), Drill: op.Drill(),
		Attention: op.Attention, Resolution: op.Resolution, StartedAt: time.UnixMilli(op.StartedAt).UTC(),
	}
	if op.Attention != nil {
		status.Step = api.StepNeedsAttention
	}
	return api.RawResult{Status: status, Report: op.Report}
}

// Add records a new operation and returns its row. If the ID exists already, it returns the existing row unchanged.
func (l *Ledger) Add(ctx context.Context, op Operation) (*Operation, error) {
	op.Phase = Active
	err := l.atomically(ctx, func(l *Ledger) error {
		if err := l.db.Clauses(clause.OnConflict{DoNothing: true}).Create(&op).Error; err != nil {
			return fmt.Errorf("adding operation %s to the ledger: %w", op.ID, err)
		}
		// This comes second, so that it also sees a pruning for which the insert had to wait.
		return l.CheckNotPruned(ctx, op.ID)
	})
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, op.ID)
}

// Get returns an operation, or ErrNotFound.
func (l *Ledger) Get(ctx context.Context, id string) (*Operation, error) {
	var op Operation
	err := l.db.WithContext(ctx).Take(&op, "id = ?", id).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return nil, fmt.Errorf("operation %s is %w", id, ErrNotFound)
	}
	if err != nil {
		return nil, fmt.Errorf("reading operation %s from the ledger: %w", id, err)
	}
	return &op, nil
}

// swap is the only way in which an operation's row changes. If the row is in one of the phases and meets the condition,
// swap sets the named columns from values. It reports whether it did.
func (l *Ledger) swap(ctx context.Context, id string, phases []Phase, condition string, values Operation, columns ...string) (bool, error) {
	query := l.db.WithContext(ctx).Model(&Operation{}).Where("id = ? AND phase IN ?", id, phases)
	if condition != "" {
		query = query.Where(condition)
	}
	result := query.Select(columns).Updates(&values)
	if result.Error != nil {
		return false, fmt.Errorf("updating operation %s in the ledger: %w", id, result.Error)
	}
	return result.RowsAffected == 1, nil
}

// advance calls swap and returns the row as it is afterwards, whether this call or an earlier one changed it.
func (l *Ledger) advance(
	ctx context.Context, id string, phases []Phase, condition string, values Operation, columns ...string,
) (*Operation, error) {
	if _, err := l.swap(ctx, id, phases, condition, values, columns...); err != nil {
		return nil, err
	}
	return l.Get(ctx, id)
}
