package claim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const retryInterval = time.Millisecond

var errLockout = errors.New("a collection is freeing this volume, which had no room for the lock file")

// Claim is one use of any number of things. It is safe for concurrent use.
type Claim struct {
	table *Table

	mu   sync.Mutex
	file *os.File
	// touched are the names whose use has begun, and reserved those whose use awaits Confirm.
	touched  map[string]struct{}
	reserved []string
	bulk     bool
	waited   time.Duration
	released bool
}

// Begin starts a use, which holds nothing yet and must be released.
func (t *Table) Begin() *Claim {
	return &Claim{table: t, touched: map[string]struct{}{}}
}

// Add claims things, whether they exist or not. It waits only while a collector is removing one of them.
func (c *Claim) Add(ctx context.Context, names ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		if _, ok := c.touched[name]; ok {
			continue
		}
		if err := c.add(ctx, name); err != nil {
			return fmt.Errorf("claiming %s: %w", name, err)
		}
		c.touched[name] = struct{}{}
	}
	return nil
}

func (c *Claim) add(ctx context.Context, name string) error {
	if len(c.touched) >= maxLocks {
		return c.addBriefly(ctx, name)
	}
	// Touch even without the lock: a reader goes on regardless, and is safer for it.
	return errors.Join(c.lock(ctx, byteOf(name)), touch(c.table.path(name)))
}

// Hold keeps a thing from being removed until Release, without counting as a use of it.
func (c *Claim) Hold(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.lock(ctx, byteOf(name)); err != nil {
		return fmt.Errorf("claiming %s: %w", name, err)
	}
	return nil
}

// Reserve is Hold for a use that may yet be turned down. It counts as a use only after Confirm, and then
// even if the thing could not be held.
func (c *Claim) Reserve(ctx context.Context, name string) error {
	c.mu.Lock()
	c.reserved = append(c.reserved, name)
	c.mu.Unlock()
	return c.Hold(ctx, name)
}

// Confirm makes Release record a use of the things that were reserved.
func (c *Claim) Confirm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.reserved {
		c.touched[name] = struct{}{}
	}
}

// Retract makes Release record nothing, for a use that was turned down.
func (c *Claim) Retract() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.touched)
}

// Waited is how long collectors have held this claim up.
func (c *Claim) Waited() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waited
}

// Release ends the use. Repeating it is harmless.
func (c *Claim) Release() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	for name := range c.touched {
		err = errors.Join(err, touch(c.table.path(name)))
	}
	if c.file != nil {
		err = errors.Join(err, c.file.Close())
	}
	c.file, c.touched, c.reserved, c.released = nil, nil, nil, true
	return err
}

func (c *Claim) lock(ctx context.Context, offset int64) error {
	if err := c.open(); err != nil {
		return err
	}
	for {
		// Polling, because a blocking lock cannot be canceled.
		if err := setLock(c.file, unix.F_RDLCK, offset); !errors.Is(err, errLocked) {
			return err
		}
		began := time.Now()
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for the collector: %w", ctx.Err())
		case <-time.After(retryInterval):
			c.waited += time.Since(began)
		}
	}
}

func (c *Claim) open() error {
	if c.released {
		return os.ErrClosed
	}
	if c.file != nil {
		return nil
	}
	file, err := c.table.openFile(os.O_RDONLY)
	if err != nil {
		return err
	}
	// The collector locks out and then looks for the file; this is the reverse, so one sees the other.
	lockedOut, err := lockedByOther(c.table.dir, lockoutByte)
	if lockedOut {
		err = errLockout
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	c.file = file
	return nil
}

// touch passes no time, which needs only write permission rather than ownership.
func touch(path string) error { return unlessAbsent(path, unix.Utimes(path, nil)) }

// unlessAbsent returns the error of a touch, or nil if there was nothing to touch.
func unlessAbsent(path string, err error) error {
	if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		return nil
	}
	return &os.PathError{Op: "touch", Path: path, Err: err}
}
