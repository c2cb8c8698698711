package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// A push that needs one key of a batch waits for them all, but the bucket is idle for two round trips between batches. So a
// batch is as large as the bucket deletes in batchTime, within these limits.
const (
	batchTime       = 3 * time.Second
	fewestBatchKeys = deleters * pageSize
	mostBatchKeys   = 6 * fewestBatchKeys
)

// sweep removes garbage in batches, each under a notice of its own.
type sweep struct {
	*Store
	graph.Observer
	claims *claims
	cutoff time.Time
	// batchKeys is about how many keys are deleted under the next notice.
	batchKeys int
}

// removal is one node of a batch. The names in first must be gone before those in last are deleted.
type removal struct {
	index       int
	node        *graph.Node
	name        id
	first, last []string
	err         error
}

func (s *Store) BeginSweep(_ *graph.Graph, cutoff time.Time, observer graph.Observer) store.Sweep {
	started := &sweep{Store: s, Observer: observer, claims: &s.scanned.claims, cutoff: cutoff, batchKeys: fewestBatchKeys}
	return s.scanned.cache.updateDuring(started, observer)
}

func (s *sweep) SetCutoff(cutoff time.Time) { s.cutoff = cutoff }

func (s *sweep) Remove(ctx context.Context, wave []*graph.Node, done func(i int, err error)) error {
	for next := 0; next < len(wave) && ctx.Err() == nil; {
		var batch []*removal
		keys, began := 0, time.Now()
		for ; next < len(wave) && keys < s.batchKeys; next++ {
			r := s.removalOf(next, wave[next])
			if s.isClaimed(r.name) { // Leaving it out of the notice saves its next request a wait.
				done(next, claim.ErrClaimed)
				continue
			}
			batch, keys = append(batch, r), keys+max(1, len(r.first)+len(r.last))
		}
		if err := s.removeBatch(ctx, batch); err != nil {
			return api.Failed("the collection stopped early: %v. No image was harmed", err)
		}
		s.batchKeys = nextBatchKeys(s.batchKeys, keys, time.Since(began))
		for _, r := range batch {
			done(r.index, r.err)
		}
	}
	return ctx.Err()
}

// nextBatchKeys returns the size of the batch after one that took some time for some keys. A small and quick batch says
// nothing, because its time went to round trips.
func nextBatchKeys(size, keys int, took time.Duration) int {
	if keys < fewestBatchKeys && took < batchTime {
		return size
	}
	fitting := time.Duration(keys) * batchTime / max(took, time.Millisecond)
	return int(min(max(fitting, fewestBatchKeys), mostBatchKeys))
}

func (s *sweep) isClaimed(name id) bool { return s.claims.uses[name].last() >= s.cutoff.UnixNano() }

// pulledSinceScan reports whether n is a tag whose image was pulled during the run. A pull by digest is a use of the tag too.
func (s *sweep) pulledSinceScan(n *graph.Node) bool {
	if n.Kind != graph.Tag {
		return false
	}
	image := n.Manifest()
	return image != nil && s.claims.uses[idOf(image.Dir())].accepted > image.Used
}

// removalOf lists only the keys that the scan recognized.
func (s *sweep) removalOf(index int, n *graph.Node) *removal {
	dir := n.Dir()
	r := &removal{index: index, node: n, name: idOf(dir)}
	r.last = slices.Clone(n.Parts())
	for _, other := range n.History() {
		if n.Kind == graph.Tag {
			r.first = append(r.first, n.Repo.Dir.History(n.Name(), other.Digest())+"/"+layout.Link)
		} else if !other.Gone {
			r.last = append(r.last, n.Repo.Dir.History(other.Name(), n.Digest())+"/"+layout.Link)
		}
	}
	switch {
	case n.Kind == graph.Tag:
		// A tag is listed for as long as it has any key, and one that has a history but no link looks damaged.
		r.first, r.last = append(r.first, r.last...), []string{dir + "/" + layout.CurrentLink}
	case n.State != graph.Present || n.Kind == graph.Upload:
	case n.Kind == graph.Blob:
		r.last = append(r.last, dir+"/"+layout.Data)
	default:
		r.last = append(r.last, dir+"/"+layout.Link)
	}
	return r
}

// removeBatch has deleted nothing if it returns an error.
func (s *sweep) removeBatch(ctx context.Context, batch []*removal) error {
	if len(batch) == 0 {
		return nil
	}
	if len(s.claims.read) > pageSize {
		_ = s.claims.merge(ctx) // Without the summary, each batch only takes longer to list the claims.
	}
	s.writeTombstones(ctx, batch)
	if !s.brief.Load() {
		return s.removeUnder(ctx, s.newPermit(admission), batch)
	}
	tried, p := slices.DeleteFunc(slices.Clone(batch), func(r *removal) bool { return r.err != nil }), s.newPermit(briefAdmission)
	if err := s.removeUnder(ctx, p, batch); err != nil {
		return err
	}
	const clockError = 3 * time.Second
	if s.now().Sub(p.Signed) > briefAdmission-clockError {
		s.brief.Store(false)
		s.repeatRejected(ctx, tried)
	}
	return nil
}

// repeatRejected gives a long permit to the removals that a slow bucket may have rejected because their brief one expired.
func (s *sweep) repeatRejected(ctx context.Context, batch []*removal) {
	batch = slices.DeleteFunc(batch, func(r *removal) bool { return !errors.Is(r.err, driver.ErrRejected) })
	if len(batch) == 0 || ctx.Err() != nil {
		return
	}
	for _, r := range batch {
		r.err = nil
	}
	if err := s.removeUnder(ctx, s.newPermit(admission), batch); err != nil {
		for _, r := range batch {
			r.err = err
		}
	}
}

// removeUnder writes a notice, reads the claims, and deletes what they do not hold. If it returns an error, it has deleted
// nothing.
func (s *sweep) removeUnder(ctx context.Context, p *driver.Permit, batch []*removal) error {
	names := make([]id, len(batch))
	for i, r := range batch {
		names[i] = r.name
	}
	notice := newNotice(p)
	// A cancellation does not interrupt the notice or the deletes. Their outcome would be unknown, and pushes would wait.
	steady := context.WithoutCancel(ctx)
	defer s.endNotice(steady, notice, p)
	if err := s.WriteFile(steady, notice, encode(names, lifeOf(notice), history{})); err != nil {
		return err
	}
	if err := s.claims.refresh(ctx); err != nil {
		return err
	}
	for _, r := range batch {
		if s.isClaimed(r.name) || s.pulledSinceScan(r.node) {
			r.err = claim.ErrClaimed
		}
	}
	s.abortUploads(steady, p, batch)
	s.deleteStep(steady, p, batch, func(r *removal) []string { return r.first })
	s.deleteStep(steady, p, batch, func(r *removal) []string { return r.last })
	return nil
}

// deleteStep deletes some names of each removal that has neither failed nor been spared.
func (s *sweep) deleteStep(ctx context.Context, p *driver.Permit, batch []*removal, namesOf func(*removal) []string) {
	var names []string
	for _, r := range batch {
		if r.err == nil {
			names = append(names, namesOf(r)...)
		}
	}
	failures := s.deleteAll(ctx, p, names)
	for _, r := range batch {
		for _, name := range namesOf(r) {
			r.err = cmp.Or(r.err, failures[name])
		}
	}
}

func (s *sweep) abortUploads(ctx context.Context, p *driver.Permit, batch []*removal) {
	uploads := slices.DeleteFunc(slices.Clone(batch), func(r *removal) bool { return r.node.Kind != graph.Upload || r.err != nil })
	parallel.Each(ctx, len(uploads), connections, func(i int) {
		r := uploads[i]
		for _, m := range s.scanned.uploads[r.node.Dir()] {
			r.err = cmp.Or(r.err, s.abort(ctx, p, m))
		}
	})
}

// endNotice deletes a notice once it has lingered. If a delete may still land, the notice must stand until it is void.
func (s *sweep) endNotice(ctx context.Context, notice string, p *driver.Permit) {
	blocked := fmt.Sprintf("pushes that need something from this batch are refused for up to %s", api.Duration(lifeOf(notice)))
	if p.Unclear.Load() {
		s.Warn(notice, "a delete had no clear answer and may still take effect, so "+blocked)
		return
	}
	s.lingering.Go(func() {
		if !s.alone {
			time.Sleep(linger)
		}
		if err := s.Delete(ctx, notice); err != nil {
			s.Warn(notice, fmt.Sprintf("this notice could not be deleted (%v), so %s", layout.WithoutPath(err), blocked))
		}
	})
}

// tombstoneOf returns the name of the mark that a removed manifest leaves.
func tombstoneOf(n *graph.Node) string {
	return tombstonesDir + "/" + url.QueryEscape(n.Repo.Name()) + "@" + n.Name()
}

// writeTombstones comes before the removals, so that a crash cannot lose a mark. A scan ignores the mark of a manifest
// that still exists.
func (s *sweep) writeTombstones(ctx context.Context, batch []*removal) {
	marked := slices.DeleteFunc(slices.Clone(batch), func(r *removal) bool {
		return r.node.State != graph.Present || !r.node.NeedsTombstone()
	})
	parallel.Each(ctx, len(marked), connections, func(i int) {
		marked[i].err = s.WriteFile(ctx, tombstoneOf(marked[i].node), []byte("removed\n"))
	})
	for _, r := range marked {
		s.scanned.tombstones[tombstoneOf(r.node)] = s.now()
	}
}

// End removes no repository, because one without keys has left the catalog by itself.
func (s *sweep) End(ctx context.Context, empty []*graph.Repository) int {
	if ctx.Err() != nil {
		return len(empty)
	}
	var chores sync.WaitGroup
	chores.Go(func() { s.discard(ctx, s.leftovers()) })
	s.abortCopies(ctx)
	if s.claims.forget(s.scanned.Graph, s.cutoff) || len(s.claims.read) > 1 {
		if err := s.claims.merge(ctx); err != nil {
			s.Warn(claimsDir, "the claims could not be merged, so the next run has more of them to read: "+layout.WithoutPath(err).Error())
		}
	}
	chores.Wait()
	return len(empty)
}

// leftovers returns the marks that no signature tag needs any more, and the old temporary files beside nodes that stay.
// The S3 driver writes no temporary files, but a store that was copied from a filesystem may have them.
func (s *sweep) leftovers() (names []string) {
	for n := range s.scanned.Graph.Nodes() {
		switch {
		case n.Kind == graph.Revision && (n.Gone || n.State == graph.Hollow) && n.NeedsTombstone():
			delete(s.scanned.tombstones, tombstoneOf(n))
		case !n.Gone && n.Kind != graph.Upload && n.State == graph.Present && len(n.Parts()) > 0 && n.Cause.Reason != api.KeptDoubt:
			for _, part := range n.Parts() {
				if s.scanned.temporaries[part].Before(s.cutoff) {
					names = append(names, part)
				}
			}
		}
	}
	for name := range s.scanned.tombstones {
		names = append(names, name)
	}
	return names
}

// abortCopies aborts the idle multipart uploads that interrupted copies left under the names of blobs. That needs no
// notice, because an abort cannot touch a finished blob.
func (s *sweep) abortCopies(ctx context.Context) {
	for dir, copies := range s.scanned.copies {
		for _, m := range copies {
			if m.modified.IsZero() || !m.modified.Add(lifetime).Before(s.cutoff) || s.isClaimed(idOf(dir)) {
				continue
			}
			if err := s.abort(ctx, s.newPermit(admission), m); err != nil {
				s.Warn(m.name, "an interrupted copy of this blob could not be aborted: "+layout.WithoutPath(err).Error())
			}
		}
	}
}
