package claim

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MkdirAll is os.MkdirAll, except that each new directory takes the owner, group and permissions of
// its parent. So what root creates in a store stays writable by the store's user.
func MkdirAll(path string) error {
	err := os.Mkdir(path, 0o777) //nolint:gosec // inherit sets the mode
	parent := filepath.Dir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MkdirAll(parent); err == nil {
			err = os.Mkdir(path, 0o777) //nolint:gosec // as above
		}
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return inherit(path)
}

// WriteFile durably replaces a file, which takes the owner, group and permissions of its directory.
func WriteFile(path string, data []byte) error { return WriteFrom(path, bytes.NewReader(data)) }

// WriteFrom is WriteFile for content of any size. If that ends in an error, the file stays as it was.
func WriteFrom(path string, content io.Reader) error {
	if err := replaceFrom(path, content, (*os.File).Sync); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteUnsynced is WriteFile for a caller that syncs many files at once.
func WriteUnsynced(path string, data []byte) error {
	return replace(path, data, func(*os.File) error { return nil })
}

func replace(path string, data []byte, sync func(*os.File) error) error {
	return replaceFrom(path, bytes.NewReader(data), sync)
}

func replaceFrom(path string, content io.Reader, sync func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, inherit(file.Name()), sync(file), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// inherit gives a file or directory that this user owns the owner, group and permissions of its parent.
func inherit(path string) error {
	var parent, own unix.Stat_t
	if err := unix.Stat(filepath.Dir(path), &parent); err != nil {
		return &os.PathError{Op: "stat", Path: filepath.Dir(path), Err: err}
	}
	// The changes go through a descriptor and never follow a symbolic link, so that root cannot be tricked into giving
	// away the link's target.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Fstat(fd, &own); err != nil || int(own.Uid) != os.Geteuid() {
		return err
	}
	mode := uint32(parent.Mode) & 0o2777 //nolint:unconvert // 16 bits on macOS
	if own.Mode&unix.S_IFMT == unix.S_IFDIR {
		mode |= 0o700
	} else if mode = mode&0o666 | 0o600; own.Nlink > 1 {
		return nil
	}
	// Only root may change an owner, and some volumes have no owners at all, so failures are ignored.
	if unix.Fchown(fd, int(parent.Uid), int(parent.Gid)) != nil {
		_ = unix.Fchown(fd, -1, int(parent.Gid))
	}
	_ = unix.Fchmod(fd, mode)
	return nil
}
