package cache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// checkKernel refuses a kernel that cannot say whether a file is a mount point. Comparing device numbers would not do,
// because a bind mount of the same disk has the same number.
func checkKernel(dir int) error {
	var stat unix.Statx_t
	err := unix.Statx(dir, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE, &stat)
	if err == nil {
		var fd int
		if fd, err = openDir(dir, "."); err == nil {
			err = unix.Close(fd)
		}
	}
	if err != nil || stat.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return api.Refused("mounts inside the cache cannot be detected on this node, "+
			"which needs the system calls statx and openat2 of Linux 5.8 or later: %v",
			cmp.Or(err, errors.ErrUnsupported))
	}
	return nil
}

// openDir opens a directory, and has the kernel refuse a symbolic link or a mount point. A separate check could be
// outdated by the time of the open, and lead the walk outside the cache.
func openDir(dir int, name string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(dir, name, &how)
	if errors.Is(err, unix.EXDEV) {
		return -1, errMount
	}
	return fd, err
}

func statAt(dir int, name string) (info, error) {
	var s unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &s)
	var read int64
	// A scan reads directories itself, so their access times say nothing about builders.
	if s.Mode&unix.S_IFMT == unix.S_IFREG {
		read = nanoseconds(s.Atime)
	}
	return info{
		inode: s.Ino, size: s.Size, bytes: int64(s.Blocks) * 512, mode: uint32(s.Mode), links: s.Nlink,
		modified: nanoseconds(s.Mtime), changed: nanoseconds(s.Ctime), read: read,
		dir: s.Mode&unix.S_IFMT == unix.S_IFDIR, mount: s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	}, err
}

// nanoseconds converts a file time. It clamps the time to what an int64 holds, because a file can carry any date.
func nanoseconds(t unix.StatxTimestamp) int64 {
	return min(max(t.Sec, 0), math.MaxInt64/1_000_000_000-1)*1e9 + int64(t.Nsec)
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// readDir returns a directory's next children, and stops reading once it has enough. It sorts them by inode, which is their
// order on disk, and so the fastest to visit.
func readDir(dir, enough int) ([]child, error) {
	buffer, _ := buffers.Get().(*[64 << 10]byte) // The pool holds only this type.
	defer buffers.Put(buffer)
	var children []child
	for len(children) < enough {
		n, err := unix.Getdents(dir, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return children, err
		}
		if n == 0 {
			break
		}
		// A record is the inode (8 bytes), an offset (8), its own length (2), the type (1) and the name.
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			name, _, _ := bytes.Cut(rest[19:], []byte{0})
			if string(name) != "." && string(name) != ".." {
				children = append(children, child{
					name: string(name), inode: binary.NativeEndian.Uint64(rest),
					plain: rest[18] != unix.DT_DIR && rest[18] != unix.DT_UNKNOWN,
				})
			}
		}
	}
	slices.SortFunc(children, func(a, b child) int { return cmp.Compare(a.inode, b.inode) })
	return children, nil
}
