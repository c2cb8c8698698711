// Package claim lets a collector remove directories while other processes use them.
//
// A process that uses a directory claims it: it holds a shared lock on the directory's name, and sets its mtime when
// the use begins and ends. A collector removes a directory only under the exclusive lock, and only if that mtime is
// old. A name is the directory's path, relative to the root or absolute if it lies outside. These claims have nothing
// to do with PersistentVolumeClaims.
package claim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is Drydock's own directory under a root.
const Dir = ".drydock"

const lockFile = "claims"

// These bytes are locked on the root directory itself, so they work on a full or read-only volume.
const (
	gateByte      = iota // A gate, the registry's proxy sidecar, is running.
	collectorByte        // A collector is running. It also locks this byte in the file, where other NFS clients see it.
	lockoutByte          // A collector is running without the lock file, so every claim must fail.
)

// Table gives access to the claims under one root. It is safe for concurrent use.
type Table struct {
	root string
	dir  *os.File
}

// Open opens the claims on an existing directory. It writes nothing.
func Open(root string) (*Table, error) {
	dir, err := os.OpenFile(root, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Table{root: root, dir: dir}, nil
}

// Close ends the announcement of AnnounceGate, if there was one.
func (t *Table) Close() error { return t.dir.Close() }

// AnnounceGate takes a lock, until Close, that tells collectors that a gate is running. Any number of gates may hold
// it.
func (t *Table) AnnounceGate() error { return setLock(t.dir, unix.F_RDLCK, gateByte) }

// GateIsLive reports whether another Table on this machine has called AnnounceGate and is still open.
func (t *Table) GateIsLive() (bool, error) { return lockedByOther(t.dir, gateByte) }

// Claimed reports whether a name is locked now. It writes nothing, so a dry run may call it.
func (t *Table) Claimed(name string) (bool, error) {
	file, err := os.Open(filepath.Join(t.root, Dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	return lockedByOther(file, byteOf(name))
}

// Prepare creates the lock file ahead of the first claim, while the volume still has room for it.
func (t *Table) Prepare() error {
	dir := filepath.Join(t.root, Dir)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	if err := inherit(dir); err != nil { // The process that created it may have died before setting its owner.
		return err
	}
	path := filepath.Join(dir, lockFile)
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // inherit sets the mode
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return inherit(path)
}

// Prepared reports whether root has a lock file that this user can read.
func Prepared(root string) bool {
	return unix.Access(filepath.Join(root, Dir, lockFile), unix.R_OK) == nil
}

// openFile opens the lock file anew for each caller, because locks on the same open file description never conflict.
func (t *Table) openFile(flag int) (*os.File, error) {
	path := filepath.Join(t.root, Dir, lockFile)
	file, err := os.OpenFile(path, flag, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := t.Prepare(); err != nil {
		return nil, fmt.Errorf("creating the lock file: %w", err)
	}
	return os.OpenFile(path, flag, 0)
}

func (t *Table) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(t.root, name)
}
