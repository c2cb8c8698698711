package postgres

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// volume is a data directory and its "shelf": the directory PGDATA.drydock beside it, which holds the working copy and
// the old data.
type volume struct {
	Place
	*owner
	root, data, shelf string
	wal               walLink
}

func openVolume(root string, place Place) (*volume, error) {
	if !filepath.IsLocal(place.Directory) || filepath.Clean(place.Directory) == "." {
		return nil, api.Refused("the data directory must be a subdirectory of its volume, "+
			"so that the restored copy can be made beside it, but it is %q", place.Directory)
	}
	v := viewVolume(root, place)
	if info, err := os.Lstat(v.data); err == nil && !info.IsDir() {
		return nil, api.Refused("%s on PVC %s is a symbolic link or a file; set the target's dataDirectory to the directory itself",
			place.Directory, place.Claim)
	}
	var err error
	v.owner, err = ownerOf(v.data)
	return v, err
}

// viewVolume returns a volume that is only read, and so may have any layout.
func viewVolume(root string, place Place) *volume {
	v := &volume{Place: place, root: root, data: filepath.Join(root, place.Directory)}
	v.shelf = v.data + ".drydock"
	target, err := os.Readlink(filepath.Join(v.data, "pg_wal"))
	if err == nil {
		v.followWAL(target)
	}
	return v
}

// checkWritable refuses a volume on which the swap would fail, as far as that can be seen through a read-only mount.
func (v *volume) checkWritable() error {
	dir := nearestExisting(filepath.Dir(v.data))
	if errors.Is(unix.Access(dir, unix.W_OK), unix.EACCES) {
		return api.Refused("the database's user may not write beside %s on PVC %s; set fsGroup in the StatefulSet's securityContext",
			v.Directory, v.Claim)
	}
	if cannotExchange(dir) {
		return v.noExchange(errors.ErrUnsupported)
	}
	return nil
}

// nearestExisting returns dir if it exists, and otherwise its nearest ancestor that does.
func nearestExisting(dir string) string {
	for errors.Is(unix.Access(dir, unix.F_OK), fs.ErrNotExist) {
		dir = filepath.Dir(dir)
	}
	return dir
}

func (v *volume) noExchange(why error) error {
	return api.Refused("the file system of PVC %s cannot exchange two directories atomically (%v), "+
		"so a crash during the swap could leave no database; use a volume with a file system such as ext4", v.Claim, why)
}

func (v *volume) free() (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(v.root, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err
}

// identity returns the system identifier and the latest checkpoint in the data directory's control file, or zero values
// if there is none. The server may be running or stopped.
func (v *volume) identity() (systemID string, checkpoint lsn) {
	const checkpointOffset = 32
	control, err := os.ReadFile(filepath.Join(v.data, controlFile))
	if err != nil || len(control) < checkpointOffset+8 || binary.NativeEndian.Uint64(control) == 0 {
		return "", 0
	}
	return strconv.FormatUint(binary.NativeEndian.Uint64(control), 10), lsn(binary.NativeEndian.Uint64(control[checkpointOffset:]))
}

// usage returns the disk space that a directory takes. It tolerates files that appear or vanish while it counts.
func usage(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error { // The callback never returns an error.
		if entry != nil {
			info, err := entry.Info()
			if err == nil {
				if stat, ok := info.Sys().(*syscall.Stat_t); ok {
					bytes += stat.Blocks * 512
				}
			}
		}
		return nil
	})
	return bytes
}

// empty reports whether a directory is certainly missing, or has nothing in it.
func empty(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	_, err = file.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

func syncDirs(dirs ...string) error {
	for _, dir := range dirs {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
