package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// DryRun reports whether the operation's request asks for a dry run. Every kind of request uses the same field for
// that. The stored status cannot tell, because older versions did not record it there.
func (op *Operation) DryRun() bool {
	var request struct {
		DryRun bool `json:"dryRun"`
	}
	return json.Unmarshal(op.Request, &request) == nil && request.DryRun
}

// readDryRunRequests lets DryRun answer for operations that were read without their requests. A request can have a megabyte,
// so only those that mention the field are read.
func (l *Ledger) readDryRunRequests(ctx context.Context, ops []Operation) error {
	ids := make([]string, len(ops))
	for i := range ops {
		ids[i] = ops[i].ID
	}
	var found []Operation
	err := l.db.WithContext(ctx).Select("id", "request").Find(&found, "id IN ? AND request LIKE ?", ids, `%"dryRun"%`).Error
	if err != nil {
		return fmt.Errorf("reading requests from the ledger: %w", err)
	}
	for _, op := range found {
		ops[slices.Index(ids, op.ID)].Request = op.Request
	}
	return nil
}
