package cache

import (
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// doomed is an entry that has been set aside: it was renamed for removal, so builders cannot reach it any more.
type doomed struct {
	name string
	// entry has an empty Name if an earlier clean did the renaming.
	entry api.CacheEntry
}

// stayError says why an entry was left as it is.
type stayError struct{ name, why string }

func (e *stayError) Error() string { return fmt.Sprintf("entry %q was kept: %s", e.name, e.why) }

// setAside renames all of the entries for removal, or none if one of them must be kept. It holds their locks only while
// it compares them with the scan and renames them, so that builders wait as briefly as possible.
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
					return fmt.Errorf("renaming entry %q before its removal: %w", entry.Name, err)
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
		return &stayError{entries[0].Name, "a builder has claimed it and is using it"}
	}
	return err
}

// exclusively calls do while it holds an entry's lock. A dry run mounts the volume read-only and cannot take the lock,
// so it only checks that no builder holds it.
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
