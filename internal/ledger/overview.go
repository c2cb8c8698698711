package ledger

import (
	"context"

	"github.com/drydock-ops/drydock/api"
)

// Last returns the status of a target's latest finished operation, or nil.
func (l *Ledger) Last(ctx context.Context, target string) (*api.Status, error) {
	var ops []Operation
	err := l.db.WithContext(ctx).Select("id", "status", "report").Order("started_at DESC, id DESC").Limit(1).
		Find(&ops, "target = ? AND phase = ?", target, Finished).Error
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	if err := l.readModes(ctx, ops); err != nil {
		return nil, err
	}
	return new(ops[0].Result().Status), nil
}

// Running returns the status of every unfinished operation, newest first.
func (l *Ledger) Running(ctx context.Context) (all []api.Status, err error) {
	for request := (api.ListRequest{Running: true}); ; {
		page, err := l.List(ctx, request)
		all, request.After = append(all, page.Items...), page.Next
		if err != nil || page.Next == "" {
			return all, err
		}
	}
}

// NeedingAttention returns the ID and target of each operation that waits for a person.
func (l *Ledger) NeedingAttention(ctx context.Context) (ops []Operation, err error) {
	err = l.db.WithContext(ctx).Select("id", "target").Order("id").Find(&ops, "phase IN ? AND attention IS NOT NULL", unfinished).Error
	return ops, err
}

// Drained returns the operations that have begun their drain and have not restored admission yet, with
// only their ID, target, start, snapshot and source.
func (l *Ledger) Drained(ctx context.Context) (ops []Operation, err error) {
	err = l.db.WithContext(ctx).Select("id", "target", "started_at", "snapshot", "source").
		Find(&ops, "phase IN ? AND source IS NOT NULL", []Phase{Active, Revoked, Restoring}).Error
	return ops, err
}

// LastSuccess returns when the latest successful operation of this requester started, in Unix
// milliseconds, or 0.
func (l *Ledger) LastSuccess(ctx context.Context, target, requester string) (started int64, err error) {
	err = l.db.WithContext(ctx).Model(&Operation{}).Select("COALESCE(MAX(started_at), 0)").
		Where("target = ? AND requester = ? AND outcome = ?", target, requester, api.OutcomeSucceeded).Scan(&started).Error
	return started, err
}

// BestDrill returns the status of a target's latest successful drill or, if there is none, of the latest that ended
// otherwise. It returns nil if the target was never drilled.
func (l *Ledger) BestDrill(ctx context.Context, target string) (*api.Status, error) {
	var ops []Operation
	err := l.db.WithContext(ctx).Select("status").Order("outcome = '"+string(api.OutcomeSucceeded)+"' DESC, started_at DESC").Limit(1).
		Find(&ops, "target = ? AND workflow = ? AND phase = ? AND request LIKE ? AND request NOT LIKE ?",
			target, api.WorkflowPostgresRestore, Finished, likeDrill, likeDryRun).Error
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	return ops[0].Status, nil
}
