package claim

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/disk"
)

// Slack is added to every minimum age, because some filesystems store mtimes more coarsely than the clock runs.
const Slack = 2 * time.Second

// These errors say why a collector cannot start, or may not remove a directory.
var (
	ErrCollecting = errors.New("another collection is running")
	ErrClaimed    = errors.New("in use")
	ErrRecent     = errors.New("used recently")
)

// Cutoff returns the time before which a directory must have been last used, for a collection that begins at start to
// remove it.
func Cutoff(start time.Time, minAge time.Duration) time.Time { return start.Add(-minAge).Add(-Slack) }

// Collector is the only process that may remove directories under a root. Goroutines may share it as long as they work
// on different names.
type Collector struct {
	table *Table
	dir   *os.File
	file  *os.File // file is nil on a full volume, where every claim is made to fail instead.
}

// Collect takes the lock that admits one collector at a time, or returns ErrCollecting. If the volume has no room for
// the lock file, the collector works without it, and makes every claim fail until Close.
func (t *Table) Collect() (*Collector, error) {
	dir, err := os.Open(t.root)
	if err != nil {
		return nil, err
	}
	c := &Collector{table: t, dir: dir}
	if err := c.start(); err != nil {
		_ = c.Close()
		if errors.Is(err, errLocked) {
			return nil, ErrCollecting
		}
		return nil, err
	}
	return c, nil
}

func (c *Collector) start() error {
	// A directory supports only shared locks, so the collector takes one first and then checks whether anyone else has
	// one.
	if err := setLock(c.dir, unix.F_RDLCK, collectorByte); err != nil {
		return err
	}
	if rival, err := lockedByOther(c.dir, collectorByte); err != nil {
		return err
	} else if rival {
		return errLocked
	}
	var err error
	if c.file, err = c.table.openFile(os.O_RDWR); disk.IsFull(err) {
		if err := setLock(c.dir, unix.F_RDLCK, lockoutByte); err != nil {
			return err
		}
		if c.file, err = c.table.openFile(os.O_RDWR); disk.IsFull(err) {
			return nil
		}
		err = errors.Join(err, setLock(c.dir, unix.F_UNLCK, lockoutByte))
	}
	if err != nil {
		return err
	}
	return setLock(c.file, unix.F_WRLCK, collectorByte)
}

// Close lets the next collector start.
func (c *Collector) Close() error {
	var err error
	if c.file != nil {
		err = c.file.Close()
	}
	return errors.Join(err, c.dir.Close())
}

// Remove calls remove under the name's exclusive lock, if the directory is missing or was last used before cutoff.
// Otherwise it returns ErrClaimed or ErrRecent. It never waits.
func (c *Collector) Remove(name string, cutoff time.Time, remove func() error) error {
	return c.Exclusively(name, func() error {
		info, err := os.Stat(c.table.path(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !info.ModTime().Before(cutoff):
			return ErrRecent
		case c.file != nil:
			if claimed, err := bulkClaimPredates(c.file, cutoff); err != nil || claimed {
				return cmp.Or(err, ErrClaimed)
			}
		}
		return remove()
	})
}

// Exclusively calls do under the name's exclusive lock, whatever the directory's age, or returns ErrClaimed. It is for
// work that destroys nothing, such as removing an empty directory.
func (c *Collector) Exclusively(name string, do func() error) error {
	if c.file == nil {
		return do()
	}
	offset := byteOf(name)
	if err := setLock(c.file, unix.F_WRLCK, offset); errors.Is(err, errLocked) {
		return ErrClaimed
	} else if err != nil {
		return err
	}
	return errors.Join(do(), setLock(c.file, unix.F_UNLCK, offset))
}
