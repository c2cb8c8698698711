package filesystem

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// dir is an open directory and its sorted entries. System calls are most of a scan's cost, so it bypasses package os
// and opens each file relative to its directory.
type dir struct {
	fd      int
	path    string
	entries []string
	// linked is set if the last element of path is a symbolic link.
	linked bool
}

var errDangling = errors.New("the symbolic link's target does not exist")

var listBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// openQuietly opens a file for reading, and leaves its atime alone where that is allowed. Otherwise the first scan
// of each day would write every inode in the store.
func openQuietly(parent int, name string, flags int) (int, error) {
	flags |= unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK
	quiet := noAtime
	for {
		fd, err := unix.Openat(parent, name, flags|quiet, 0)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EPERM) && quiet != 0: // Only the file's owner may use O_NOATIME.
			quiet = 0
		default:
			return fd, err
		}
	}
}

// openAt opens a file. It follows a symbolic link, as the registry would, and reports that in linked.
func openAt(parent int, name string, flags int) (fd int, linked bool, err error) {
	fd, err = openQuietly(parent, name, flags|unix.O_NOFOLLOW)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return fd, false, err
	}
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		return fd, false, err
	}
	if fd, err = openQuietly(parent, name, flags); errors.Is(err, unix.ENOENT) {
		err = errDangling
	}
	return fd, true, err
}

func openRoot(root rootDir, name string) (dir, error) {
	return list(unix.AT_FDCWD, root.Path(name), name)
}

// open opens and lists a subdirectory. The result's path is set even on failure, for use in warnings.
func (d dir) open(name string) (dir, error) { return list(d.fd, name, d.path+"/"+name) }

func list(parent int, name, path string) (d dir, err error) {
	d.path = path
	if d.fd, d.linked, err = openAt(parent, name, unix.O_DIRECTORY); err != nil {
		return d, err
	}
	buffer, _ := listBuffers.Get().(*[32 << 10]byte)
	defer listBuffers.Put(buffer)
	for {
		n, err := unix.ReadDirent(d.fd, buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			d.close()
			return d, err
		case n == 0:
			slices.Sort(d.entries)
			return d, nil
		default:
			_, _, d.entries = unix.ParseDirent(buffer[:n], -1, d.entries)
		}
	}
}

func (d dir) close() { _ = unix.Close(d.fd) }

func (d dir) has(name string) bool { return slices.Contains(d.entries, name) }

func (d dir) mtime() (int64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(d.fd, &stat)
	return stat.Mtim.Nano(), err
}

// stat does not follow a symbolic link.
func (d dir) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

type linkFile struct {
	target layout.Digest
	mtime  int64
	linked bool
}

// readLink reads the link file in d. If the file holds the expected digest, that string is reused.
func (d dir) readLink(expected layout.Digest) (link linkFile, err error) {
	var fd int
	if fd, link.linked, err = openAt(d.fd, layout.Link, 0); err != nil {
		return link, err
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return link, err
	}
	link.mtime = stat.Mtim.Nano()
	if !isRegular(&stat) {
		return link, layout.ErrNotRegular
	}
	var buffer [layout.MaxLinkSize]byte
	n, err := unix.Read(fd, buffer[:])
	if err != nil {
		return link, err
	}
	link.target = expected
	if n == 0 || string(buffer[:n]) != string(expected) {
		link.target, err = layout.ParseLink(buffer[:n])
	}
	return link, err
}

func isRegular(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFREG }

func vanished(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func notDirectory(err error) bool { return errors.Is(err, unix.ENOTDIR) }
