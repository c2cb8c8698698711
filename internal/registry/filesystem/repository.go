package filesystem

import (
	"context"
	"errors"
	"slices"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
)

// perReader is the number of entries for which it is worth starting another goroutine.
const perReader = 64

// repositoryScanner reads one repository.
type repositoryScanner struct {
	*scanner
	repo  *graph.Repository
	found *forecast
}

// read reads tags, then manifests, then layers. A push writes them in the opposite order, so whatever a tag needs is
// seen too.
func (r *repositoryScanner) read(ctx context.Context) {
	repo := r.repo
	top, err := openRoot(r.root, string(repo.Dir))
	if err != nil {
		r.unreadable(top.path, err)
		return
	}
	defer top.close()
	r.within(top, layout.ManifestsDir, func(manifests dir) {
		r.expect(manifests, "tags", "revisions")
		r.within(manifests, "tags", func(tags dir) { r.readTags(ctx, tags) })
		if !r.onlyTags {
			r.within(manifests, "revisions", func(d dir) { repo.Revisions = r.readLinks(ctx, d, graph.Revision) })
		}
	})
	if !r.onlyTags {
		r.within(top, layout.LayersDir, func(d dir) { repo.Layers = r.readLinks(ctx, d, graph.Layer) })
		r.within(top, layout.UploadsDir, func(d dir) { repo.Uploads = r.readEach(ctx, d, r.readUpload) })
		r.Connect(ctx, repo, r.root)
	}
}

func (r *repositoryScanner) readTags(ctx context.Context, tags dir) {
	repo := r.repo
	repo.Tags = r.readEach(ctx, tags, r.readTag)
	repo.LastTagged, _ = tags.mtime() // A missing time can only make the collector more cautious.
	for _, tag := range repo.Tags {
		repo.LastTagged = max(repo.LastTagged, tag.Pushed())
	}
}

// within calls read with a subdirectory, if it exists, and adds it to the repository's Skeleton.
func (r *repositoryScanner) within(parent dir, name string, read func(dir)) {
	d, err := r.open(parent, name)
	if err != nil {
		r.unreadable(d.path, err)
		return
	}
	defer d.close()
	read(d)
	r.repo.Skeleton = append(r.repo.Skeleton, d.path)
}

// unreadable handles a directory of the repository that could not be opened. One that does not exist is harmless.
func (r *repositoryScanner) unreadable(path string, err error) {
	if !vanished(err) {
		r.Blind(path, err)
		r.Freeze(r.repo, path, err.Error())
	}
}

func (r *repositoryScanner) open(parent dir, name string) (dir, error) {
	d, err := parent.open(name)
	if d.linked {
		r.symlink(d.path)
	}
	return d, err
}

// symlink keeps a whole repository that contains a symbolic link. One file could then have two names, and a claim on
// one name would not stop its removal under the other.
func (r *repositoryScanner) symlink(path string) {
	r.pin(path)
	r.Freeze(r.repo, path, errSymlink.Error())
}

func (r *repositoryScanner) expect(d dir, names ...string) bool {
	clean := true
	for _, name := range d.entries {
		if !slices.Contains(names, name) {
			clean = false
			r.clutter(d.path + "/" + name)
		}
	}
	return clean
}

func (r *repositoryScanner) clutter(path string) { r.Clutter(r.repo, path) }

func (r *repositoryScanner) readEach(ctx context.Context, d dir, read func(parent dir, name string) *graph.Node) []*graph.Node {
	nodes := make([]*graph.Node, len(d.entries))
	r.found.add(0, len(nodes))
	parallel.Each(ctx, len(nodes), min(readers, 1+len(nodes)/perReader), func(i int) {
		nodes[i] = read(d, d.entries[i])
		r.Advance(0)
	})
	return slices.DeleteFunc(nodes, func(n *graph.Node) bool { return n == nil })
}

func (r *repositoryScanner) readLinks(ctx context.Context, d dir, kind graph.Kind) (nodes []*graph.Node) {
	for _, algorithm := range d.entries {
		if !layout.IsAlgorithm(algorithm) {
			r.clutter(d.path + "/" + algorithm)
			continue
		}
		r.within(d, algorithm, func(links dir) {
			nodes = append(nodes, r.readEach(ctx, links, func(parent dir, sum string) *graph.Node {
				return r.readLink(parent, kind, algorithm, sum)
			})...)
		})
	}
	return nodes
}

func (r *repositoryScanner) readLink(parent dir, kind graph.Kind, algorithm, sum string) *graph.Node {
	digest, ok := layout.ParseDigest(algorithm + ":" + sum)
	if !ok {
		r.clutter(parent.path + "/" + sum)
		return nil
	}
	n := r.repo.NewLink(kind, digest)
	d, err := r.open(parent, sum)
	switch {
	case vanished(err):
		return nil
	case notDirectory(err):
		r.clutter(d.path)
		return nil
	case err == nil:
		defer d.close()
		err = r.fillLink(n, d)
	}
	if err != nil {
		r.DoubtLink(n, err)
	}
	return n
}

func (r *repositoryScanner) fillLink(n *graph.Node, d dir) error {
	written := readTemporaries(n, d, layout.Link, r.clutter)
	used, dirErr := d.mtime()
	link, err := d.readLink(n.Digest())
	if errors.Is(err, layout.ErrBadLink) {
		r.root.Settle(d.path)
		link, err = d.readLink(n.Digest())
	}
	n.Used = max(used, link.mtime, written)
	if n.Kind == graph.Revision {
		n.SetPushed(link.mtime)
	}
	if link.linked {
		r.symlink(d.path + "/" + layout.Link)
	}
	if vanished(err) {
		n.State, err = graph.Hollow, nil
	} else if err == nil && link.target != n.Digest() {
		n.SetLink(link.target)
	}
	return errors.Join(dirErr, err)
}
