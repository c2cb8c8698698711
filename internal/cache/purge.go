package cache

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// purge removes one entry that was renamed for removal. After an error it continues with the other files, and keeps the
// first error.
type purge struct {
	*crew
	once  sync.Once
	first error
}

func (c *crew) purge(dir directory, name string) error {
	p := &purge{crew: c}
	p.visit(dir, []child{{name: name}})
	if p.first != nil && c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	return p.first
}

func (p *purge) visit(dir directory, children []child) {
	for _, c := range children {
		if err := p.remove(dir, c); err != nil && !errors.Is(err, unix.ENOENT) {
			p.once.Do(func() { p.first = fmt.Errorf("%.200s: %w", dir.below(c.name), err) })
		}
	}
	p.files.Add(int64(len(children)))
}

func (p *purge) remove(parent directory, c child) error {
	if c.plain {
		return unlink(parent, c.name, 0)
	}
	fd, err := openDir(parent.fd, c.name)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return unlink(parent, c.name, 0)
	}
	if err != nil {
		return err
	}
	children, err := readDir(fd, math.MaxInt)
	dir := directory{fd: fd, path: parent.below(c.name)}
	p.each(children, func(part []child) { p.visit(dir, part) })
	if err := errors.Join(err, unix.Close(fd)); err != nil {
		return err
	}
	return unlink(parent, c.name, unix.AT_REMOVEDIR)
}

// unlink removes one name. If a directory inside the entry is read-only, it makes it writable first, which every user
// but root needs to do.
func unlink(dir directory, name string, flags int) error {
	err := unix.Unlinkat(dir.fd, name, flags)
	if errors.Is(err, unix.EACCES) && dir.path != "" && unix.Fchmod(dir.fd, 0o700) == nil {
		err = unix.Unlinkat(dir.fd, name, flags)
	}
	if errors.Is(err, unix.EBUSY) {
		return errMount
	}
	return err
}
