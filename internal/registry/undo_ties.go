package registry

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// ties maps the entries of one journal to those that must come back with them: what they need, and their signatures. It
// leaves out what an entry implies by itself, which would be most of its memory.
type ties map[entry][]entry

func (t ties) add(from entry, to ...entry) { t[from] = append(t[from], to...) }

// appendImplied appends the entries that must come back with e, whatever any manifest says. They never lead back to e.
func (e entry) appendImplied(list []entry) []entry {
	switch {
	case e.kind == graph.Tag:
		return append(list, servedAs(e.repo, e.digest)...)
	case e.kind == graph.Revision && e.repo != "":
		return append(list, blobEntry(e.digest), subjectEntry(e.digest))
	case e.kind == graph.Layer:
		return append(list, blobEntry(e.digest))
	}
	return list
}

// servedAs returns the links through which a tag or an index may reach a digest. Distribution 2 also serves a manifest
// through a layer link, and an index may list plain blobs.
func servedAs(repo layout.Repository, d layout.Digest) []entry {
	return []entry{manifestEntry(repo, d), layerEntry(repo, d)}
}

// addAliases ties the links that lead to another digest than their own. It reads nothing.
func (t ties) addAliases(repo savedRepository) {
	for _, link := range repo.Layers {
		if link.Content() != link.Digest {
			t.add(layerEntry(repo.dir, link.Digest), layerEntry(repo.dir, link.Content()))
		}
	}
	for _, link := range repo.Manifests {
		if link.Content() != link.Digest {
			t.add(manifestEntry(repo.dir, link.Digest), manifestEntry(repo.dir, link.Content()))
		}
	}
}

// tieImages reads the manifests of some repositories, and ties them to their parts and their signatures.
func (u *undoing) tieImages(ctx context.Context, t ties, repos []savedRepository) error {
	w := &tying{ties: t, listed: map[entry]bool{}}
	for i := range repos {
		w.addRepository(&repos[i])
	}
	for len(w.unread) > 0 {
		batch := w.unread
		w.unread = nil
		err := u.inParallel(ctx, u.store, "reading manifests", len(batch), func(i int) error {
			m, err := readSetAside(ctx, u.store, batch[i].content)
			w.addManifest(batch[i], m)
			return err
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// tying holds the state of tieImages.
type tying struct {
	mu sync.Mutex
	ties
	// listed has each manifest that is or was unread. Its value is false if the journal only names it, and has no link of it.
	listed map[entry]bool
	unread []unreadManifest
}

type unreadManifest struct {
	repo            *savedRepository
	digest, content layout.Digest
}

func (w *tying) addRepository(repo *savedRepository) {
	for _, link := range repo.Manifests {
		w.listed[manifestEntry(repo.dir, link.Digest)] = true
		w.unread = append(w.unread, unreadManifest{repo, link.Digest, link.Content()})
	}
	for _, tag := range repo.Tags {
		w.want(repo, tag.Digest)
		if subject := graph.SubjectOfTag(tag.Name, tag.Digest); subject != "" {
			w.add(w.subject(repo.dir, subject), tagEntry(repo.dir, tag))
		}
	}
}

// want makes sure that a manifest which a tag or an index names is read.
func (w *tying) want(repo *savedRepository, d layout.Digest) {
	e := manifestEntry(repo.dir, d)
	if _, seen := w.listed[e]; !seen {
		w.listed[e], w.unread = false, append(w.unread, unreadManifest{repo, d, d})
	}
}

// subject returns what a signature in a repository follows. One that was set aside beside its image does not come back for
// a copy of that image elsewhere.
func (w *tying) subject(repo layout.Repository, d layout.Digest) entry {
	if beside := manifestEntry(repo, d); w.listed[beside] {
		return beside
	}
	return subjectEntry(d)
}

func (w *tying) addManifest(read unreadManifest, m setAsideManifest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir := read.repo.dir
	self, parts := manifestEntry(dir, read.digest), make([]entry, 0, len(m.Blobs)+2*len(m.Children))
	for _, blob := range m.Blobs {
		parts = append(parts, layerEntry(dir, blob.Digest))
	}
	for _, child := range m.Children {
		parts = append(parts, servedAs(dir, child.Digest)...)
		w.want(read.repo, child.Digest)
	}
	if m.opaque && w.listed[self] {
		parts = append(parts, w.everything(read.repo))
	}
	w.add(self, parts...)
	if m.Subject != "" {
		w.add(w.subject(dir, m.Subject), self)
	}
}

// everything returns the entry that is tied to all of a repository's links.
func (w *tying) everything(repo *savedRepository) entry {
	all := everythingEntry(repo.dir)
	if w.ties[all] == nil {
		w.ties[all] = slices.DeleteFunc(slices.Collect(repo.entries), func(e entry) bool { return e.kind == graph.Tag })
	}
	return all
}

// innerManifests returns the manifests that come back with an index or with their subject. A manifest that could refer to
// anything counts as the index of all that are understood.
func (t ties) innerManifests() map[entry]bool {
	inner := map[entry]bool{}
	for from, tied := range t {
		for _, e := range tied {
			if e.kind == graph.Revision && (from.kind != graph.Everything || !slices.Contains(t[e], from)) {
				inner[e] = true
			}
		}
	}
	return inner
}

// follow calls visit with the roots and with everything that is tied to them in any of the journals, possibly several times.
func follow(roots iter.Seq[entry], visit func(entry), journals ...ties) {
	followed := map[entry]bool{}
	var stack []entry
	for root := range roots {
		for stack = append(stack, root); len(stack) > 0; {
			e := stack[len(stack)-1]
			visit(e)
			if stack = e.appendImplied(stack[:len(stack)-1]); followed[e] {
				continue
			}
			for _, t := range journals {
				if tied := t[e]; len(tied) > 0 {
					followed[e], stack = true, append(stack, tied...)
				}
			}
		}
	}
}
