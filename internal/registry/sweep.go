package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

var (
	causeClaimed  = &graph.Cause{Reason: api.KeptClaimed, Detail: "a request used it during the collection"}
	causeCanceled = &graph.Cause{Reason: api.KeptCanceled, Detail: "the collection stopped before it came to it"}
	errNotTried   = errors.New("not tried")
)

// sweep removes what mark left, from the top down. A dry run takes the same path, and skips only the writes.
func (c *collection) sweep(ctx context.Context) error {
	var garbage []*graph.Node
	for n := range c.graph.Nodes() {
		if n.Garbage() {
			garbage = append(garbage, n)
		}
	}
	defer keepEach(garbage, causeCanceled)
	if err := c.beginAside(garbage); err != nil {
		return err
	}
	if !c.opts.DryRun {
		c.emptyTrash()
		defer c.emptyTrash()
		c.noteCondemned()
		defer c.noteCondemned()
		c.Begin("removing", len(garbage))
	}
	waves := graph.Waves(garbage)
	c.keepUnordered(garbage, waves)
	for _, wave := range waves {
		c.sweepWave(ctx, wave)
	}
	if ctx.Err() == nil && !c.opts.DryRun {
		c.removeTombstones(garbage)
		c.removeTemporaries()
	}
	c.removeRepositories(ctx)
	c.endAside(ctx, garbage)
	if ctx.Err() == nil && c.failures > 0 {
		return api.Failed("%d things could not be removed; the warnings name them. No image was harmed", c.failures)
	}
	return ctx.Err()
}

// keepUnordered spares links that lead to each other, which no order can remove safely.
func (c *collection) keepUnordered(garbage []*graph.Node, waves [][]*graph.Node) {
	count := 0
	for _, wave := range waves {
		count += len(wave)
	}
	if count == len(garbage) {
		return
	}
	ordered := map[*graph.Node]bool{}
	for _, n := range slices.Concat(waves...) {
		ordered[n] = true
	}
	for _, n := range garbage {
		if !ordered[n] && n.Garbage() {
			c.Warn(n.Dir(), "its links make a loop; it stays")
			n.Keep(&graph.Cause{Reason: api.KeptDoubt, Detail: "its links make a loop"})
		}
	}
}

// sweepWave reprieves only at its end, which is soon enough: nothing in a wave needs anything else in it.
func (c *collection) sweepWave(ctx context.Context, wave []*graph.Node) {
	results := make([]error, len(wave))
	if !c.opts.DryRun {
		for i := range results {
			results[i] = errNotTried
		}
		parallel.Each(ctx, len(wave), c.removers, func(i int) {
			n, freed := wave[i], int64(0)
			if results[i] = nil; n.Garbage() && !c.setsAside(n) {
				if results[i] = c.remove(n); results[i] == nil {
					freed = n.Size
				}
			}
			c.Advance(freed)
		})
	}
	for i, n := range wave {
		n.Gone = results[i] == nil && n.Garbage()
	}
	for i, n := range wave {
		switch err := results[i]; {
		case err == nil:
		case errors.Is(err, errNotTried):
			n.Keep(causeCanceled)
		case errors.Is(err, claim.ErrClaimed), errors.Is(err, claim.ErrRecent):
			n.Keep(causeClaimed)
		default:
			c.failures++
			c.Warn(n.Dir(), "could not be removed, and stays with all that it needs: "+withoutPath(err).Error())
			n.Keep(&graph.Cause{Reason: api.KeptFailed, Detail: "it could not be removed: " + err.Error()})
		}
	}
}
