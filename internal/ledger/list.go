package ledger

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/drydock-ops/drydock/api"
)

// maxListed keeps a page of operations, with their messages, well inside a Temporal payload.
const maxListed = 200

// List returns a page of operations, newest first.
func (l *Ledger) List(ctx context.Context, request api.ListRequest) (api.Page[api.Status], error) {
	if err := request.Validate(); err != nil {
		return api.Page[api.Status]{}, err
	}
	limit := request.Limit
	if limit <= 0 || limit > maxListed {
		limit = maxListed
	}
	var ops []Operation
	query := l.db.WithContext(ctx).Omit("request", "snapshot", "source", "admission").Order("started_at DESC, id DESC").Limit(limit + 1)
	if err := filter(query, request).Find(&ops).Error; err != nil {
		return api.Page[api.Status]{}, fmt.Errorf("listing the ledger: %w", err)
	}
	page := api.Page[api.Status]{Items: []api.Status{}}
	if len(ops) > limit {
		ops, page.Next = ops[:limit], ops[limit-1].ID
	}
	if err := l.readModes(ctx, ops); err != nil {
		return page, err
	}
	for _, op := range ops {
		status := op.Result().Status
		status.Options, status.Proposal = nil, nil
		page.Items = append(page.Items, status)
	}
	return page, nil
}

func filter(query *gorm.DB, request api.ListRequest) *gorm.DB {
	if request.Target != "" {
		query = query.Where("target = ?", request.Target)
	}
	if request.Running {
		query = query.Where("phase IN ?", unfinished)
	}
	if !request.Since.IsZero() {
		query = query.Where("started_at >= ?", request.Since.UnixMilli())
	}
	if len(request.Outcomes) > 0 {
		query = query.Where("outcome IN ?", request.Outcomes)
	}
	if request.Drills {
		query = query.Where("workflow = ? AND request LIKE ? AND request NOT LIKE ?", api.WorkflowPostgresRestore, likeDrill, likeDryRun)
	}
	if request.HideChildren {
		query = query.Where("NOT EXISTS ("+parentThatCovers+")", childWorkflows, likeDryRun, Finished, Finished)
	}
	if request.After != "" {
		query = query.Where("(started_at, id) < (SELECT started_at, id FROM operations WHERE id = ?)", request.After)
	}
	return query
}

// parentThatCovers selects the parent of a child operation, if the parent's row says all that a person needs to know. A
// child's requester is "workflow PARENT". Any caller can claim that name, so it alone hides nothing that changes a target.
const parentThatCovers = `SELECT 1 FROM operations parent
	WHERE operations.requester LIKE 'workflow %' AND parent.id = substr(operations.requester, 10)
	AND (operations.workflow IN ? OR operations.request LIKE ?)
	AND operations.attention IS NULL
	AND (operations.phase = ? OR parent.phase <> ?)`

// childWorkflows, like dry runs, can do nothing that their parent's result leaves out.
var childWorkflows = []string{api.WorkflowCacheNode, api.WorkflowPostgresPart, api.WorkflowAppPreview}
