package objectstore

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Restore claims everything in the journal as a gate would. Lock is not enough, because the deletes of a collector that
// was killed can still land.
func (s *Store) Restore(ctx context.Context, j *journal.Journal, observer graph.Observer, put func() error) (err error) {
	observer.Begin("claiming what comes back", 0)
	if s.restorer == nil {
		if err := s.prepareUndo(ctx, observer); err != nil {
			return err
		}
	}
	c := s.startClaimer(undoClaim, func(error) {}) // If renewals keep failing, the claims run out, and that is reported.
	defer func() { err = errors.Join(err, c.stop()) }()
	s.restorer = &requestClaim{claimer: c, log: zerolog.Nop()}
	var announced time.Time
	err = s.restorer.securePatiently(ctx, namesIn(j), func(until time.Time) {
		if until.After(announced) {
			announced = until
			announceWait(observer, until, "a killed collection's deletes")
		}
	})
	if err != nil {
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

func announceWait(observer graph.Observer, until time.Time, what string) {
	observer.Begin("waiting until "+until.UTC().Format(time.TimeOnly)+" UTC at the latest, because "+what+" may still land", 0)
}

// prepareUndo finds out how tags can be written without overwriting a push.
func (s *Store) prepareUndo(ctx context.Context, observer graph.Observer) error {
	if s.conditional = s.honorsConditions(ctx); !s.conditional {
		s.gateClaims = claims{history: newHistory(), read: map[string]bool{}}
		_ = s.proveExpiry(ctx) // Without an expiry only a write that is lost on its way is a risk, and tags must come back.
	}
	return s.endKilledUndo(ctx, observer)
}

func namesIn(j *journal.Journal) (names []id) {
	for _, blobs := range [][]layout.Digest{j.Blobs, j.Needs} {
		for _, d := range blobs {
			names = append(names, idOf(layout.Blob(d)))
		}
	}
	for _, saved := range j.Repositories {
		repo := layout.Named(saved.Name)
		for _, link := range saved.Layers {
			names = append(names, idOf(repo.Layer(link.Digest)))
		}
		for _, link := range saved.Manifests {
			names = append(names, idOf(repo.Revision(link.Digest)))
		}
		for _, tag := range saved.Tags {
			names = append(names, idOf(repo.Tag(tag.Name)))
		}
	}
	return names
}

func (s *Store) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	return s.putLink(ctx, dir, target, driver.Conditions{})
}

func (s *Store) putLink(ctx context.Context, dir string, target layout.Digest, conditions driver.Conditions) error {
	if !s.restorer.protected() {
		return errLapsed
	}
	return s.put(ctx, dir+"/"+layout.Link, []byte(target), conditions)
}

func (c *client) readLink(ctx context.Context, dir string) (layout.Digest, object, error) {
	content, found, err := c.get(ctx, dir+"/"+layout.Link, layout.MaxLinkSize)
	if err != nil {
		return "", found, err
	}
	target, err := layout.ParseLink(content)
	return target, found, err
}
