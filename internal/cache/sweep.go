package cache

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
)

// sweep is one walk that removes old files from an entry while builds use it. It takes no lock on the entry.
type sweep struct {
	*crew
	*trim
	// outputs says whether this walk removes Go's outputs, or all other data.
	outputs bool
}

// sweepAll removes Go's outputs last. A build finds an output through an index file, and takes a missing one for a cache
// miss, so by then builds have stopped finding the old outputs.
func (c *cleaning) sweepAll() {
	for _, t := range c.trimming {
		t.limit = t.chosen
	}
	c.sweep("trimming", c.trimming, false)
	c.sweep("trimming Go's outputs", slices.DeleteFunc(slices.Clone(c.trimming), func(t *trim) bool { return !t.hasOutputs }), true)
}

func (c *cleaning) sweep(phase string, trims []*trim, outputs bool) {
	if len(trims) == 0 || c.crew.ctx.Err() != nil {
		return
	}
	progress := api.Progress{Phase: phase, Estimated: true}
	for _, t := range trims {
		progress.Total += t.limit.Files - t.removed.Files
	}
	c.crew.during(progress, c.progress, func() {
		var group sync.WaitGroup
		for _, t := range trims {
			c.crew.fork(&group, func() { sweep{c.crew, t, outputs}.visit(directory{fd: c.root.fd}, []child{{name: t.limit.Name}}) })
		}
		group.Wait()
	})
}

// visit continues with the other files after an error, and keeps the first. A file may vanish at any time, because Go
// and ccache trim their caches too.
func (s sweep) visit(dir directory, children []child) {
	for _, c := range children {
		if err := s.visitOne(dir, c); err != nil && !errors.Is(err, unix.ENOENT) {
			s.mu.Lock()
			s.failure = cmp.Or(s.failure, fmt.Errorf("trimming %.200s: %w", dir.below(c.name), err))
			s.mu.Unlock()
		}
	}
}

func (s sweep) visitOne(dir directory, c child) error {
	if !c.plain && !closedToTrim(c.name) {
		err := s.descend(dir, c.name, 0, s.visit)
		if !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
			return err
		}
	}
	output := isGoOutput(c.name) && !isLeftover(c.name)
	if output != s.outputs || !namedByHash(c.name) {
		return nil
	}
	file, err := statAt(dir.fd, c.name)
	if err != nil {
		return err
	}
	p, ok := pieceAt(dir, c.name, file)
	if !ok || !s.allows(c.name, p) || !s.count(p.files, p.bytes) {
		return nil
	}
	gone, err := s.remove(dir, c.name, file.dir, p)
	if !gone {
		s.count(-p.files, -p.bytes)
	}
	return err
}

// count adds to what was removed, unless that would be more than was planned.
func (s sweep) count(files, bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed.Files+files > s.limit.Files || s.removed.Bytes+bytes > s.limit.Bytes {
		return false
	}
	s.removed.Add(api.CacheAmount{Files: files, Bytes: bytes})
	return true
}

func (s sweep) remove(dir directory, name string, isDir bool, p piece) (gone bool, err error) {
	if s.outputs {
		if name, err = withdraw(dir, name, p); name == "" {
			return false, err
		}
	}
	if isDir {
		err = s.purge(dir, name)
	} else {
		err = unix.Unlinkat(dir.fd, name, 0)
		s.files.Add(1)
	}
	return err == nil, err
}

// withdraw takes one of Go's outputs out of the builds' sight, and returns its new name, or "" if it must stay. A build
// first marks an output and then checks that it exists, and withdraw first renames it and then reads the mark. So either
// the build sees a cache miss, or the mark shows here and the output is put back.
func withdraw(dir directory, name string, before piece) (string, error) {
	aside := asidePrefix + name
	err := unix.Renameat(dir.fd, name, dir.fd, aside)
	switch {
	case disk.IsFull(err):
		// There is no room for the new name, nor for what a build writes, until something has been removed.
		return name, nil
	case errors.Is(err, unix.ENOTEMPTY):
		return "", nil // An interrupted trim has left the same executable there, and this plan does not include it.
	case err != nil:
		return "", err
	}
	file, err := statAt(dir.fd, aside)
	after, ok := pieceAt(dir, aside, file)
	if ok && after.used == before.used {
		return aside, nil
	}
	// If a build has written the output again meanwhile, both have the same content.
	if failed := unix.Renameat(dir.fd, aside, dir.fd, name); !errors.Is(failed, unix.ENOTEMPTY) {
		err = cmp.Or(err, failed)
	}
	return "", err
}
