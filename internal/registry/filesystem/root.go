package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// rootDir is the registry's rootdirectory, and implements store.Reader. Once the store is open, it is an absolute
// path without symbolic links.
type rootDir string

// Path returns the path of a name. A name that a symbolic link has led out of the root is absolute already.
func (r rootDir) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return string(r) + "/" + name
}

// name is the reverse of Path.
func (r rootDir) name(path string) string { return strings.TrimPrefix(path, string(r)+"/") }

// Resolve follows symbolic links, so that all names of one repository lead to the same claims.
func (r rootDir) Resolve(name string) layout.Repository {
	existing, rest := r.Path(string(layout.Named(name))), ""
	for len(existing) > len(r) {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return layout.Repository(r.name(resolved + rest))
		}
		existing, rest = filepath.Dir(existing), "/"+filepath.Base(existing)+rest
	}
	return layout.Named(name)
}

// Lookup also finds a dangling symbolic link.
func (r rootDir) Lookup(_ context.Context, name string) error {
	_, err := os.Lstat(r.Path(name))
	if notDirectory(err) {
		return fs.ErrNotExist
	}
	return err
}

func (r rootDir) has(name string) bool { return r.Lookup(context.Background(), name) == nil }

func (r rootDir) isDir(name string) bool {
	info, err := os.Stat(r.Path(name))
	return err == nil && info.IsDir()
}

func (r rootDir) List(_ context.Context, name string) ([]string, error) {
	d, err := openRoot(r, name)
	if err != nil {
		return nil, err
	}
	d.close()
	return d.entries, nil
}

func (r rootDir) Stat(_ context.Context, name string) (store.Info, error) {
	info, err := os.Stat(r.Path(name))
	switch {
	case notDirectory(err):
		return store.Info{}, fs.ErrNotExist
	case err != nil:
		return store.Info{}, err
	case !info.Mode().IsRegular():
		return store.Info{}, layout.ErrNotRegular
	}
	return store.Info{Size: info.Size(), Modified: info.ModTime()}, nil
}

// ReadFile makes its own system calls, because the extra ones of package os would be most of the cost of a scan.
func (r rootDir) ReadFile(_ context.Context, name string, limit int64) ([]byte, error) {
	fd, err := openQuietly(unix.AT_FDCWD, r.Path(name), 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil:
		return nil, &os.PathError{Op: "stat", Path: name, Err: err}
	case !isRegular(&stat):
		return nil, layout.ErrNotRegular
	case stat.Size > limit:
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", layout.ErrTooLarge, stat.Size, limit)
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

// Copy can take minutes, so it checks ctx after every 16 MiB.
func (r rootDir) Copy(ctx context.Context, w io.Writer, name string) error {
	file, err := os.OpenFile(r.Path(name), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(w, file, 16<<20)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.Join(err, ctx.Err())
}

// settleTime also ends the wait for a directory that requests keep touching.
const settleTime = 2 * time.Second

// Settle waits for up to two seconds while the link in dir is missing or empty and has only just changed.
// Distribution 2.8 writes links in place, so for a moment a push looks like damage.
func (r rootDir) Settle(dir string) {
	for began := time.Now(); r.halfWritten(dir) && time.Since(began) < settleTime; {
		time.Sleep(10 * time.Millisecond)
	}
}

func (r rootDir) halfWritten(dir string) bool {
	for _, name := range []string{dir + "/" + layout.Link, dir, path.Dir(dir)} {
		if info, err := os.Stat(r.Path(name)); err == nil {
			return (info.IsDir() || info.Size() == 0) && time.Since(info.ModTime()).Abs() < settleTime
		}
	}
	return false
}
