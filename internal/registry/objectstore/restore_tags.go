package objectstore

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// conditionalBatch is how many tags share one announcement of their ranks on a server with conditional writes.
const conditionalBatch = 1000

// tagWrite is the attempt to restore one tag.
type tagWrite struct {
	store.Tag
	// began is a time before the tag was first seen to be missing.
	began time.Time
	// unchanged holds only while the tag's link is as it was last read, which is missing or damaged.
	unchanged driver.Conditions
	// earlier is the tag's history before the write. Only a server without conditional writes needs it.
	earlier []object
	// end reports the digest that the tag had, or "" if it was restored. ended is set once that is known.
	end   func(existing layout.Digest)
	ended bool
}

// PutTags takes each tag through the same steps as if it were alone. The tags of a batch only share the objects that announce
// those steps.
func (s *Store) PutTags(ctx context.Context, tags []store.Tag, done func(i int, existing layout.Digest)) error {
	put, size := s.putTagsExclusively, exclusiveBatch
	if s.conditional {
		put, size = s.putTagsConditionally, conditionalBatch
	}
	for first := 0; first < len(tags); first += size {
		var batch []*tagWrite
		began := s.now()
		for i := first; i < min(first+size, len(tags)); i++ {
			batch = append(batch, &tagWrite{Tag: tags[i], began: began, end: func(existing layout.Digest) { done(i, existing) }})
		}
		missing, err := s.stillMissing(ctx, batch)
		if err == nil && len(missing) > 0 {
			err = put(ctx, missing)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachWrite lets the calls that have begun finish after one has failed, so that few tags are left half restored.
func eachWrite(ctx context.Context, batch []*tagWrite, do func(*tagWrite) error) error {
	return parallel.Try(ctx, len(batch), connections, func(i int) error { return do(batch[i]) })
}

// stillMissing reads each tag by name, ends the attempts whose tags exist, and returns the others.
func (c *client) stillMissing(ctx context.Context, batch []*tagWrite) ([]*tagWrite, error) {
	err := eachWrite(ctx, batch, func(w *tagWrite) error {
		switch existing, found, err := c.readLink(ctx, w.Repo.Current(w.Name)); {
		case err == nil:
			w.ended = true
			w.end(existing)
		case vanished(err):
			w.unchanged = driver.Conditions{Absent: true}
		case isMissingOrDamaged(err):
			w.unchanged = driver.Conditions{ETag: found.etag}
		default:
			return err
		}
		return nil
	})
	return slices.DeleteFunc(slices.Clone(batch), func(w *tagWrite) bool { return w.ended }), err
}

func (s *Store) putTagsConditionally(ctx context.Context, batch []*tagWrite) error {
	if err := s.announceRanks(ctx, batch); err != nil {
		return err
	}
	return eachWrite(ctx, batch, func(w *tagWrite) error {
		err := s.putLink(ctx, w.Repo.Current(w.Name), w.Digest, w.unchanged)
		// If the condition fails, either a push came first, or an earlier attempt of this very request succeeded.
		refused := errors.Is(err, driver.ErrCondition) || errors.Is(err, driver.ErrConflict)
		if err != nil && !refused {
			return err
		}
		return s.finishTag(ctx, w, refused)
	})
}

// finishTag follows the write of a tag's link. If that write was contested, the link now shows whose it is.
func (s *Store) finishTag(ctx context.Context, w *tagWrite, contested bool) error {
	image, err := s.settleRank(ctx, w)
	if err != nil {
		return err
	}
	if contested && image != w.Digest {
		w.end(image)
		return nil
	}
	if err := s.PutLink(ctx, w.Repo.History(w.Name, w.Digest), w.Digest); err != nil {
		return err
	}
	w.end("")
	return nil
}
