package objectstore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// deleters is how many pages of keys are deleted at once. AWS allows about 3,500 deleted keys a second for one prefix, and
// throttles the registry's own writes beyond that. A server without such a limit gets unmeteredDeleters.
const (
	deleters          = 4
	unmeteredDeleters = 16
)

// newPermit returns a permit that begins now. It has a life of its own if the bucket has been seen to honor that.
func (c *client) newPermit(life time.Duration) *driver.Permit {
	if !c.presigns.Load() {
		life = 0
	}
	return &driver.Permit{Signed: c.now(), Life: life}
}

// deleteAll deletes objects, and returns the error of each one that may remain.
func (c *client) deleteAll(ctx context.Context, p *driver.Permit, names []string) map[string]error {
	var mu sync.Mutex
	failures := map[string]error{}
	atOnce := deleters
	if c.driver.Traits().Unmetered {
		atOnce = unmeteredDeleters
	}
	// A server deletes a request's keys one after another, so a batch is spread evenly over all deleters unless it is small.
	const fewest = 50
	requests := atOnce * (1 + max(len(names)-1, 0)/(atOnce*pageSize))
	pages := slices.Collect(slices.Chunk(names, max((len(names)+requests-1)/requests, fewest)))
	// Every page is tried even after ctx has ended, so that each of its names gets an error.
	parallel.Each(context.WithoutCancel(ctx), len(pages), atOnce, func(i int) {
		failed := c.deletePage(ctx, p, pages[i])
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(failures, failed)
	})
	return failures
}

// deletePage is deleteAll with one request.
func (c *client) deletePage(ctx context.Context, p *driver.Permit, names []string) map[string]error {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = c.root.Key(name)
	}
	failures, root := map[string]error{}, len(c.root.Key(""))
	for key, err := range c.driver.DeleteAll(ctx, p, keys) {
		failures[key[root:]] = c.failure("delete", key[root:], err)
	}
	return failures
}

// discard deletes objects that do no harm whether they remain or are deleted late. The next run tries them again.
func (c *client) discard(ctx context.Context, names []string) {
	for page := range slices.Chunk(names, deleters*pageSize) {
		c.deleteAll(ctx, c.newPermit(admission), page)
	}
}
