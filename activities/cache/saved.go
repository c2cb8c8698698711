package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// savedID is the scan or dry run that a clean takes its entries from, or "".
func savedID(r api.CacheCleanRequest) string { return cmp.Or(r.Scan, r.Plan) }

func loadSaved(ctx context.Context, l *ledger.Ledger, r api.CacheCleanRequest) (*activities.Operation, error) {
	id, what, workflow := r.Scan, "scan", api.WorkflowCacheScan
	if r.Plan != "" {
		id, what, workflow = r.Plan, "dry run", api.WorkflowCacheClean
	}
	saved, err := activities.Load(ctx, l, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil, api.BadInput(`there is no %s %s; "drydock list" shows those that there are`, what, id)
	case err != nil:
		return nil, err
	case saved.Workflow != workflow || (saved.Snapshot != nil && !saved.Plan.ReadOnly):
		return nil, api.BadInput("operation %s is not a %s of a cache", id, what)
	case saved.Target != r.Target:
		return nil, api.BadInput("%s %s is of target %s, not %s", what, id, saved.Target, r.Target)
	case saved.Phase != ledger.Finished || saved.Snapshot == nil || saved.Outcome == api.OutcomeCanceled:
		return nil, api.Refused("%s %s has not run to its end; wait for it, or run another", what, id)
	}
	return saved, nil
}

// savedNodes returns the nodes on which a saved list leaves something to do. Unless entries are named,
// a node that the list failed on is one, so that the clean does not pass over it in silence.
func savedNodes(ctx context.Context, l *ledger.Ledger, r api.CacheCleanRequest) (nodes []string, err error) {
	saved, err := loadSaved(ctx, l, r)
	if err != nil {
		return nil, err
	}
	s, err := specOf[spec](saved)
	if err != nil {
		return nil, err
	}
	visited, missing := narrow(s.Nodes, r.Nodes)
	if missing != "" {
		return nil, api.BadInput("%s did not visit node %s", saved.ID, missing)
	}
	seen := map[string]bool{}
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
				seen[entry.Name] = true
			}
		}
		if len(entries) > 0 || (len(r.Entries) == 0 && (p.problem != nil || p.report.Leftovers > 0)) {
			nodes = append(nodes, node)
		}
	}
	for _, name := range r.Entries {
		if !seen[name] {
			return nil, api.BadInput("scan %s lists no entry %q on the chosen nodes", saved.ID, name)
		}
	}
	return nodes, nil
}

// part is what the ledger has of one node's operation.
type part struct {
	id string
	// op is nil if it never began.
	op      *activities.Operation
	report  api.CacheNodeReport
	problem *api.Error
}

func loadPart(ctx context.Context, l *ledger.Ledger, parent *activities.Operation, node string) (part, error) {
	p := part{id: api.CacheNodeID(parent.ID, node)}
	op, err := activities.Load(ctx, l, p.id)
	if errors.Is(err, ledger.ErrNotFound) {
		p.problem = &api.Error{Cause: api.CauseFailed, Message: "its workflow did not begin"}
		if parent.Ending != nil && parent.Ending.Cause == api.CauseCanceled {
			p.problem.Cause = api.CauseCanceled
		}
		return p, nil
	} else if err != nil {
		return p, err
	}
	if request, _ := api.Decode[api.CacheNodeRequest](op.Request); request != (api.CacheNodeRequest{Target: parent.Target, Parent: parent.ID, Node: node}) {
		p.problem = api.AsError(api.Refused("its ID belongs to another request"))
		return p, nil
	}
	p.op, p.problem = op, api.AsError(op.Result().Err())
	if p.problem == nil && op.Termination != nil && op.Termination.LogLost != "" && op.Plan.ReadOnly {
		p.problem = api.AsError(api.Failed("its list of entries was lost with the executor's log: %s", op.Termination.LogLost))
	}
	if op.Report == nil {
		return p, nil
	}
	return p, json.Unmarshal(op.Report, &p.report)
}

// settled reports whether only a person can change what the part has to say.
func (p part) settled() bool {
	return p.op == nil || p.op.Phase == ledger.Finished || p.op.Attention != nil
}

// figuresUnknown holds too while a part waits for a person with no receipt.
func (p part) figuresUnknown() bool {
	if p.op == nil || p.op.Status != nil {
		return p.op != nil && p.op.Status.FiguresUnknown
	}
	return p.op.PodUID != "" && p.op.Termination.Receipt() == nil
}

// entries returns the part's list, or only the named entries of it.
func (p part) entries(ctx context.Context, l *ledger.Ledger, names []string) ([]api.CacheEntry, error) {
	entries := []api.CacheEntry{}
	if p.op == nil {
		return entries, nil
	}
	named := map[string]bool{}
	for _, name := range names {
		named[name] = true
	}
	for record, err := range ledger.Items[api.CacheEntry](l, p.id).All(ctx) {
		if err != nil {
			return nil, err
		}
		if len(names) == 0 || named[record.Value.Name] {
			entries = append(entries, record.Value)
		}
	}
	return entries, nil
}
