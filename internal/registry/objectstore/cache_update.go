package objectstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// packWriters is how many packs are compressed and written at once.
const packWriters = 4

// updatingSweep is a sweep that also updates the cache. It deletes no blob before the cache has dropped every manifest
// that is to go, so that the cache holds no removed manifest wherever the run is killed.
type updatingSweep struct {
	store.Sweep
	cache    *manifestCache
	observer graph.Observer
	starting sync.Once
	updating sync.WaitGroup
}

// updateDuring must be called when the plan is complete. The plan's garbage only shrinks after that.
func (c *manifestCache) updateDuring(sweep store.Sweep, observer graph.Observer) store.Sweep {
	for _, p := range slices.Concat(c.stored, c.fresh) {
		all := len(p.blobs)
		p.blobs = slices.DeleteFunc(p.blobs, (*graph.Node).Garbage)
		// A pack that the scan has not read has no blobs, and holds nothing that a repository needs.
		p.outdated = p.outdated || len(p.blobs) < all || all == 0
	}
	return &updatingSweep{Sweep: sweep, cache: c, observer: observer}
}

func (s *updatingSweep) start(ctx context.Context) {
	s.starting.Do(func() {
		s.updating.Go(func() { s.cache.update(ctx, s.observer) })
	})
}

func (s *updatingSweep) Remove(ctx context.Context, wave []*graph.Node, done func(i int, err error)) error {
	s.start(ctx)
	if slices.ContainsFunc(wave, func(n *graph.Node) bool { return n.Kind == graph.Blob }) {
		s.updating.Wait()
	}
	return s.Sweep.Remove(ctx, wave, done)
}

func (s *updatingSweep) End(ctx context.Context, empty []*graph.Repository) int {
	s.start(ctx)
	defer s.updating.Wait()
	return s.Sweep.End(ctx, empty)
}

// update replaces the outdated packs. Its failures are only warnings.
func (c *manifestCache) update(ctx context.Context, observer graph.Observer) {
	warn := func(name, consequence string, err error) {
		if err != nil && ctx.Err() == nil {
			observer.Warn(name, fmt.Sprintf("%s: %v", consequence, layout.WithoutPath(err)))
		}
	}
	lingers := func(name, problem string, err error) {
		if err == nil {
			return
		}
		warn(name, problem+", so it may hold copies of removed manifests until the next collection", err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lingering = append(c.lingering, api.Warning{Path: name, Message: fmt.Sprintf("%s: %v", problem, layout.WithoutPath(err))})
	}
	if c.unlisted != nil {
		lingers(cacheDir, "the cache of manifests could not be listed", c.unlisted)
		return
	}
	w := &packWriter{bucket: c.bucket, written: map[string]bool{}}
	warn(cacheDir, "the cache of manifests could not be written, so the next run makes more requests", c.rewrite(ctx, w))
	obsolete := c.strays
	for _, p := range c.stored {
		if p.outdated && !w.written[p.first] {
			obsolete = append(obsolete, packPrefix+p.first)
		}
	}
	parallel.Each(ctx, len(obsolete), connections, func(i int) {
		lingers(obsolete[i], "this part of the cache of manifests could not be deleted", c.bucket.Delete(ctx, obsolete[i]))
	})
}

// StaleCopies names the parts of the cache that may still hold what the latest sweep removed. That sweep must have ended.
func (s *Store) StaleCopies() []api.Warning { return s.scanned.cache.lingering }

// rewrite merges what stays of the outdated packs into new ones. It goes in the order of keys, and so holds only a few
// packs in memory.
func (c *manifestCache) rewrite(ctx context.Context, w *packWriter) error {
	packs := slices.Concat(c.stored, c.fresh)
	c.fresh = nil
	slices.SortFunc(packs, byFirstKey)
	w.writers.SetLimit(packWriters)
	for _, p := range packs {
		if !p.outdated || w.size > 3*packSize {
			w.flush(ctx, p.first, !p.outdated)
		}
		if p.outdated && len(p.blobs) > 0 {
			w.add(c.survivors(ctx, p))
		}
	}
	w.flush(ctx, string(unicode.MaxRune), true)
	return w.writers.Wait()
}

// survivors returns those manifests of a pack whose blobs stay.
func (c *manifestCache) survivors(ctx context.Context, p *pack) (manifests []cachedManifest) {
	if p.packed == nil {
		manifests, _ = c.read(ctx, p) // The next run reads from their blobs any that are lost here.
	} else {
		manifests, _ = decodePack(p.packed) // This run has encoded it.
		for i := range manifests {
			manifests[i].fresh = true
		}
	}
	stays := make(map[layout.Digest]bool, len(p.blobs))
	for _, blob := range p.blobs {
		stays[blob.Digest()] = true
	}
	p.packed, p.blobs = nil, nil
	return slices.DeleteFunc(manifests, func(m cachedManifest) bool { return !stays[m.digest()] })
}

// packWriter divides manifests into packs, and writes those.
type packWriter struct {
	bucket *client
	// pending are the manifests that are in no pack yet, and size is their bytes.
	pending []cachedManifest
	size    int
	writers errgroup.Group

	mu sync.Mutex
	// written has the first key of each pack that was written. failed is set once one could not be.
	written map[string]bool
	failed  bool
}

func (w *packWriter) add(manifests []cachedManifest) {
	w.pending, w.size = append(w.pending, manifests...), w.size+sizeOf(manifests)
}

func sizeOf(manifests []cachedManifest) (size int) {
	for _, m := range manifests {
		size += m.size()
	}
	return size
}

// flush writes packs of the manifests whose keys are below a limit. Unless all is set, it leaves enough for a last pack.
func (w *packWriter) flush(ctx context.Context, limit string, all bool) {
	slices.SortFunc(w.pending, func(a, b cachedManifest) int {
		if order := cmp.Compare(a.key, b.key); order != 0 || a.fresh == b.fresh {
			return order
		}
		if a.fresh {
			return -1
		}
		return 1
	})
	w.pending = slices.CompactFunc(w.pending, func(a, b cachedManifest) bool { return a.key == b.key })
	ready := sort.Search(len(w.pending), func(i int) bool { return w.pending[i].key >= limit })
	next := 0
	for left := sizeOf(w.pending[:ready]); left > 2*packSize || all && left > 0; {
		first, goal := next, left-packSize
		if left <= 2*packSize {
			goal = 0
		}
		for ; left > goal; next++ {
			left -= w.pending[next].size()
		}
		w.write(ctx, w.pending[first:next])
	}
	w.pending = slices.Clone(w.pending[next:])
	w.size = sizeOf(w.pending)
}

// write gives up after the first failure, because a bucket that refuses one pack would delay the collection for each.
func (w *packWriter) write(ctx context.Context, manifests []cachedManifest) {
	w.writers.Go(func() error {
		w.mu.Lock()
		failed := w.failed
		w.mu.Unlock()
		if failed {
			return nil
		}
		first := manifests[0].key
		err := w.bucket.WriteFile(ctx, packPrefix+first, encodePack(manifests))
		w.mu.Lock()
		defer w.mu.Unlock()
		w.written[first], w.failed = err == nil, w.failed || err != nil
		return err
	})
}
