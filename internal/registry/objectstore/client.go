package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// connections is how many requests run at once. At 20 ms each that stays below the 5,500 reads a second that S3
// allows for one prefix.
const connections = 100

// A collector can wait for a throttling bucket, but a gate has a client waiting.
var (
	collectorPatience = driver.Patience{Attempts: 10, Call: 5 * time.Minute}
	gatePatience      = driver.Patience{Attempts: 5, Call: 8 * time.Second}
)

// client is a driver as seen from one root. It turns names into keys, and says in each error what failed.
type client struct {
	root   store.Location
	driver driver.Driver
	// presigns is set once the bucket has been seen to honor the Life of a permit.
	presigns atomic.Bool
	// brief is set while the bucket is known to honor briefAdmission, and that has been long enough for every batch.
	brief atomic.Bool
}

func (c *client) Requests() api.BucketRequests { return c.driver.Requests() }

// now returns the time by the bucket's clock, and is at most a second ahead of it.
func (c *client) now() time.Time { return c.driver.Now() }

// listsCompletely reports whether a deep listing is known to omit nothing. A server identifies itself in a listing.
func (c *client) listsCompletely() bool { return c.driver.Traits().CompleteListings }

func (c *client) Path(name string) string {
	if name == "" {
		return store.Root{Location: store.Location{Bucket: c.root.Bucket, Dir: c.root.Dir}}.String()
	}
	return fmt.Sprintf("s3://%s/%s", c.root.Bucket, c.root.Key(name))
}

var errNoDate = errors.New("the bucket's answers have no Date header, so the age of its objects cannot be known")

// checkClock returns an error unless some answer has told the bucket's time.
func (c *client) checkClock() error {
	if !c.driver.Traits().Dated {
		return errNoDate
	}
	return nil
}

// failure describes the error of a call on a name. It returns nil for nil.
func (c *client) failure(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "cannot " + verb, Path: c.Path(name), Err: err}
}

// refusal turns an error that occurred before anything was changed into a refusal. It returns nil for nil.
func (c *client) refusal(ctx context.Context, err error) error {
	if err == nil || api.CauseOf(err) != "" {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refused := c.driver.Misconfigured(err); refused != nil {
		return refused
	}
	return api.Refused("%v; nothing was changed, so run the command again once %s answers", err, c.driver.Server())
}

func vanished(err error) bool { return errors.Is(err, fs.ErrNotExist) }
