package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// Options say what a clean removes.
type Options struct {
	Place
	DryRun bool `json:"dryRun,omitempty"`
	// Planned are the entries to choose from, as a scan saw them. If it is nil, the cache is scanned.
	Planned *[]api.CacheEntry `json:"planned,omitempty"`
	// Rule may be empty only if Planned is set. All planned entries are then removed.
	Rule api.CacheRule `json:"rule,omitzero"`
	// Named says that the user named the planned entries. If one of them must be kept, the clean is refused and removes
	// none.
	Named bool `json:"named,omitempty"`
	// Trim holds patterns for the names of the entries whose files are independent. Unless they are named, such entries lose
	// only their old files.
	Trim []string `json:"trim,omitempty"`
}

func (o Options) validate() error {
	if o.Planned == nil {
		if o.Named || o.Rule == (api.CacheRule{}) {
			return api.BadInput("a clean needs entries or a rule")
		}
		return nil
	}
	for _, entry := range *o.Planned {
		if err := api.ValidateCacheEntry(entry.Name); err != nil {
			return err
		}
	}
	return nil
}

// cleaning holds the state of one call of Clean.
type cleaning struct {
	Options
	root      *root
	crew      *crew
	table     *claim.Table
	collector *claim.Collector
	progress  func(api.Progress)

	mu       sync.Mutex
	result   Result
	doomed   []doomed
	trimming []*trim
	failure  error
}

// Clean removes or trims entries of the cache on a volume. It also finishes removing what an interrupted clean left behind.
func Clean(ctx context.Context, volume string, options Options, progress func(api.Progress)) (Result, error) {
	c := &cleaning{Options: options, crew: newCrew(ctx), progress: progress, result: newResult(options.DryRun)}
	err := options.validate()
	if err == nil {
		c.root, err = openRoot(volume, options.Place)
	}
	if err != nil {
		return c.result, err
	}
	defer c.root.close()
	if c.table, err = claim.Open(c.root.path); err != nil {
		return c.result, err
	}
	defer c.table.Close()
	if !c.DryRun {
		if c.collector, err = c.table.Collect(); errors.Is(err, claim.ErrCollecting) {
			return c.result, api.Refused("another clean is running on this cache; try again when it has ended")
		} else if err != nil {
			return c.result, err
		}
		defer c.collector.Close()
	}
	err = c.run(time.Now())
	return c.result, err
}

// run renames every chosen entry before it unlinks any file. Two entries can share a file by hard links, and unlinking
// it in one would change the fingerprint of the other.
func (c *cleaning) run(start time.Time) error {
	c.prepareTrims(start)
	entries, err := c.entries()
	if err != nil {
		return err
	}
	c.result.found(c.root, entries)
	var leftovers []api.CacheEntry
	if len(c.root.leftovers) > 0 {
		c.crew.during(api.Progress{Phase: "scanning leftovers"}, c.progress, func() {
			leftovers = c.root.measureAll(c.crew, c.root.leftovers)
		})
	}
	for _, leftover := range leftovers {
		c.doomed = append(c.doomed, doomed{leftover.Name, api.CacheEntry{Files: leftover.Files, Bytes: leftover.Bytes}})
	}
	if !c.Named {
		entries = candidates(c.layered(entries), c.Rule, start)
	}
	comparing := api.Progress{Phase: "comparing", Estimated: !c.Named} // A rule may be met before its last candidate.
	for _, entry := range entries {
		if !entry.Trimmed {
			comparing.Total += entry.Files
		}
	}
	c.crew.during(comparing, c.progress, func() {
		if c.Named {
			err = c.takeAll(entries)
		} else {
			err = c.takeByRule(entries)
		}
	})
	if err != nil {
		return err
	}
	// The renames must reach the disk first. Otherwise a power cut could bring a half-removed entry back under its
	// name.
	if !c.DryRun && len(c.doomed) > 0 {
		if err := unix.Fsync(c.root.fd); err != nil {
			return fmt.Errorf("syncing the cache's root: %w", err)
		}
	}
	c.purgeAll()
	c.trimAll()
	if err := cmp.Or(c.crew.ctx.Err(), c.failure); err != nil {
		return err
	}
	return c.warnIfShort()
}

// warnIfShort warns if the goal for free space was missed. It measures the disk again, because removing a file that is
// still open, or that has a hard link elsewhere, frees nothing.
func (c *cleaning) warnIfShort() error {
	if c.Rule.Free == "" {
		return nil
	}
	short, err := c.root.shortfall(c.Rule.Free)
	if c.DryRun {
		short -= c.result.Removed.Bytes
	}
	if err == nil && short > 0 {
		c.result.warn(".", "without the chosen entries, the disk is still %s short of %s free", humanize.IBytes(uint64(short)), c.Rule.Free)
	}
	return err
}

func (c *cleaning) entries() ([]api.CacheEntry, error) {
	if c.Planned != nil {
		return *c.Planned, nil
	}
	return c.root.scan(c.crew, c.progress)
}

func (c *cleaning) takeAll(entries []api.CacheEntry) error {
	aside, err := c.setAside(entries)
	if _, stays := errors.AsType[*stayError](err); stays {
		return api.Refused("%v; nothing was removed", err)
	}
	c.took(aside)
	c.failure = err
	return nil
}

// takeByRule sets candidates aside until the rule is met. For each one that must be kept, it tries later ones.
func (c *cleaning) takeByRule(rest []api.CacheEntry) error {
	short, err := c.root.shortfall(c.Rule.Free)
	if err != nil {
		return err
	}
	for c.crew.ctx.Err() == nil {
		var chosen []api.CacheEntry
		chosen, rest = next(rest, short-c.chosenBytes(), api.MaxCacheEntries-len(c.result.Entries)-len(c.trimming))
		if len(chosen) == 0 {
			break
		}
		var group sync.WaitGroup
		for _, entry := range chosen {
			if entry.Trimmed {
				c.takeLayer(entry)
			} else {
				c.crew.fork(&group, func() { c.takeOne(entry) })
			}
		}
		group.Wait()
	}
	if len(rest) > 0 && short > c.chosenBytes() && c.crew.ctx.Err() == nil {
		c.result.warn(".", "one clean removes at most %d entries on a node; run it again for the rest", api.MaxCacheEntries)
	}
	return nil
}

func (c *cleaning) takeOne(entry api.CacheEntry) {
	aside, err := c.setAside([]api.CacheEntry{entry})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.took(aside)
	if stay, ok := errors.AsType[*stayError](err); ok {
		c.reprieve(entry.Name, stay.why)
	} else if err != nil && c.crew.ctx.Err() == nil {
		c.result.Reprieved++
		c.fail(entry.Name, err)
	}
}

func (c *cleaning) took(aside []doomed) {
	c.doomed = append(c.doomed, aside...)
	for _, d := range aside {
		c.result.Entries = append(c.result.Entries, d.entry)
		c.result.Removed.Entries++
	}
}

func (c *cleaning) reprieve(name, why string) {
	c.result.Reprieved++
	c.result.warn(name, "the entry is kept: %s", why)
}

func (c *cleaning) fail(path string, err error) {
	c.result.warn(path, "%v", err)
	c.failure = cmp.Or(c.failure, err)
}

func (c *cleaning) doomedAmount() (amount api.CacheAmount) {
	for _, d := range c.doomed {
		amount.Add(d.entry.Amount())
	}
	return amount
}

func (c *cleaning) chosenBytes() int64 {
	bytes := c.doomedAmount().Bytes
	for _, t := range c.trimming {
		bytes += t.chosen.Bytes
	}
	return bytes
}

// purgeAll removes the entries that were set aside. It counts an entry's bytes only if all of the entry was removed.
func (c *cleaning) purgeAll() {
	failures := make([]error, len(c.doomed))
	if !c.DryRun {
		c.result.Leftovers = 0
		c.crew.during(api.Progress{Phase: "removing", Total: c.doomedAmount().Files}, c.progress, func() {
			var group sync.WaitGroup
			for i, d := range c.doomed {
				c.crew.fork(&group, func() { failures[i] = c.crew.purge(directory{fd: c.root.fd}, d.name) })
			}
			group.Wait()
		})
	}
	for i, d := range c.doomed {
		if failures[i] == nil {
			c.result.Removed.Add(api.CacheAmount{Files: d.entry.Files, Bytes: d.entry.Bytes})
			continue
		}
		c.result.Leftovers++
		if c.crew.ctx.Err() == nil {
			c.fail(cmp.Or(d.entry.Name, d.name), fmt.Errorf("removing %w; the next clean tries again", failures[i]))
		}
	}
}
