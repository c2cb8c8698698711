package cache

import (
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// doomed is a tree that no builder can reach by an entry's name any more.
type doomed struct {
	name string
	// entry has no name if an earlier clean set the tree aside.
	entry api.CacheEntry
}

// stayError says why an entry was left as it is.
type stayError struct{ name, why string }

func (e *stayError) Error() string { return fmt.Sprintf("entry %q stays: %s", e.name, e.why) }

// setAside takes all of the entries out of the builders' sight, or none if one of them must stay. It
// holds their locks from before the comparison until after the rename, and for no longer.
func (c *cleaning) setAside(entries []api.CacheEntry) (aside []doomed, err error) {
	err = c.locked(entries, func() error {
		for _, planned := range entries {
			live := c.root.measure(c.crew, planned.Name)
			if err := c.crew.ctx.Err(); err != nil {
				return err
			}
			if why := objection(planned, live); why != "" {
				return &stayError{planned.Name, why}
			}
		}
		for _, entry := range entries {
			name := asidePrefix + rand.Text()[:12]
			if !c.DryRun {
				if err := unix.Renameat(c.root.fd, entry.Name, c.root.fd, name); err != nil {
					return fmt.Errorf("setting entry %q aside: %w", entry.Name, err)
				}
			}
			aside = append(aside, doomed{name, entry})
		}
		return nil
	})
	return aside, err
}

func (c *cleaning) locked(entries []api.CacheEntry, do func() error) error {
	if len(entries) == 0 {
		return do()
	}
	err := c.exclusively(entries[0].Name, func() error { return c.locked(entries[1:], do) })
	if errors.Is(err, claim.ErrClaimed) {
		return &stayError{entries[0].Name, "a builder has claimed it"}
	}
	return err
}

// exclusively only looks at the lock in a dry run, whose volume is read-only.
func (c *cleaning) exclusively(name string, do func() error) error {
	if !c.DryRun {
		return c.collector.Exclusively(name, do)
	}
	if claimed, err := c.table.Claimed(name); err != nil {
		return err
	} else if claimed {
		return claim.ErrClaimed
	}
	return do()
}
