// Package cache measures and removes the entries of a build cache: the direct children of its root.
//
// All access goes through directory file descriptors, and never follows a symbolic link or crosses a mount. A builder
// protects an entry with a claim, which is a shared lock. A clean takes the same lock exclusively and renames the entry
// before it unlinks any file, so a builder never sees half an entry. An entry whose files are independent is trimmed
// instead: its old files are removed one by one, even while it is claimed.
package cache

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// asidePrefix begins the name that an entry gets while it is being removed. The entry stays in the cache's root,
// because a rename within one directory needs neither disk space for a new directory nor write permission on the entry.
const asidePrefix = ".drydock-removing-"

// isLeftover reports whether a clean has renamed something for removal, so that no build can find it any more.
func isLeftover(name string) bool { return strings.HasPrefix(name, asidePrefix) }

// Place is what the worker has learnt about a cache from the specs of the pods on its node.
type Place struct {
	// SubPath is the cache's root, relative to the volume.
	SubPath string `json:"subPath,omitempty"`
	// Pinned maps the names of entries that other pods have mounted to the reason for keeping them. The worker must
	// supply this, because one pod cannot see the mounts inside another.
	Pinned map[string]string `json:"pinned,omitempty"`
}

// root is the open root directory of a cache.
type root struct {
	path   string
	fd     int
	pinned map[string]string
	// entries are the sorted names of the entries. leftovers are the names of those that a clean has half removed.
	entries, leftovers []string
	strays             []api.Warning
	// trims are told of each file that a scan finds in the entry with their name.
	trims map[string]*trim
}

func openRoot(volume string, place Place) (*root, error) {
	fd, err := unix.Open(volume, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: volume, Err: err}
	}
	r := &root{path: filepath.Join(volume, place.SubPath), fd: fd, pinned: place.Pinned}
	if err = checkKernel(fd); err == nil {
		err = r.descend(place.SubPath)
	}
	if err == nil {
		err = r.list()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *root) close() { _ = unix.Close(r.fd) }

// descend moves from the volume to the cache's root. It follows no symbolic link, because a builder could have replaced
// a directory of the sub-path with one.
func (r *root) descend(subPath string) error {
	if subPath == "" {
		return nil
	}
	if !filepath.IsLocal(subPath) {
		return api.Refused("the cache's sub-path %q leads outside its volume", subPath)
	}
	for name := range strings.SplitSeq(filepath.Clean(subPath), "/") {
		if _, err := r.children(); err != nil {
			return err
		}
		fd, err := unix.Openat(r.fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return api.Refused("the cache's sub-path %q is not a plain directory: %v", subPath, err)
		}
		r.close()
		r.fd = fd
	}
	return nil
}

// children lists the current directory. It refuses one that belongs to a daemon such as BuildKit.
func (r *root) children() ([]child, error) {
	children, err := readDir(r.fd, math.MaxInt)
	if err != nil {
		return nil, fmt.Errorf("reading the cache's root: %w", err)
	}
	for _, c := range children {
		if d, ok := markers[c.name]; ok {
			return nil, api.Refused("the cache's volume holds %s, so %s", c.name, d)
		}
	}
	return children, nil
}

func (r *root) list() error {
	children, err := r.children()
	for _, c := range children {
		switch invalid := api.ValidateCacheEntry(c.name); {
		case invalid == nil:
			r.entries = append(r.entries, c.name)
		case isLeftover(c.name):
			r.leftovers = append(r.leftovers, c.name)
		case !utf8.ValidString(c.name):
			r.strays = append(r.strays, api.Warning{
				Path: fmt.Sprintf("%q", c.name), Message: "this name is not valid UTF-8, so it is neither scanned nor removed",
			})
		}
	}
	slices.Sort(r.entries)
	return err
}

// shortfall returns how many bytes must be removed before this much of the disk is free for an ordinary user.
// Without a goal for free space there is no limit.
func (r *root) shortfall(goal api.CacheSpace) (int64, error) {
	if goal == "" {
		return math.MaxInt64, nil
	}
	var stat unix.Statfs_t
	if err := unix.Fstatfs(r.fd, &stat); err != nil {
		return 0, fmt.Errorf("reading the free space of the cache's disk: %w", err)
	}
	wanted, err := goal.Of(int64(stat.Blocks * uint64(stat.Bsize)))
	return wanted - int64(stat.Bavail*uint64(stat.Bsize)), err
}
