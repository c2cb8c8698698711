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
	condemned, err := p.read(ctx, s)
	if err != nil {
		return nil, err
	}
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

// read scans the store, and reads Drydock's own files. On a bucket each of those takes a round trip, so a run that has the
// lock reads them during the scan. A hold that is placed later is still obeyed, because it claims its image. A dry run
// reads them afterwards, so that they explain whatever another collection has removed meanwhile.
func (p *plan) read(ctx context.Context, s store.Store) (condemned map[string]bool, err error) {
	var reads sync.WaitGroup
	var journals, holds []*journal.Journal
	var unreadable error
	readRecords := sync.OnceFunc(func() {
		reads.Go(func() { condemned = p.readCondemned(ctx, s) })
		reads.Go(func() { journals, holds, unreadable = p.fetchJournals(ctx, s) })
	})
	reads.Go(func() { p.evidence.pulls = pulls.Read(ctx, s) })
	if !p.opts.DryRun {
		readRecords()
	}
	if p.graph, err = s.Scan(ctx, p.observer); err != nil {
		reads.Wait()
		return nil, err
	}
	p.Begin("planning", 0)
	readRecords()
	reads.Wait()
	p.applyJournals(s, journals, holds)
	return condemned, unreadable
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
