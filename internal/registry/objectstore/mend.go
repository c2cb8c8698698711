package objectstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// copiers is how many blobs are copied at once. Each copy holds one part of its upload in memory.
const copiers = 4

// PutBlob needs no condition, because a push could only write the same bytes.
func (s *Store) PutBlob(ctx context.Context, d layout.Digest, content io.Reader) error {
	if !s.restorer.protected() {
		return errLapsed
	}
	return s.upload(ctx, layout.BlobData(d), store.Verified(content, d))
}

func (c *client) upload(ctx context.Context, name string, content io.Reader) error {
	return c.failure("write", name, c.driver.Upload(ctx, c.root.Key(name), content))
}

// eviction is the attempt to quarantine one blob.
type eviction struct {
	digest layout.Digest
	// read is the object as it was before it was copied.
	read driver.Object
	err  error
}

// Quarantine copies the blobs first, and then deletes them under a notice. quarantine.pml is a model of that.
func (s *Store) Quarantine(ctx context.Context, blobs []layout.Digest, observer graph.Observer) []error {
	if err := s.requireExpiry(ctx); err != nil {
		return slices.Repeat([]error{err}, len(blobs))
	}
	all := make([]*eviction, len(blobs))
	// Every blob is tried even after ctx has ended, so that each gets an error.
	parallel.Each(context.WithoutCancel(ctx), len(all), copiers, func(i int) {
		all[i] = &eviction{digest: blobs[i]}
		all[i].err = s.copyDamaged(ctx, all[i])
		observer.Advance(0)
	})
	copied := slices.DeleteFunc(slices.Clone(all), func(e *eviction) bool { return e.err != nil })
	for batch := range slices.Chunk(copied, pageSize) {
		err := s.evict(ctx, batch, observer)
		for _, e := range batch {
			e.err = cmp.Or(e.err, err)
		}
	}
	failures := make([]error, len(all))
	for i, e := range all {
		failures[i] = e.err
	}
	return failures
}

// copyDamaged hashes a blob while it copies it, and lets the copy appear only if the blob is damaged.
func (s *Store) copyDamaged(ctx context.Context, e *eviction) (err error) {
	data := layout.BlobData(e.digest)
	if e.read, err = s.driver.Stat(ctx, s.root.Key(data)); err != nil {
		return s.failure("read", data, err)
	}
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		verdict := cmp.Or(store.Verify(ctx, s, data, e.digest, to), store.ErrNotDamaged)
		if errors.Is(verdict, manifest.ErrCorrupt) {
			verdict = nil
		}
		to.CloseWithError(verdict)
	}()
	return s.upload(ctx, quarantine.Path(e.digest), from)
}

// evict deletes those of the blobs that are still the objects which were copied. If it returns an error, it has deleted none.
func (s *Store) evict(ctx context.Context, batch []*eviction, observer graph.Observer) error {
	names := make([]id, len(batch))
	for i, e := range batch {
		names[i] = idOf(layout.Blob(e.digest))
	}
	p := s.newPermit(admission)
	if s.brief.Load() {
		p = s.newPermit(briefAdmission)
	}
	// A cancellation does not interrupt the notice or the deletes. Their outcome would be unknown, and pushes would wait.
	notice, steady := newNotice(p), context.WithoutCancel(ctx)
	defer (&sweep{Store: s, Observer: observer}).endNotice(steady, notice, p)
	if err := s.WriteFile(steady, notice, encode(names, lifeOf(notice), history{})); err != nil {
		return err
	}
	s.gateClaims = claims{history: newHistory(), read: map[string]bool{}}
	if _, err := s.outwaitGates(ctx, names); err != nil {
		return err
	}
	parallel.Each(steady, len(batch), connections, func(i int) { batch[i].err = s.unchanged(ctx, batch[i]) })
	var doomed []string
	for _, e := range batch {
		if e.err == nil {
			doomed = append(doomed, layout.BlobData(e.digest))
		}
	}
	failures := s.deleteAll(steady, p, doomed)
	for _, e := range batch {
		e.err = cmp.Or(e.err, failures[layout.BlobData(e.digest)])
	}
	return nil
}

// unchanged returns nil if the blob is still the object that was copied.
func (s *Store) unchanged(ctx context.Context, e *eviction) error {
	now, err := s.driver.Stat(ctx, e.read.Key)
	if err != nil {
		return s.failure("read", layout.BlobData(e.digest), err)
	}
	if now.ETag != e.read.ETag || !now.Modified.Equal(e.read.Modified) {
		return store.ErrNotDamaged
	}
	return nil
}
