package registry

import (
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// aside is a collection's dealings with undo windows.
type aside struct {
	open, ended []*journal.Journal
	// unreadable is a journal that could hold any blob.
	unreadable string
	// purge has the blobs whose window has ended, and that nothing sets aside anew.
	purge   map[*graph.Node]bool
	written bool
}

func (c *collection) readJournals() {
	all := journal.ReadAll(c.root, func(path string, err error) {
		c.Warn(path, withoutPath(err).Error()+"; it could hold any blob, so no blob goes")
		c.aside.unreadable = path
	})
	c.aside.purge = map[*graph.Node]bool{}
	for _, j := range all {
		if j.Until.After(c.start) {
			c.aside.open = append(c.aside.open, j)
			continue
		}
		c.aside.ended = append(c.aside.ended, j)
		for _, blob := range c.blobsOf(j) {
			c.aside.purge[blob] = true
		}
	}
}

func (c *collection) blobsOf(j *journal.Journal) (blobs []*graph.Node) {
	for _, d := range slices.Concat(j.Blobs, j.Needs) {
		if blob := c.graph.Blob(d); blob != nil {
			blobs = append(blobs, blob)
		}
	}
	return blobs
}

func (c *collection) keepHeld() {
	for _, j := range c.aside.open {
		keepEach(c.blobsOf(j), &graph.Cause{Reason: api.KeptUndo, Detail: "it is set aside until " + j.Until.Format(time.RFC3339)})
	}
	if path := c.aside.unreadable; path != "" {
		c.keepAll(api.KeptDoubt, path+" cannot be read", func(n *graph.Node) bool { return n.Kind == graph.Blob })
	}
}

// setsAside reports whether n is a blob whose data stays for this run's undo window.
func (c *collection) setsAside(n *graph.Node) bool {
	return c.opts.UndoWindow > 0 && n.Kind == graph.Blob && n.State == graph.Present && !c.aside.purge[n]
}

// beginAside records the whole plan before anything goes, so that a crash loses nothing.
func (c *collection) beginAside(garbage []*graph.Node) error {
	if c.opts.UndoWindow == 0 {
		return nil
	}
	j := c.journalOf(garbage)
	if c.opts.DryRun || j == nil {
		return nil
	}
	if err := j.Write(c.root); err != nil {
		if len(c.aside.ended) == 0 {
			return api.Refused("cannot record what to set aside: %v; to free space now, run without an undo window", err)
		}
		// Purging needs no record, and may make room for the next run's.
		c.failures++
		c.Warn(j.Path, "could not be written, so this run only purges: "+withoutPath(err).Error())
		c.keepAll(api.KeptFailed, "it could not be set aside", func(n *graph.Node) bool { return !c.aside.purge[n] })
		return nil
	}
	c.aside.written = true
	return nil
}

// endAside cuts the record down to what really went, and forgets the windows that have ended.
func (c *collection) endAside(ctx context.Context, garbage []*graph.Node) {
	if c.aside.written && slices.ContainsFunc(garbage, func(n *graph.Node) bool { return !n.Gone }) {
		// If this fails, the longer record stands, and an undo skips what is still there.
		if j := c.journalOf(slices.DeleteFunc(slices.Clone(garbage), func(n *graph.Node) bool { return !n.Gone })); j != nil {
			_ = j.Write(c.root)
		} else {
			_ = c.unlinkAll(journal.New(c.start, 0).Path)
		}
	}
	if c.opts.DryRun || ctx.Err() != nil {
		return
	}
	for _, j := range c.aside.ended {
		if err := c.unlinkAll(j.Path); err != nil {
			c.Warn(j.Path, "could not be removed: "+withoutPath(err).Error())
		}
	}
}

// journalOf lists nodes and all that they need, or returns nil if none can be put back.
// The needs that stay are listed too: a later run may remove them while this window is open.
func (c *collection) journalOf(nodes []*graph.Node) *journal.Journal {
	r := recorder{Journal: journal.New(c.start, c.opts.UndoWindow), seen: map[*graph.Node]bool{}, repos: map[*graph.Repository]int{}}
	for _, n := range nodes {
		if n.State == graph.Present && n.Kind != graph.Upload && (n.Kind != graph.Blob || c.setsAside(n)) {
			r.record(n)
		}
	}
	for n := range r.seen {
		delete(c.aside.purge, n)
	}
	if len(r.seen) == 0 {
		return nil
	}
	return r.Journal
}

type recorder struct {
	*journal.Journal
	seen  map[*graph.Node]bool
	repos map[*graph.Repository]int
}

// record lists n after its needs.
func (r recorder) record(n *graph.Node) {
	if r.seen[n] {
		return
	}
	r.seen[n] = true
	for _, need := range n.Needs() {
		r.record(need)
	}
	if n.State != graph.Present {
		return
	}
	switch n.Kind {
	case graph.Blob:
		if n.Cause == nil {
			r.Blobs = append(r.Blobs, n.Digest())
		} else {
			r.Needs = append(r.Needs, n.Digest())
		}
	case graph.Layer:
		repo := r.repository(n)
		repo.Layers = append(repo.Layers, linkOf(n))
	case graph.Revision:
		repo := r.repository(n)
		repo.Manifests = append(repo.Manifests, linkOf(n))
	case graph.Tag:
		repo := r.repository(n)
		repo.Tags = append(repo.Tags, journal.Tag{Name: n.Name, Digest: n.Link, Pushed: time.Unix(0, n.Pushed).UTC(), Used: time.Unix(0, n.Used).UTC()})
	case graph.Upload, graph.Everything:
	}
}

func (r recorder) repository(n *graph.Node) *journal.Repository {
	i, ok := r.repos[n.Repo]
	if !ok {
		name := n.Repo.Names[slices.IndexFunc(n.Repo.Names, layout.IsRepository)] // a repository without one has no garbage
		i, r.Repositories = len(r.Repositories), append(r.Repositories, journal.Repository{Name: name})
		r.repos[n.Repo] = i
	}
	return &r.Repositories[i]
}

func linkOf(n *graph.Node) journal.Link {
	if n.Target() != n.Digest() {
		return journal.Link{Digest: n.Digest(), Target: n.Target()}
	}
	return journal.Link{Digest: n.Digest()}
}
