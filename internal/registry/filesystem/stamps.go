package filesystem

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
)

// setStamp sets a stamp to now. It gives the time itself, because the kernel's own is too coarse to order two quick requests.
func (r rootDir) setStamp(name string) error {
	path, now := r.Path(name), time.Now()
	switch err := os.Chtimes(path, now, now); {
	case errors.Is(err, fs.ErrPermission): // Only its owner may give a file a time, and gates may run as different users.
		return os.NewSyscallError("touch "+path, unix.Utimes(path, nil))
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := claim.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := claim.WriteUnsynced(path, nil); err != nil {
		return err
	}
	return os.Chtimes(path, now, now)
}

// readStamps returns the time of each stamp in Unix nanoseconds.
func (r rootDir) readStamps() (map[string]int64, error) {
	entries, err := os.ReadDir(r.Path(stamp.Dir))
	if err != nil && !vanished(err) {
		return nil, err
	}
	times := make(map[string]int64, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil {
			times[stamp.Dir+"/"+entry.Name()] = info.ModTime().UnixNano()
		} else if !vanished(err) {
			return nil, err
		}
	}
	return times, nil
}

// oldStamps returns the names of the stamps that were last set before a time.
func oldStamps(times map[string]int64, before time.Time) (names []string) {
	for name, at := range times {
		if at < before.UnixNano() {
			names = append(names, name)
		}
	}
	return names
}

// removeOldStamps removes the stamps that the scan found to be old, unless a gate has renewed them since. It ignores
// failures, because the next run tries again. If a gate renews a stamp just as it is removed, the manifest's own mtime
// still shows that use.
func (s *sweep) removeOldStamps() {
	for _, name := range s.oldStamps {
		info, err := os.Lstat(s.Path(name))
		if err == nil && s.scanned.Started.Sub(info.ModTime()) > stamp.Lifetime {
			_ = os.Remove(s.Path(name))
		}
	}
}
