package ledger

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/drydock-ops/drydock/api"
)

// UsageRuns returns the ID and the start of each operation that measured all of a registry, oldest first.
func (l *Ledger) UsageRuns(ctx context.Context, target string) (ops []Operation, err error) {
	if err := l.usageRuns(ctx, target).Select("id", "started_at").Order("started_at, id").Find(&ops).Error; err != nil {
		return nil, fmt.Errorf("looking for earlier measurements in the ledger: %w", err)
	}
	return ops, nil
}

// LastUsage returns the latest operation that measured all of a registry, or nil.
func (l *Ledger) LastUsage(ctx context.Context, target string) (*Operation, error) {
	return latest(l.usageRuns(ctx, target))
}

// usageRuns relies on the canonical form of a request, which has the field repos only if that selects some.
func (l *Ledger) usageRuns(ctx context.Context, target string) *gorm.DB {
	return l.db.WithContext(ctx).Where("target = ? AND workflow = ? AND outcome = ? AND request NOT LIKE ?",
		target, api.WorkflowRegistryUsage, api.OutcomeSucceeded, `%"repos":%`)
}
