package cache

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// These limits keep a report small however many nodes there are. What is left out is in the report of each node's child
// operation, called a part.
const (
	maxProblems = 50
	maxWarnings = 100
)

func newReport(dryRun bool, nodes int) api.CacheReport {
	return api.CacheReport{
		CacheFigures: api.CacheFigures{DryRun: dryRun, Warnings: []api.Warning{}},
		Nodes:        api.CacheNodeCounts{Total: nodes}, Problems: []api.CacheProblem{},
	}
}

// gather combines the reports and entry lists of the parts, and stores them as those of the parent. It is idempotent.
func gather(ctx context.Context, l *ledger.Ledger, op *activities.Operation) (report api.CacheReport, err error) {
	s, err := activities.SpecOf[spec](op)
	if err != nil {
		return report, err
	}
	report = newReport(op.Workflow == api.WorkflowCacheClean && op.Plan.ReadOnly, len(s.Nodes))
	for i, node := range s.Nodes {
		var p part
		// A part's record can still be unfinished after its workflow or its parent's has ended. Its own restore step,
		// or recovery, then finishes it.
		err := activities.Until(ctx, 0, func(ctx context.Context) (err error) {
			p, err = loadPart(ctx, l, op, node)
			if err == nil && !p.settled() {
				return kube.Waiting("operation %s has not ended", p.id)
			}
			return err
		})
		if err != nil {
			return report, err
		}
		count(&report, node, p)
		if err := copyEntries(ctx, l, op.ID, i, p); err != nil {
			return report, err
		}
	}
	urgency := map[api.Cause]int{api.CauseNeedsAttention: -2, api.CauseFailed: -1, api.CauseCanceled: 1}
	slices.SortStableFunc(report.Problems, func(a, b api.CacheProblem) int { return cmp.Compare(urgency[a.Cause], urgency[b.Cause]) })
	report.Problems = report.Problems[:min(len(report.Problems), maxProblems)]
	return report, activities.SetReport(ctx, l, op.ID, report)
}

// copyEntries adds a part's entries to its parent's list. The ledger sorts a list by record name, so the names are chosen to
// put the largest entries of all nodes first.
func copyEntries(ctx context.Context, l *ledger.Ledger, id string, node int, p part) error {
	entries, err := p.entries(ctx, l, nil)
	if err != nil {
		return err
	}
	records := make([]ledger.Record[api.CacheEntry], len(entries))
	for i, entry := range entries {
		entry.Source = p.report.Source
		records[i] = ledger.Record[api.CacheEntry]{Name: fmt.Sprintf("%019d%05d%06d", math.MaxInt64-entry.Bytes, node, i), Value: entry}
	}
	return ledger.Items[api.CacheEntry](l, id).Put(ctx, records...)
}

func count(report *api.CacheReport, node string, p part) {
	report.Found.Add(p.report.Found)
	report.Removed.Add(p.report.Removed)
	report.Trimmed.Add(p.report.Trimmed)
	report.Reprieved += p.report.Reprieved
	report.Leftovers += p.report.Leftovers
	report.WarningsOmitted += p.report.WarningsOmitted
	warnings := p.report.Warnings
	if p.figuresUnknown() {
		report.Nodes.FiguresUnknown++
		warnings = append(warnings, api.Warning{
			Path: ".", Message: "the executor's pod ended without a result, so the totals leave out what it did on this node",
		})
	}
	for _, warning := range warnings {
		warning.Path = node + ":" + warning.Path
		if len(report.Warnings) < maxWarnings {
			report.Warnings = append(report.Warnings, warning)
		} else {
			report.WarningsOmitted++
		}
	}
	if p.problem == nil {
		report.Nodes.Succeeded++
		return
	}
	report.Problems = append(report.Problems, api.CacheProblem{
		Node: node, ID: p.id, Cause: p.problem.Cause, Message: fmt.Sprintf("%.1000s", p.problem.Message),
	})
	switch p.problem.Cause {
	case api.CauseNeedsAttention:
		report.Nodes.NeedsAttention++
	case api.CauseRefused, api.CauseBadInput:
		report.Nodes.Refused++
	case api.CauseCanceled:
		report.Nodes.Canceled++
	default:
		report.Nodes.Failed++
	}
}

// verdict returns the error with which an operation with this report ends, or nil. The operation counts as refused only
// if nothing was removed on any node.
func verdict(report api.CacheReport) error {
	nodes := report.Nodes
	if nodes.Succeeded == nodes.Total {
		return nil
	}
	cause := api.CauseFailed
	unchanged := report.DryRun || report.Removed == (api.CacheAmount{})
	switch {
	case nodes.NeedsAttention > 0:
		cause = api.CauseNeedsAttention
	case nodes.Failed > 0:
	case nodes.Canceled == nodes.Total:
		cause = api.CauseCanceled
	case nodes.Canceled == 0 && unchanged:
		cause = api.CauseRefused
	}
	first := report.Problems[0]
	if nodes.Total == 1 {
		return api.Errorf(cause, "node %s: %s", first.Node, first.Message)
	}
	return api.Errorf(cause, "%d of %d nodes did not succeed; node %s: %s",
		nodes.Total-nodes.Succeeded, nodes.Total, first.Node, first.Message)
}
