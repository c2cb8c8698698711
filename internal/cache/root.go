// Package cache measures and removes the entries of a build cache: the direct children of its root.
//
// All access is by directory descriptor, and follows no symbolic link and crosses no mount. An entry
// leaves its name by one rename, under its claim's exclusive lock, before any of it is unlinked.
package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// asidePrefix begins the name of an entry on its way out. It stays in the root, because a rename within
// a directory needs neither room for a new one nor write permission on the entry.
const asidePrefix = ".drydock-removing-"

// Place is what the worker knows of a cache from the pods on its node.
type Place struct {
	// SubPath leads from the volume to the cache's root.
	SubPath string `json:"subPath,omitempty"`
	// Pinned says, by name, why entries must stay. Mounts inside other pods cannot be seen from this one.
	Pinned map[string]string `json:"pinned,omitempty"`
}

// root is an open cache.
type root struct {
	path   string
	fd     int
	pinned map[string]string
	// entries and leftovers are names, in order.
	entries, leftovers []string
	strays             []api.Warning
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

// descend follows no link: a builder could have put one in its sub-path's place.
func (r *root) descend(subPath string) error {
	if subPath == "" {
		return nil
	}
	if !filepath.IsLocal(subPath) {
		return api.Refused("the cache's sub-path %q leaves its volume", subPath)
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

// children refuses a directory that is a daemon's.
func (r *root) children() ([]child, error) {
	children, err := readDir(r.fd)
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
		case strings.HasPrefix(c.name, asidePrefix):
			r.leftovers = append(r.leftovers, c.name)
		case strings.ToValidUTF8(c.name, "") != c.name:
			r.strays = append(r.strays, api.Warning{Path: fmt.Sprintf("%q", c.name), Message: "its name is not UTF-8, so it is left alone"})
		}
	}
	slices.Sort(r.entries)
	return err
}

// disk is a file system's size, and what an ordinary user has left of it.
type disk struct{ capacity, free int64 }

func (r *root) disk() (disk, error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(r.fd, &stat); err != nil {
		return disk{}, fmt.Errorf("reading the free space: %w", err)
	}
	return disk{capacity: int64(stat.Blocks * uint64(stat.Bsize)), free: int64(stat.Bavail * uint64(stat.Bsize))}, nil
}
