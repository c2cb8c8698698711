package registry

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// plan is what a collection has decided to remove, and in which order. Each node that stays has its reason in
// Node.Cause. Executing the plan can keep more nodes, but never removes one that the plan keeps.
type plan struct {
	*observer
	opts     Options
	graph    *graph.Graph
	aside    aside
	evidence evidence
	rules    rules
	// namedBy is the command that has named what goes, or empty if rules decide that.
	namedBy string
	// pullThrough is set for the store of a pull-through cache.
	pullThrough bool
	// space is the volume's when the run began.
	space store.Space
	// approved holds the keys of Options.Approved.
	approved map[string]bool
	// untagged are the images without a tag that only the rules for such images could keep.
	untagged []*untaggedImage
	// room is nil unless the run has a goal of free space.
	room *room
	// held is the result of holders, once that has been called.
	held map[*graph.Node]int
	// noCondemnedFile is set while that file is known not to exist, which saves the requests that would delete it.
	noCondemnedFile bool

	// garbage is everything to remove, and waves is the same in the order of removal.
	garbage []*graph.Node
	waves   [][]*graph.Node
	// journal is the undo record to write before the first removal, or nil if nothing is set aside.
	journal *journal.Journal
	// forecast is empty unless this is a dry run.
	forecast forecast

	// These count the repositories that were removed and the removals that failed. Node.Gone holds the rest of the outcome.
	emptied, failures int
}

// makePlan scans a store and decides what to remove. It writes nothing.
func makePlan(ctx context.Context, s store.Store, opts Options, o *observer) (*plan, error) {
	space, err := s.Space()
	if err != nil {
		return nil, err
	}
	p := &plan{observer: o, opts: opts, rules: compileRules(opts), space: space, approved: opts.approvedKeys()}
	if p.room, err = measureRoom(s, space, opts.Free); err != nil {
		return nil, err
	}
	// On a bucket each read takes a round trip, so the small files are read beside other work.
	var reads sync.WaitGroup
	defer reads.Wait()
	reads.Go(func() { p.evidence.pulls = pulls.Read(ctx, s) })
	if p.graph, err = s.Scan(ctx, o); err != nil {
		return nil, err
	}
	o.Begin("planning", 0)
	var condemned map[string]bool
	reads.Go(func() { condemned = p.readCondemned(ctx, s) })
	if err := p.readJournals(ctx, s); err != nil {
		return nil, err
	}
	reads.Wait()
	if err := p.refuseWithoutPulls(); err != nil {
		return nil, err
	}
	p.mark(ctx, s)
	if err := p.refuseUntraced(condemned); err != nil {
		return nil, err
	}
	if err := p.refuseUnfreed(ctx, s); err != nil {
		return nil, err
	}
	p.addCaveats()
	p.order()
	return p, p.planWindow()
}

// order lists the garbage, and divides it into waves.
func (p *plan) order() {
	p.garbage = p.graph.Garbage()
	var looped []*graph.Node
	p.waves, looped = graph.Waves(p.garbage)
	for _, n := range looped {
		if n.Garbage() {
			p.Warn(n.Dir(), "this link is part of a loop of links, which cannot be removed in a safe order, so it is kept")
			n.Keep(&graph.Cause{Reason: api.KeptDoubt, Detail: "its links form a loop"})
		}
	}
}

// cutoff is the time before which a node must have been last used in order to be removed.
func (p *plan) cutoff() time.Time { return claim.Cutoff(p.asOf(), p.opts.minAge()) }

// asOf is the time from which ages count. For an approved plan that is when it was made, so that nothing is removed only
// because it has aged while people decided.
func (p *plan) asOf() time.Time {
	at := p.opts.PlannedAt
	if !at.IsZero() && at.Before(p.graph.Started) {
		return at
	}
	return p.graph.Started
}

// amount is how much the plan removes. What an ended undo window releases is not counted, because the run that set it aside
// has counted it.
func (p *plan) amount() policy.Amount {
	var planned api.Removed
	for _, n := range p.garbage {
		if n.Garbage() && (!p.aside.purge[n] || p.aside.saved[n] || p.opts.PurgeUndo) {
			tally(n, &planned)
		}
	}
	return policy.Amount{Tags: planned.Tags, Manifests: planned.Manifests, Bytes: planned.Bytes}
}

// assumeExecuted gives the plan the outcome of a run in which every removal succeeds. A dry run reports that.
func (p *plan) assumeExecuted() {
	for _, n := range p.garbage {
		n.Gone = n.Garbage()
	}
	p.emptied = len(p.emptyRepositories())
}

func (p *plan) emptyRepositories() []*graph.Repository {
	return slices.DeleteFunc(slices.Clone(p.graph.Repositories), func(repo *graph.Repository) bool {
		for n := range repo.Nodes() {
			if !n.Gone {
				return true
			}
		}
		return repo.Cluttered
	})
}
