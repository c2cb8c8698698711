package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
)

// DryRun reports whether the operation's request asks for a dry run. Every kind of request uses the same field for
// that. The stored status cannot tell, because older versions did not record it there.
func (op *Operation) DryRun() bool {
	var request struct {
		DryRun bool `json:"dryRun"`
	}
	return json.Unmarshal(op.Request, &request) == nil && request.DryRun
}

// markDryRuns sets DryRun in statuses that were read without their requests. A request can have a megabyte, so only
// those that mention the field are read.
func (l *Ledger) markDryRuns(ctx context.Context, statuses []api.Status) error {
	ids := make([]string, len(statuses))
	for i, status := range statuses {
		ids[i] = status.ID
	}
	var ops []Operation
	err := l.db.WithContext(ctx).Select("id", "request").Find(&ops, "id IN ? AND request LIKE ?", ids, `%"dryRun"%`).Error
	if err != nil {
		return fmt.Errorf("reading requests from the ledger: %w", err)
	}
	for _, op := range ops {
		statuses[slices.Index(ids, op.ID)].DryRun = op.DryRun()
	}
	return nil
}
