package objectstore

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Restore claims everything in the journal as a gate would. Lock is not enough, because the deletes of a collector that
// was killed can still land.
func (s *Store) Restore(ctx context.Context, j *journal.Journal, put func() error) (err error) {
	if s.restorer == nil {
		if err := s.prepareUndo(ctx); err != nil {
			return err
		}
	}
	c := s.startClaimer(undoClaim, func(error) {}) // If renewals keep failing, the claims run out, and that is reported.
	defer func() { err = errors.Join(err, c.stop()) }()
	s.restorer = &requestClaim{claimer: c, log: zerolog.Nop()}
	waiting, cancel := context.WithTimeout(ctx, store.WritePatience)
	defer cancel()
	if err := s.restorer.secure(waiting, namesIn(j)); err != nil {
		return err
	}
	if err := put(); err != nil {
		return err
	}
	if !s.restorer.protected() {
		return errLapsed
	}
	for _, repo := range j.Repositories {
		// A restored manifest that is much newer than the last change of a tag would look as if it never had a tag.
		c.record(func(h history) { h.addUse(idOf(layout.Named(repo.Name).Tags()), use{accepted: s.now().UnixNano()}) })
	}
	return nil
}

// prepareUndo finds out how tags can be written without overwriting a push.
func (s *Store) prepareUndo(ctx context.Context) error {
	if s.conditional = s.honorsConditions(ctx); !s.conditional {
		s.gateClaims = claims{history: newHistory(), read: map[string]bool{}}
		_ = s.proveExpiry(ctx) // Without an expiry only a write that is lost on its way is a risk, and tags must come back.
	}
	return s.endKilledUndo(ctx)
}

func namesIn(j *journal.Journal) (names []string) {
	for _, d := range slices.Concat(j.Blobs, j.Needs) {
		names = append(names, layout.Blob(d))
	}
	for _, saved := range j.Repositories {
		repo := layout.Named(saved.Name)
		for _, link := range saved.Layers {
			names = append(names, repo.Layer(link.Digest))
		}
		for _, link := range saved.Manifests {
			names = append(names, repo.Revision(link.Digest))
		}
		for _, tag := range saved.Tags {
			names = append(names, repo.Tag(tag.Name))
		}
	}
	return names
}

func (s *Store) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return s.putLink(ctx, dir, target, driver.Conditions{})
}

func (s *Store) putLink(ctx context.Context, dir string, target layout.Digest, conditions driver.Conditions) error {
	// All of the journal's names share their claims, so one lease stands for the rest.
	if leases := s.restorer.cleared; !s.restorer.claimer.live(leases[:min(1, len(leases))]) {
		return errLapsed
	}
	return s.put(ctx, dir+"/"+layout.Link, []byte(target), conditions)
}

func (s *Store) PutTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (layout.Digest, error) {
	put := s.putTagExclusively
	if s.conditional {
		put = s.putTagConditionally
	}
	began := s.now()
	existing, err := put(ctx, repo, tag, began)
	if err != nil || existing == tag.Digest {
		return existing, err
	}
	if err := s.settleRank(ctx, repo, tag, began); err != nil {
		return "", err
	}
	if existing != "" {
		return existing, nil
	}
	return "", s.PutLink(ctx, repo.History(tag.Name, tag.Digest), tag.Digest)
}

func (s *Store) putTagConditionally(ctx context.Context, repo layout.Repository, tag journal.Tag, began time.Time) (layout.Digest, error) {
	current := repo.Current(tag.Name)
	conditions := driver.Conditions{Absent: true}
	switch existing, found, err := s.readLink(ctx, current); {
	case err == nil:
		return existing, nil
	case !isMissingOrDamaged(err):
		return "", err
	case !vanished(err):
		conditions = driver.Conditions{ETag: found.etag}
	}
	if err := s.announceRank(ctx, repo, tag, began); err != nil {
		return "", err
	}
	err := s.putLink(ctx, current, tag.Digest, conditions)
	if errors.Is(err, driver.ErrCondition) || errors.Is(err, driver.ErrConflict) {
		// Either a push came first, or an earlier attempt of this very request succeeded.
		var existing layout.Digest
		if existing, _, err = s.readLink(ctx, current); err == nil && existing != tag.Digest {
			return existing, nil
		}
	}
	return "", err
}

func (c *client) readLink(ctx context.Context, dir string) (layout.Digest, object, error) {
	content, found, err := c.get(ctx, dir+"/"+layout.Link, layout.MaxLinkSize)
	if err != nil {
		return "", found, err
	}
	target, err := layout.ParseLink(content)
	return target, found, err
}
