package objectstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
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
		s.Path(""), s.server, broken, remedy)
}

// proveExpiry finds a way to sign with which the bucket carries out a timely delete and refuses a late one. Later permits
// use that way.
func (c *client) proveExpiry(ctx context.Context) error {
	presigned := c.tryExpiry(ctx, admission)
	if c.presigns.Store(presigned == nil); presigned == nil {
		return nil
	}
	ordinary := c.tryExpiry(ctx, 0)
	_, conclusive := errors.AsType[flaw](presigned)
	if errors.Is(ordinary, flawLateDelete) && !conclusive && !isRejection(presigned) {
		return presigned // The server may well honor presigned deletes once it answers again.
	}
	return ordinary
}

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
	late := &permit{signed: c.now().Add(-admission - time.Minute), life: life}
	if err := c.deletePage(ctx, late, []string{name})[name]; err != nil && !isRejection(err) {
		return err
	} else if err == nil {
		return flawLateDelete
	}
	if err := c.expectListed(ctx, name, true, flawLateDelete); err != nil {
		return err
	}
	if err := c.deletePage(ctx, &permit{signed: c.now(), life: life}, []string{name})[name]; err != nil {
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

// isRejection reports whether the bucket has considered a request and will not carry it out, rather than being busy or broken.
func isRejection(err error) bool {
	switch status, code := statusOf(err), codeOf(err); {
	case slices.Contains([]string{codeSlowDown, "InternalError", "ServiceUnavailable", "RequestTimeout"}, code):
		return false
	case status == 0: // This may be the error of one key.
		return code != ""
	default:
		return status == http.StatusNotImplemented || status/100 == 4 && status != http.StatusTooManyRequests
	}
}

// honorsConditions reports whether the bucket fails a write whose If-None-Match or If-Match does not hold. It writes to this
// run's marker, which exists.
func (s *Store) honorsConditions(ctx context.Context) bool {
	otherETag := `"` + etagOf(layout.Link) + `"`
	for _, conditions := range []*s3.PutObjectInput{{IfNoneMatch: aws.String("*")}, {IfMatch: &otherETag}} {
		if err := s.put(ctx, s.marker.name, []byte(roleCollector.name+"\n"), conditions); statusOf(err) != http.StatusPreconditionFailed {
			return false
		}
	}
	return true
}
