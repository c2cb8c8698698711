package filesystem

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// trash is where a tag's directory is moved before it is deleted, so that it leaves the tag list atomically.
const trash = claim.Dir + "/trash"

type sweep struct {
	*Store
	graph.Observer
	scanned *graph.Graph
	cutoff  time.Time
}

// BeginSweep first clears the trash that a killed run may have left.
func (s *Store) BeginSweep(g *graph.Graph, cutoff time.Time, observer graph.Observer) store.Sweep {
	started := &sweep{s, observer, g, cutoff}
	started.emptyTrash()
	return started
}

func (s *sweep) SetCutoff(cutoff time.Time) { s.cutoff = cutoff }

// Remove locks, checks and removes each node by itself.
func (s *sweep) Remove(ctx context.Context, wave []*graph.Node, done func(i int, err error)) error {
	parallel.Each(ctx, len(wave), s.Removers, func(i int) { done(i, s.remove(ctx, wave[i])) })
	return ctx.Err()
}

func (s *sweep) End(ctx context.Context, empty []*graph.Repository) int {
	defer s.emptyTrash()
	if ctx.Err() != nil {
		return 0
	}
	for n := range s.scanned.Nodes() {
		s.removeLeftovers(n)
	}
	s.removeOldStamps()
	return s.removeRepositories(ctx, empty)
}

// remove deletes only the files that the scan recognized, and deletes directories only when they are empty.
func (s *sweep) remove(ctx context.Context, n *graph.Node) error {
	dir := n.Dir()
	remove := func() error {
		if n.Kind == graph.Tag {
			return s.removeTag(ctx, n)
		}
		if n.Kind == graph.Upload {
			// A paused gate on another node still forwards an upload's bytes, and its locks may not be visible here.
			info, err := s.Stat(ctx, dir+"/"+layout.Data)
			if err == nil && !info.Modified.Before(s.cutoff) {
				return claim.ErrRecent
			}
		}
		return s.unlinkAll(pathsOf(n, dir)...)
	}
	if n.IsHusk() {
		return s.collector.Exclusively(dir, remove)
	}
	return s.collector.Remove(dir, s.cutoff, remove)
}

func pathsOf(n *graph.Node, dir string) (paths []string) {
	paths = slices.Clone(n.Parts())
	for _, tag := range n.History() {
		entry := n.Repo.Dir.History(tag.Name(), n.Digest())
		paths = append(paths, entry+"/"+layout.Link, entry)
	}
	switch {
	case n.State != graph.Present || n.Kind == graph.Upload:
	case n.Kind == graph.Blob:
		paths = append(paths, dir+"/"+layout.Data)
	default:
		paths = append(paths, dir+"/"+layout.Link)
	}
	if n.State == graph.Absent || n.NeedsTombstone() {
		return paths
	}
	return append(paths, dir)
}

func (s *sweep) removeTag(ctx context.Context, n *graph.Node) error {
	dir, paths := n.Dir(), pathsOfTag(n)
	current, _ := store.ReadLink(ctx, s, n.Repo.Dir.Current(n.Name()))
	if current != n.Link() {
		return claim.ErrRecent
	}
	image := n.Manifest()
	if image != nil && s.askedForSinceScan(image) {
		return claim.ErrRecent // A pull by digest is a use of the tag too.
	}
	moved := s.Path(trash + "/" + layout.DigestOf([]byte(dir)).Hex())
	if claim.MkdirAll(path.Dir(moved)) != nil || os.Rename(s.Path(dir), moved) != nil {
		return s.unlinkAll(paths...) // The volume is full, or the repository is on another volume.
	}
	for _, name := range paths {
		_ = s.Unlink(moved + name[len(dir):]) // The tag is gone already, and emptyTrash removes whatever remains.
	}
	return nil
}

func (s *sweep) askedForSinceScan(manifest *graph.Node) bool {
	info, err := os.Stat(s.Path(manifest.Dir()))
	return err == nil && info.ModTime().UnixNano() > manifest.Used
}

// pathsOfTag lists a tag's files in the order of removal. The history comes first, so that an interrupted removal never
// looks like a damaged tag that has lost its link.
func pathsOfTag(n *graph.Node) (paths []string) {
	addLink := func(dir string) {
		for _, part := range n.Parts() {
			if path.Dir(part) == dir {
				paths = append(paths, part)
			}
		}
		paths = append(paths, dir+"/"+layout.Link, dir)
	}
	for _, revision := range n.History() {
		addLink(n.Repo.Dir.History(n.Name(), revision.Digest()))
	}
	index := n.Dir() + "/index"
	for _, algorithm := range layout.Algorithms {
		paths = append(paths, index+"/"+algorithm)
	}
	paths = append(paths, index)
	addLink(n.Repo.Dir.Current(n.Name()))
	return append(paths, n.Dir())
}

// removeLeftovers removes the empty directory of a manifest whose signature tags are all gone, and the temporary
// files that crashed writes left beside a node that stays. Whatever fails here is tried again by the next run.
func (s *sweep) removeLeftovers(n *graph.Node) {
	switch {
	case n.Gone && n.Kind == graph.Revision && len(n.Followers()) > 0 && !n.NeedsTombstone():
		_ = s.collector.Exclusively(n.Dir(), func() error { return s.unlinkAll(n.Dir()) })
	case !n.Gone && len(n.Parts()) > 0 && n.Kind != graph.Upload && n.State == graph.Present && n.Cause.Reason != api.KeptDoubt:
		for _, part := range n.Parts() {
			// The node's lock protects a write that has not crashed but is only slow.
			_ = s.collector.Exclusively(n.Dir(), func() error {
				return s.collector.Remove(part, s.cutoff, func() error { return s.unlinkAll(part) })
			})
		}
	}
}

func (s *sweep) emptyTrash() {
	if err := os.RemoveAll(s.Path(trash)); err != nil {
		s.Warn(trash, "Drydock's directory of removed tags could not be emptied: "+err.Error())
	}
}

// removeRepositories takes empty repositories out of the catalog, and returns how many it removed.
func (s *sweep) removeRepositories(ctx context.Context, empty []*graph.Repository) int {
	// Blobs without any repository look like a volume that is not mounted, which the next run would refuse.
	leaveOne := len(empty) == len(s.scanned.Repositories) && hasData(s.rootDir)
	var emptied atomic.Int64
	parallel.Each(ctx, len(empty), s.Removers, func(i int) {
		repo := empty[i]
		paths := slices.Clone(repo.Skeleton)
		if !repo.Linked && (!leaveOne || i > 0) {
			paths = append(paths, string(repo.Dir))
		}
		err := s.collector.Exclusively(string(repo.Dir), func() error { return s.unlinkAll(paths...) })
		if err == nil && !slices.ContainsFunc(repo.Skeleton, s.has) {
			emptied.Add(1)
		}
	})
	return int(emptied.Load())
}

// unlinkAll removes files and empty directories. It skips those that are gone already, and directories that are not
// empty.
func (s *Store) unlinkAll(names ...string) error {
	for _, name := range names {
		if err := s.Unlink(s.Path(name)); err != nil && !vanished(err) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func unlink(name string) error {
	// Nearly all files are called link or data, and everything else is tried as a directory first. That saves most
	// removals a failing system call.
	base := path.Base(name)
	if base != layout.Link && base != layout.Data {
		if err := unix.Rmdir(name); !errors.Is(err, unix.ENOTDIR) {
			return os.NewSyscallError("rmdir", err)
		}
	}
	return os.Remove(name)
}
