package claim

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel keeps a file's locks in one list, so holding a lock for each of many names takes quadratic time and slows
// every other claim. After its first maxLocks names, a claim therefore only sets the mtime of each further name, and
// waits if that name is being removed. The new mtime stops every collector whose cutoff is earlier than the claim. To
// stop the other collectors, the claim holds one more lock, whose offset encodes the second in which it began.
const (
	maxLocks = 64
	// bulkBytes lies above every offset that byteOf returns.
	bulkBytes = 1<<62 + 1<<61
)

// addBriefly claims a name beyond the first maxLocks, normally without keeping a lock on it.
func (c *Claim) addBriefly(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !c.bulk {
		if err := c.lock(ctx, bulkBytes+time.Now().Unix()); err != nil {
			return err
		}
		c.bulk = true
	}
	if err := unix.Utimes(c.table.path(name), nil); err != nil {
		return unlessAbsent(c.table.path(name), err)
	}
	// A collector that locks the name after this check sees the new mtime.
	if removing, err := conflicts(c.file, unix.F_RDLCK, byteOf(name), 1); err != nil || !removing {
		return err
	}
	return c.lock(ctx, byteOf(name))
}

// bulkClaimPredates reports whether someone holds a claim on many names that began so early that the mtimes it set may
// be older than the cutoff. Any old directory could then be one of those names, so none may be removed.
func bulkClaimPredates(file *os.File, cutoff time.Time) (bool, error) {
	latest := max(cutoff.Add(Slack).Unix(), 0)
	return conflicts(file, unix.F_WRLCK, bulkBytes, latest+1)
}
