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

var errLockout = errors.New("a collection is freeing this volume, which was too full for Drydock's lock file; try again when it has ended")

// Claim protects the directories that one request or build uses from being removed. It is safe for concurrent use.
type Claim struct {
	table *Table

	mu   sync.Mutex
	file *os.File
	// touched holds the names whose use has begun. reserved holds those that only count as used after Confirm.
	touched  map[string]struct{}
	reserved []string
	bulk     bool
	waited   time.Duration
	released bool
}

// Begin returns an empty claim, which the caller must release.
func (t *Table) Begin() *Claim {
	return &Claim{table: t, touched: map[string]struct{}{}}
}

// Add locks names and marks them as used, whether they exist or not. It waits only while a collector is removing one.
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
	// The mtime is set even if locking fails. A reader carries on in that case, and the new mtime still protects it.
	return errors.Join(c.lock(ctx, byteOf(name)), touch(c.table.path(name)))
}

// Hold protects a name from removal until Release, without marking it as used.
func (c *Claim) Hold(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.lock(ctx, byteOf(name)); err != nil {
		return fmt.Errorf("claiming %s: %w", name, err)
	}
	return nil
}

// Reserve is like Hold, for a request that may still be rejected. The name is marked as used only after Confirm, and
// then even if it could not be locked.
func (c *Claim) Reserve(ctx context.Context, name string) error {
	c.mu.Lock()
	c.reserved = append(c.reserved, name)
	c.mu.Unlock()
	return c.Hold(ctx, name)
}

// Confirm makes Release mark the reserved names as used.
func (c *Claim) Confirm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.reserved {
		c.touched[name] = struct{}{}
	}
}

// Retract makes Release mark nothing as used. It is for a request that was rejected.
func (c *Claim) Retract() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.touched)
}

// Waited returns how long this claim has waited for collectors.
func (c *Claim) Waited() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waited
}

// Release marks the names as used once more and unlocks them. Calling it again is harmless.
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
		// This polls, because a blocking lock cannot be canceled.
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
	// On a full volume, the collector first takes the lockout byte and then looks for the lock file. A claim does the
	// two in the opposite order, so at least one of them notices the other.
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

// touch sets a path's mtime to now. It passes no explicit time, because that would need ownership instead of only write
// permission.
func touch(path string) error { return unlessAbsent(path, unix.Utimes(path, nil)) }

// unlessAbsent returns the error of a touch, or nil if there was nothing to touch.
func unlessAbsent(path string, err error) error {
	if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		return nil
	}
	return &os.PathError{Op: "touch", Path: path, Err: err}
}
