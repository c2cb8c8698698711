package ledger

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/drydock-ops/drydock/api"
)

// LastRun returns the latest run of a schedule that ended with one of the outcomes and was not skipped, or nil.
func (l *Ledger) LastRun(ctx context.Context, schedule api.ScheduleStatus, outcomes ...api.Outcome) (*Operation, error) {
	requester := api.Schedule{Name: schedule.Name}.Requester()
	return latest(l.db.WithContext(ctx).
		Where("target = ? AND workflow = ? AND requester = ?", schedule.Target, schedule.Workflow, requester).
		Where("outcome IN ? AND status NOT LIKE ?", outcomes, `%"skipped":true%`))
}

// LastMeasured returns the latest operation of a target whose executor measured the volume, or nil.
func (l *Ledger) LastMeasured(ctx context.Context, target string) (*Operation, error) {
	return latest(l.db.WithContext(ctx).Where("target = ? AND status LIKE ?", target, `%"freeBytesAfter":%`))
}

func latest(query *gorm.DB) (*Operation, error) {
	var ops []Operation
	if err := query.Omit("snapshot", "source", "admission").Order("started_at DESC, id DESC").Limit(1).Find(&ops).Error; err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	if len(ops) == 0 {
		return nil, nil
	}
	return &ops[0], nil
}
