package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Servers that speak S3 differ in what they enforce. So a run tries what its safety rests on, with keys of its own.

// flaw is a promise that the server was seen to break.
type flaw string

func (f flaw) Error() string { return string(f) }

const (
	flawLateDelete  flaw = "it carries out a delete whose signature has expired"
	flawLateListing flaw = "its listings do not show a write or a delete at once"
)

// requireExpiry refuses a bucket in which a delete could land after its notice has become void, unless no client can write.
func (s *Store) requireExpiry(ctx context.Context) error {
	err := s.proveExpiry(ctx)
	broken, isFlaw := errors.AsType[flaw](err)
	switch {
	case s.vouched:
		return nil
	case !isFlaw:
		return err
	}
	remedy := "stop every replica of the registry and add --offline, or for a target add --stop"
	if broken == flawLateDelete {
		remedy = "make the server check signatures (SeaweedFS needs identities for that), or " + remedy
	}
	return api.Refused("cannot collect %s while clients push, because a push could lose its layers at %s: %v; %s",
		s.Path(""), s.driver.Server(), broken, remedy)
}

// proveExpiry finds a way to sign with which the bucket carries out a timely delete and refuses a late one. Later permits
// use that way.
func (c *client) proveExpiry(ctx context.Context) error {
	presigned := c.tryExpiry(ctx, briefAdmission)
	c.brief.Store(presigned == nil)
	if isConclusive(presigned) {
		presigned = c.tryExpiry(ctx, admission)
	}
	c.presigns.Store(presigned == nil)
	if presigned == nil {
		return nil
	}
	ordinary := c.tryExpiry(ctx, 0)
	if errors.Is(ordinary, flawLateDelete) && !isConclusive(presigned) {
		return presigned // The server may well honor presigned deletes once it answers again.
	}
	return ordinary
}

// isConclusive reports whether a try failed in a way that it would again.
func isConclusive(err error) bool {
	_, isFlaw := errors.AsType[flaw](err)
	return isFlaw || errors.Is(err, driver.ErrRejected)
}

// tryExpiry tries permits of a given Life.
func (c *client) tryExpiry(ctx context.Context, life time.Duration) (err error) {
	name := newKey(markersDir, roleProbe.name)
	defer func() {
		if err != nil {
			_ = c.Delete(context.WithoutCancel(ctx), name) // Otherwise a later run deletes it.
		}
	}()
	if err := c.WriteFile(ctx, name, []byte(roleProbe.name+"\n")); err != nil {
		return err
	}
	if err := c.expectListed(ctx, name, true, flawLateListing); err != nil {
		return err
	}
	// Only the listing tells whether this was refused. MinIO answers 200, with an error for each key.
	late := &driver.Permit{Signed: c.now().Add(-cmp.Or(life, driver.DefaultLife) - time.Minute), Life: life}
	if err := c.deletePage(ctx, late, []string{name})[name]; err != nil && !errors.Is(err, driver.ErrRejected) {
		return err
	} else if err == nil {
		return flawLateDelete
	}
	if err := c.expectListed(ctx, name, true, flawLateDelete); err != nil {
		return err
	}
	if err := c.deletePage(ctx, &driver.Permit{Signed: c.now(), Life: life}, []string{name})[name]; err != nil {
		return fmt.Errorf("trying a delete: %w", err)
	}
	return c.expectListed(ctx, name, false, flawLateListing)
}

func (c *client) expectListed(ctx context.Context, name string, want bool, otherwise flaw) error {
	listing, err := c.listDir(ctx, markersDir)
	if err == nil && slices.Contains(listing.names(), name) != want {
		return otherwise
	}
	return err
}

// honorsConditions reports whether the bucket fails a write whose conditions do not hold. It writes to this
// run's marker, which exists.
func (s *Store) honorsConditions(ctx context.Context) bool {
	for _, conditions := range []driver.Conditions{{Absent: true}, {ETag: etagOf(layout.Link)}} {
		err := s.put(ctx, s.marker.name, []byte(roleCollector.name+"\n"), conditions)
		if !errors.Is(err, driver.ErrCondition) {
			return false
		}
	}
	return true
}
