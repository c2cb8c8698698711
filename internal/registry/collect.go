package registry

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// Collect removes a store's garbage, and returns the tags that went, or in a dry run would go.
// If it fails or is canceled halfway, the report says what it did until then; a cancellation is ctx's own error.
func Collect(ctx context.Context, root string, opts Options, progress func(api.Progress)) (api.RegistryGCReport, []api.ExpiredTag, error) {
	return newCollection(opts, progress).run(ctx, root)
}

// collection is one run of the collector.
type collection struct {
	*observer
	*store
	opts  Options
	start time.Time
	// removers is how many removals are in flight: they wait for the disk, not for the processor.
	removers int
	// unlink removes one file or empty directory.
	unlink func(path string) error

	graph    *graph.Graph
	aside    aside
	evidence evidence
	emptied  int64
	failures int
}

func newCollection(opts Options, progress func(api.Progress)) *collection {
	return &collection{observer: &observer{report: progress}, opts: opts, start: time.Now(), removers: 32, unlink: unlink}
}

func (c *collection) run(ctx context.Context, root string) (api.RegistryGCReport, []api.ExpiredTag, error) {
	err := c.collect(ctx, root)
	return c.summarize(), c.expiredTags(), err
}

func (c *collection) collect(ctx context.Context, root string) (err error) {
	if err := c.opts.validate(); err != nil {
		return err
	}
	if err := refuseDatabase(root); err != nil {
		return err
	}
	if c.store, err = openStore(root); err != nil {
		return err
	}
	defer c.close()
	if !c.opts.DryRun {
		if err := c.lock(c.opts.Offline || c.opts.Remote); err != nil {
			return err
		}
	}
	if c.graph, err = graph.Scan(ctx, c.root, c.observer, spareMemory); err != nil {
		return err
	}
	c.readJournals()
	c.mark()
	if err := c.refuseUntraced(); err != nil {
		c.graph = nil // the report must not describe a plan that was refused
		return err
	}
	c.qualifyPlan()
	return c.sweep(ctx)
}

// cutoff is the time before which a thing must have been last used, to go.
func (c *collection) cutoff() time.Time { return claim.Cutoff(c.start, c.opts.MinAge) }

// spareMemory trades processor time for memory once the graph will be large, for the rest of the
// process: Go's default lets the heap grow to twice what is live.
func spareMemory(blobs int) {
	if blobs > 50_000 && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(10)
	}
}
