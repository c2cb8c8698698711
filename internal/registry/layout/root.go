package layout

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxLinkSize is more than the longest digest.
const MaxLinkSize = 256

// Why a file cannot be used.
var (
	ErrBadLink    = errors.New("the link holds no digest")
	ErrTooLarge   = errors.New("the file is too large")
	ErrNotRegular = errors.New("not a regular file")
)

// Root is the registry's rootdirectory: absolute, and free of symbolic links.
type Root string

// NewRoot resolves an existing directory.
func NewRoot(dir string) (Root, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	dir, err = filepath.EvalSymlinks(dir)
	return Root(dir), err
}

// Path makes a name absolute.
func (r Root) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return string(r) + "/" + name
}

// Name is the reverse of Path. What lies outside the root stays absolute.
func (r Root) Name(path string) string { return strings.TrimPrefix(path, string(r)+"/") }

// Resolve follows symbolic links, so that all names of one repository lead to the same claims.
// The repository need not exist yet.
func (r Root) Resolve(name string) Repository {
	existing, rest := r.Path(string(Named(name))), ""
	for len(existing) > len(r) {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return Repository(r.Name(resolved + rest))
		}
		existing, rest = filepath.Dir(existing), "/"+filepath.Base(existing)+rest
	}
	return Named(name)
}

// ReadLink returns the digest in a directory's link file.
func (r Root) ReadLink(dir string) (Digest, error) {
	content, err := r.ReadFile(dir+"/"+Link, MaxLinkSize)
	if err != nil {
		return "", err
	}
	d, ok := ParseDigest(string(content))
	if !ok {
		return "", ErrBadLink
	}
	return d, nil
}

// ReadFile reads a regular file of at most limit bytes. It goes around package os, whose extra
// system calls would be most of the cost of a scan.
func (r Root) ReadFile(name string, limit int64) ([]byte, error) {
	fd, err := OpenAt(unix.AT_FDCWD, r.Path(name), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil:
		return nil, &os.PathError{Op: "stat", Path: name, Err: err}
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, ErrNotRegular
	case stat.Size > limit:
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, stat.Size, limit)
	}
	content := make([]byte, stat.Size)
	for done := 0; done < len(content); {
		n, err := unix.Read(fd, content[done:])
		if err == nil && n == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, &os.PathError{Op: "read", Path: name, Err: err}
		}
		done += n
	}
	return content, nil
}
