package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// DryRun reports whether the operation's request asks for a dry run. Every kind of request uses the same field for
// that. The stored status cannot tell, because older versions did not record it there.
func (op *Operation) DryRun() bool { return op.mode().DryRun }

// Drill reports whether the operation's request asks for a drill.
func (op *Operation) Drill() bool { return op.mode().Drill }

// mode is the part of a request that keeps its operation from changing the target.
type mode struct {
	DryRun bool `json:"dryRun"`
	Drill  bool `json:"drill"`
}

func (op *Operation) mode() (m mode) {
	_ = json.Unmarshal(op.Request, &m) // An operation that was read without its request has neither field.
	return m
}

// These patterns match stored requests. Those have a canonical form, in which a quotation mark inside a string is escaped.
const (
	likeDryRun = `%"dryRun":true%`
	likeDrill  = `%"drill":true%`
)

// readModes lets DryRun and Drill answer for operations that were read without their requests. A request can have a megabyte,
// so only those that mention one of the fields are read.
func (l *Ledger) readModes(ctx context.Context, ops []Operation) error {
	ids := make([]string, len(ops))
	for i := range ops {
		ids[i] = ops[i].ID
	}
	var found []Operation
	err := l.db.WithContext(ctx).Select("id", "request").
		Find(&found, "id IN ? AND (request LIKE ? OR request LIKE ?)", ids, `%"dryRun"%`, likeDrill).Error
	if err != nil {
		return fmt.Errorf("reading requests from the ledger: %w", err)
	}
	for _, op := range found {
		ops[slices.Index(ids, op.ID)].Request = op.Request
	}
	return nil
}
