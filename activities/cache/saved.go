package cache

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

// savedID returns the ID of the scan or dry run from which a clean takes its entries, or "" if the clean scans afresh.
func savedID(r api.CacheCleanRequest) string { return cmp.Or(r.Scan, r.Plan) }

func loadSaved(ctx context.Context, l *ledger.Ledger, r api.CacheCleanRequest) (*activities.Operation, error) {
	id, what, workflow := r.Scan, "scan", api.WorkflowCacheScan
	if r.Plan != "" {
		id, what, workflow = r.Plan, "dry run", api.WorkflowCacheClean
	}
	saved, err := activities.Load(ctx, l, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil, api.BadInput(`there is no %s %s; run "drydock list" to see the saved operations`, what, id)
	case err != nil:
		return nil, err
	case saved.Workflow != workflow || (saved.Snapshot != nil && !saved.Plan.ReadOnly):
		return nil, api.BadInput("operation %s is not a %s of a cache", id, what)
	case saved.Target != r.Target:
		return nil, api.BadInput("%s %s was made for target %s, not %s", what, id, saved.Target, r.Target)
	case saved.Phase != ledger.Finished || saved.Snapshot == nil || saved.Outcome == api.OutcomeCanceled:
		return nil, api.Refused("%s %s is unfinished, or ended before it listed the entries; wait for it, or run a new one", what, id)
	}
	return saved, l.CheckListKept(ctx, id)
}

// savedNodes returns the nodes on which a saved scan or dry run found something to remove. Unless the request names
// entries, it includes the nodes on which that operation failed, so that the clean reports them instead of skipping
// them silently.
func savedNodes(ctx context.Context, l *ledger.Ledger, r api.CacheCleanRequest, minAge api.Duration) (nodes []string, err error) {
	saved, err := loadSaved(ctx, l, r)
	if err != nil {
		return nil, err
	}
	s, err := activities.SpecOf[spec](saved)
	if err != nil {
		return nil, err
	}
	visited, missing := narrow(s.Nodes, r.Nodes)
	if missing != "" {
		return nil, api.BadInput("operation %s did not visit node %s", saved.ID, missing)
	}
	seen := sets.New[string]()
	var named []api.CacheEntry
	for _, node := range visited {
		p, err := loadPart(ctx, l, saved, node)
		if err != nil {
			return nil, err
		}
		entries, err := p.entries(ctx, l, r.Entries)
		if err != nil {
			return nil, err
		}
		if len(r.Entries) > 0 {
			for _, entry := range entries {
				seen.Insert(entry.Name)
				entry.Source.Node = node
				named = append(named, entry)
			}
		}
		if len(entries) > 0 || (len(r.Entries) == 0 && (p.problem != nil || p.report.Leftovers > 0)) {
			nodes = append(nodes, node)
		}
	}
	for _, name := range r.Entries {
		if !seen.Has(name) {
			return nil, api.BadInput("scan %s lists no entry %q on the chosen nodes", saved.ID, name)
		}
	}
	return nodes, policy.Excuse(ctx, checkAge(named, minAge))
}

// part is what the ledger holds about the child operation on one node.
type part struct {
	id string
	// op is nil if the child operation never began.
	op      *activities.Operation
	report  api.CacheNodeReport
	problem *api.Error
}

func loadPart(ctx context.Context, l *ledger.Ledger, parent *activities.Operation, node string) (part, error) {
	p := part{id: api.CacheNodeID(parent.ID, node)}
	op, err := activities.Load(ctx, l, p.id)
	if errors.Is(err, ledger.ErrNotFound) {
		p.problem = &api.Error{Cause: api.CauseFailed, Message: "the node's workflow never started"}
		if parent.Ending != nil && parent.Ending.Cause == api.CauseCanceled {
			p.problem.Cause = api.CauseCanceled
		}
		return p, nil
	} else if err != nil {
		return p, err
	}
	request, _ := api.Decode[api.CacheNodeRequest](op.Request)
	if request != (api.CacheNodeRequest{Target: parent.Target, Parent: parent.ID, Node: node}) {
		p.problem = api.AsError(api.Refused("the node's operation could not start, because another request has used its ID %s", p.id))
		return p, nil
	}
	p.op, p.problem = op, api.AsError(op.Result().Err())
	if p.problem == nil && op.Termination != nil && op.Termination.LogLost != "" && op.Plan.ReadOnly {
		p.problem = api.AsError(api.Failed("the node's list of entries was in the executor's log, which was lost: %s", op.Termination.LogLost))
	}
	if op.Report == nil {
		return p, nil
	}
	p.report, err = activities.ReportOf[api.CacheNodeReport](op)
	return p, err
}

// settled reports whether there is nothing more to wait for: the part never began, has finished, or needs a person.
func (p part) settled() bool {
	return p.op == nil || p.op.Phase == ledger.Finished || p.op.Attention != nil
}

// figuresUnknown reports whether the executor pod was allowed to start but left no result. It also answers for a part
// that is still waiting for a person, and so has no final status.
func (p part) figuresUnknown() bool {
	switch {
	case p.op == nil:
		return false
	case p.op.Status != nil:
		return p.op.Status.FiguresUnknown
	}
	return p.op.PodUID != "" && p.op.Termination.Receipt() == nil
}

// entries returns the cache entries that the part listed. If names are given, it returns only those.
func (p part) entries(ctx context.Context, l *ledger.Ledger, names []string) ([]api.CacheEntry, error) {
	entries := []api.CacheEntry{}
	if p.op == nil {
		return entries, nil
	}
	named := sets.New(names...)
	for record, err := range ledger.Items[api.CacheEntry](l, p.id).All(ctx) {
		if err != nil {
			return nil, err
		}
		if len(names) == 0 || named.Has(record.Value.Name) {
			entries = append(entries, record.Value)
		}
	}
	return entries, nil
}
