package postgres

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// walLink describes a pg_wal that is a symbolic link to a directory outside the data directory, usually on its own
// volume.
//
// A restore works on a copy that has its WAL inside, so that one rename can swap it in. Afterwards the old WAL is moved
// into the old data, and the restored WAL is moved to the link's target, where start scripts and standbys that are
// cloned with --waldir expect it. Both databases are complete after each of these steps.
type walLink struct {
	// target is the path that the link points to, or "" if pg_wal is not a link.
	target string
	// dir is the same directory as the executor's pod sees it, or "" if the pod cannot write to it.
	dir string
}

// locate translates a path in the database's container to the same place in the executor's pod. It returns "" if the
// pod does not mount it.
func (c Container) locate(target string) string {
	if !path.IsAbs(target) {
		target = path.Join(c.DataDirectory, target)
	}
	target = path.Clean(target)
	var nearest Mount
	for _, m := range c.Mounts {
		if Within(target, m.Path) && len(m.Path) > len(nearest.Path) {
			nearest = m
		}
	}
	if nearest.Dir == "" {
		return ""
	}
	return filepath.Join(nearest.Dir, strings.TrimPrefix(target, nearest.Path))
}

// Within reports whether a clean path is parent, or lies below it.
func Within(dir, parent string) bool {
	return strings.HasPrefix(dir+"/", strings.TrimSuffix(parent, "/")+"/")
}

// followWAL records the target of the pg_wal link, and where the executor can write to it.
func (v *volume) followWAL(target string) {
	dir := v.Container.locate(target)
	if Within(dir, v.data) {
		return // A target inside the data directory is swapped along with it.
	}
	v.wal = walLink{target: target}
	if dir == "" || errors.Is(unix.Access(nearestExisting(dir), unix.W_OK), unix.EACCES) {
		return
	}
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()) {
		v.wal.dir = dir
	}
}

// walDir is where the WAL of the data directory can be read.
func (v *volume) walDir() string {
	if v.wal.dir != "" {
		return v.wal.dir
	}
	return filepath.Join(v.data, "pg_wal")
}

var walName = regexp.MustCompile(
	`^([0-9A-F]{24}(\..+)?|[0-9A-F]{8}\.history|archive_status|summaries|xlogtemp\.\d+|RECOVERY(XLOG|HISTORY))$`)

// walEntries lists only the entries that PostgreSQL writes to a WAL directory. If that is the root of a volume, it may
// hold others, such as lost+found.
func walEntries(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !walName.MatchString(e.Name()) }), absent(err)
}

// bytes returns the disk space that the WAL in the link's target takes.
func (w walLink) bytes() (bytes int64) {
	entries, _ := walEntries(w.dir) // An unreadable directory counts as empty.
	for _, entry := range entries {
		bytes += usage(filepath.Join(w.dir, entry.Name()))
	}
	return bytes
}

// clear removes the WAL from the link's target.
func (w walLink) clear() error {
	entries, err := walEntries(w.dir)
	if err != nil || len(entries) == 0 {
		return err
	}
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(w.dir, entry.Name())); err != nil {
			return err
		}
	}
	return syncDirs(w.dir)
}

// takeWAL moves the old WAL from the link's target into the old data directory, which is in the slot after the swap.
func (s *slot) takeWAL() error {
	if s.wal.dir == "" {
		return nil
	}
	own, next := filepath.Join(s.content(), "pg_wal"), filepath.Join(s.dir, "pg_wal")
	if info, err := os.Lstat(own); err == nil && info.IsDir() {
		// The WAL behind the link belongs to the data that an undo has put back, which has its own copy by now.
		return s.wal.clear()
	}
	if entries, err := walEntries(s.wal.dir); err != nil || (len(entries) == 0 && empty(s.content())) {
		return err
	}
	if err := errors.Join(s.mkdir(next), s.copyEntries(s.wal.dir, next)); err != nil {
		return errors.Join(fmt.Errorf("copying the old WAL from %s to PVC %s: %w", s.wal.target, s.Claim, err), os.RemoveAll(next))
	}
	err := exchange(next, own)
	if errors.Is(err, fs.ErrNotExist) {
		// The old data directory had been lost, so there is no link to exchange. Its WAL is kept anyway.
		err = os.Rename(next, own)
	}
	if err := errors.Join(err, syncDirs(s.content(), s.dir)); err != nil {
		return err
	}
	return errors.Join(absent(os.Remove(next)), s.wal.clear())
}

// linkWAL moves the restored WAL to the link's target, which takeWAL has emptied, and makes pg_wal a link again.
func (s *slot) linkWAL() error {
	if s.wal.dir == "" {
		return nil
	}
	own, next := filepath.Join(s.data, "pg_wal"), filepath.Join(s.dir, "pg_wal")
	if err := errors.Join(s.makeDirs(s.wal.dir), s.copyEntries(own, s.wal.dir)); err != nil {
		return errors.Join(fmt.Errorf("copying the restored WAL to %s: %w", s.wal.target, err), s.wal.clear())
	}
	if err := errors.Join(os.Symlink(s.wal.target, next), s.give(next)); err != nil {
		return err
	}
	if err := errors.Join(exchange(next, own), syncDirs(s.data)); err != nil {
		return err
	}
	return os.RemoveAll(next)
}

// copyEntries copies the WAL of one directory into another, durably.
func (o *owner) copyEntries(from, to string) error {
	entries, err := walEntries(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := o.copyTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return syncDirs(to)
}

func (o *owner) copyTree(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return o.copyFile(source, to)
	}
	names, err := source.Readdirnames(0)
	if err := errors.Join(err, o.mkdir(to)); err != nil {
		return err
	}
	for _, name := range names {
		if err := o.copyTree(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return syncDirs(to)
}

// copyFile writes a file that the database's user owns, and returns once its content is on disk.
func (o *owner) copyFile(content io.Reader, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, o.give(path), file.Sync(), file.Close())
}
