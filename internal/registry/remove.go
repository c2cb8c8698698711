package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// trash is where a tag is moved, so that it leaves the tag list at one stroke.
const trash = claim.Dir + "/trash"

// remove deletes only files that the scan recognized, and directories only when they are empty.
func (c *collection) remove(n *graph.Node) error {
	dir := n.Dir()
	remove := func() error {
		if n.Kind == graph.Tag {
			return c.removeTag(n)
		}
		if n.Kind == graph.Upload {
			// A gate on another node lets an upload's bytes through, and its claims may not show here.
			if info, err := os.Stat(c.root.Path(dir + "/" + layout.Data)); err == nil && !info.ModTime().Before(c.cutoff()) {
				return claim.ErrRecent
			}
		}
		return c.unlinkAll(pathsOf(n, dir)...)
	}
	if isHusk(n) {
		return c.collector.Exclusively(dir, remove)
	}
	return c.collector.Remove(dir, c.cutoff(), remove)
}

func pathsOf(n *graph.Node, dir string) (paths []string) {
	if n.Extra != nil {
		paths = slices.Clone(n.Parts)
		for _, tag := range n.History {
			entry := n.Repo.Dir.History(tag.Name, n.Digest())
			paths = append(paths, entry+"/"+layout.Link, entry)
		}
	}
	switch {
	case n.State != graph.Present || n.Kind == graph.Upload:
	case n.Kind == graph.Blob:
		paths = append(paths, dir+"/"+layout.Data)
	default:
		paths = append(paths, dir+"/"+layout.Link)
	}
	if n.State == graph.Absent || needsTombstone(n) {
		return paths
	}
	return append(paths, dir)
}

// needsTombstone reports whether a manifest has signature tags left. Only its empty directory will
// then tell them from signatures that are stored apart from their subject.
func needsTombstone(n *graph.Node) bool {
	return n.Extra != nil && slices.ContainsFunc(n.Followers, func(f *graph.Node) bool { return f.Kind == graph.Tag && !f.Gone })
}

func (c *collection) removeTombstones(garbage []*graph.Node) {
	for _, n := range garbage {
		if n.Gone && n.Kind == graph.Revision && len(n.Followers) > 0 && !needsTombstone(n) {
			_ = c.collector.Exclusively(n.Dir(), func() error { return c.unlinkAll(n.Dir()) }) // or the next run does
		}
	}
}

func (c *collection) removeTag(n *graph.Node) error {
	dir, paths := n.Dir(), pathsOfTag(n)
	if current, _ := c.root.ReadLink(n.Repo.Dir.Current(n.Name)); current != n.Link {
		return claim.ErrRecent
	}
	moved := c.root.Path(trash + "/" + layout.DigestOf([]byte(dir)).Hex())
	if claim.MkdirAll(path.Dir(moved)) != nil || os.Rename(c.root.Path(dir), moved) != nil {
		return c.unlinkAll(paths...) // the volume is full, or the repository lies on another
	}
	for _, name := range paths {
		_ = c.unlink(moved + name[len(dir):]) // the tag is gone; emptyTrash gets what this leaves
	}
	return nil
}

// pathsOfTag has the history first, so that a removal that stops halfway never looks like a tag that lost its link.
func pathsOfTag(n *graph.Node) (paths []string) {
	addLink := func(dir string) {
		for _, part := range n.Parts {
			if path.Dir(part) == dir {
				paths = append(paths, part)
			}
		}
		paths = append(paths, dir+"/"+layout.Link, dir)
	}
	for _, revision := range n.History {
		addLink(n.Repo.Dir.History(n.Name, revision.Digest()))
	}
	index := n.Dir() + "/index"
	for _, algorithm := range layout.Algorithms {
		paths = append(paths, index+"/"+algorithm)
	}
	paths = append(paths, index)
	addLink(n.Repo.Dir.Current(n.Name))
	return append(paths, n.Dir())
}

// removeTemporaries removes what crashed writes left beside the links and data that stay.
func (c *collection) removeTemporaries() {
	for n := range c.graph.Nodes() {
		if n.Extra == nil || n.Gone || n.Kind == graph.Upload || n.State != graph.Present || n.Cause.Reason == api.KeptDoubt {
			continue
		}
		for _, part := range n.Parts {
			// The lock keeps out a write that is only slow. If this fails, the next run tries again.
			_ = c.collector.Exclusively(n.Dir(), func() error {
				return c.collector.Remove(part, c.cutoff(), func() error { return c.unlinkAll(part) })
			})
		}
	}
}

func (c *collection) emptyTrash() {
	if err := os.RemoveAll(c.root.Path(trash)); err != nil {
		c.Warn(trash, "could not be emptied: "+err.Error())
	}
}

// removeRepositories takes the empty ones out of the catalog.
func (c *collection) removeRepositories(ctx context.Context) {
	empty := slices.DeleteFunc(slices.Clone(c.graph.Repositories), func(repo *graph.Repository) bool {
		for n := range repo.Nodes() {
			if !n.Gone {
				return true
			}
		}
		return repo.Cluttered
	})
	// Blobs without any repository look like a volume that is not mounted, which the next run would refuse.
	leaveOne := len(empty) == len(c.graph.Repositories) &&
		slices.ContainsFunc(c.graph.Blobs, func(n *graph.Node) bool { return !n.Gone || c.setsAside(n) })
	var emptied atomic.Int64
	parallel.Each(ctx, len(empty), c.removers, func(i int) {
		repo := empty[i]
		paths := slices.Clone(repo.Skeleton)
		if !repo.Linked && (!leaveOne || i > 0) {
			paths = append(paths, string(repo.Dir))
		}
		if c.opts.DryRun || c.collector.Exclusively(string(repo.Dir), func() error { return c.unlinkAll(paths...) }) == nil &&
			!slices.ContainsFunc(repo.Skeleton, c.has) {
			emptied.Add(1)
		}
	})
	c.emptied = emptied.Load()
}

// unlinkAll passes over what is gone already, and directories that hold something else.
func (c *collection) unlinkAll(names ...string) error {
	for _, name := range names {
		if err := c.unlink(c.root.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func unlink(name string) error {
	// Both leaves have fixed names, which saves most removals a call that fails.
	if base := path.Base(name); base != layout.Link && base != layout.Data {
		if err := unix.Rmdir(name); !errors.Is(err, unix.ENOTDIR) {
			return os.NewSyscallError("rmdir", err)
		}
	}
	return os.Remove(name)
}

// withoutPath is for messages that stand beside the path.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
