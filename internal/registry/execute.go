package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

var (
	causeClaimed  = &graph.Cause{Reason: api.KeptClaimed, Detail: "a request used it during the collection"}
	causeCanceled = &graph.Cause{Reason: api.KeptCanceled, Detail: "the collection stopped before reaching it"}
	errNotTried   = errors.New("the removal was not tried")
)

// execute removes the plan's garbage wave by wave: tags and manifests first, and blobs last.
func (p *plan) execute(ctx context.Context, s store.Store, w store.Writer) (err error) {
	if err := p.writeJournal(ctx, w); err != nil {
		keepEach(p.garbage, causeCanceled)
		return err
	}
	sweep := w.BeginSweep(p.graph, p.cutoff(), p.observer)
	p.noteCondemned(ctx, w)
	defer p.noteCondemned(context.WithoutCancel(ctx), w)
	p.Begin("removing", len(p.garbage))
	before := sync.OnceValue(func() store.Space {
		space, _ := s.Space() // proveFreed reads the space again, and reports an error then.
		return space
	})
	for _, wave := range p.waves {
		if slices.ContainsFunc(wave, isBlob) {
			before()
		}
		if err = p.removeWave(ctx, s, sweep, wave); err != nil {
			break
		}
	}
	keepEach(p.garbage, causeCanceled)
	p.emptied = sweep.End(ctx, p.emptyRepositories())
	p.trimJournal(context.WithoutCancel(ctx), w)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	p.deleteEndedJournals(ctx, w)
	if p.failures > 0 {
		return api.Failed("%d of the collection's steps failed, and the warnings name their files. No image was harmed", p.failures)
	}
	if p.room != nil {
		return p.proveFreed(ctx, s, w, before())
	}
	return nil
}

// removeWave removes one wave, and then keeps each node that remains, with everything that it needs. That is early
// enough, because no node needs another of its own wave.
func (p *plan) removeWave(ctx context.Context, s store.Store, sweep store.Sweep, wave []*graph.Node) error {
	if err := p.keepNewHolds(ctx, s); err != nil {
		return err
	}
	doomed := make([]*graph.Node, 0, len(wave))
	for _, n := range wave {
		if n.Garbage() && !p.setsAside(n) {
			doomed = append(doomed, n)
			continue
		}
		n.Gone = n.Garbage() // A blob that is set aside stays in the store, but no longer belongs to the registry.
		p.Advance(0)
	}
	results := slices.Repeat([]error{errNotTried}, len(doomed))
	err := sweep.Remove(ctx, doomed, func(i int, err error) {
		results[i] = err
		if err != nil {
			p.Advance(0)
			return
		}
		p.Advance(doomed[i].Size())
	})
	for i, n := range doomed {
		n.Gone = results[i] == nil
	}
	for i, n := range doomed {
		switch err := results[i]; {
		case err == nil:
		case errors.Is(err, errNotTried):
			n.Keep(causeCanceled)
		case errors.Is(err, claim.ErrClaimed), errors.Is(err, claim.ErrRecent):
			n.Keep(causeClaimed)
		default:
			p.failures++
			p.Warn(n.Dir(), "could not be removed, so it is kept with everything that it needs: "+layout.WithoutPath(err).Error())
			n.Keep(&graph.Cause{Reason: api.KeptFailed, Detail: "it could not be removed: " + err.Error()})
		}
	}
	return err
}
