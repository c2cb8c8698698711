package registry

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// flaw is a faulty file, with what a repair knows about it and does about it.
type flaw struct {
	fault
	// role says whose file this is: a Tag's, a Revision's, a Layer's or a Blob's.
	role graph.Kind
	// digest is a blob's name, or the proven value of a link. It is empty if the file cannot be mended.
	digest layout.Digest
	// size is what a manifest says of a blob, and resized is set if the damaged bytes have another.
	size    int64
	resized bool
	// tags are those that need the file.
	tags []*brokenTag

	// isManifest is set for a blob that is one. It is fetched during the diagnosis, to find what it refers to. fetching
	// guards that, and asked holds the repositories under whose names it was looked for.
	isManifest bool
	fetching   sync.Mutex
	asked      []*graph.Repository
	content    []byte

	// action is empty for a file that was not reached, or that somebody else has mended.
	action api.RepairAction
	// from is where a blob was fetched, and obstacle replaces the usual remedy of a file that is left.
	from, obstacle string
}

func (f *flaw) mended() bool { return f.action == api.RepairFetch || f.action == api.RepairLink }

// diagnose finds every faulty file of the suspects. A check stops at a tag's first, but one push must heal them all.
func (r *repairing) diagnose(ctx context.Context, suspects []suspect) error {
	found := make([]*brokenTag, len(suspects))
	err := r.inParallel(ctx, r.store, "examining broken tags", len(suspects), func(i int) error {
		found[i] = &brokenTag{tag: suspects[i].tag}
		e := &examination{repairing: r, brokenTag: found[i], repo: suspects[i].tag.Repo, seen: map[string]bool{}}
		e.files = store.Whole{Reader: r.store}
		e.examineTag(ctx)
		return nil
	})
	if err != nil {
		return err
	}
	r.broken = slices.DeleteFunc(found, func(t *brokenTag) bool { return len(t.flaws) == 0 })
	for _, t := range r.broken {
		for _, f := range t.flaws {
			f.tags = append(f.tags, t)
		}
	}
	return nil
}

// examination follows one tag as a pull would, but goes on past each fault as if that had been mended.
type examination struct {
	*repairing
	*brokenTag
	repo  *graph.Repository
	files store.Whole
	// seen holds the directories of the links that were followed.
	seen map[string]bool
}

// note adds a flaw to the tag. It returns the one that all tags share for that file.
func (e *examination) note(f *flaw) *flaw {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.repairing.flaws[f.path] == nil {
		e.repairing.flaws[f.path] = f
	}
	if first := e.repairing.flaws[f.path]; first.kind == missing && first.digest == "" && f.digest != "" {
		first.digest = f.digest // One tag's proof of a link is enough.
	}
	f = e.repairing.flaws[f.path]
	if !slices.Contains(e.brokenTag.flaws, f) {
		e.brokenTag.flaws = append(e.brokenTag.flaws, f)
	}
	return f
}

// readLink reads a link, and gives a push that may be writing it the time to finish.
func (e *examination) readLink(ctx context.Context, dir string) (layout.Digest, *fault) {
	path := dir + "/" + layout.Link
	target, err := store.ReadLink(ctx, e.files, dir)
	e.mu.Lock()
	known := e.repairing.flaws[path] != nil
	e.mu.Unlock()
	if err != nil && !known {
		e.store.Settle(dir)
		target, err = store.ReadLink(ctx, e.files, dir)
	}
	switch {
	case err == nil:
		return target, nil
	case errors.Is(err, layout.ErrTooLarge):
		return "", faultAt(path, layout.ErrBadLink)
	}
	return "", faultAt(path, err)
}

func (e *examination) examineTag(ctx context.Context) {
	image, f := e.readLink(ctx, e.repo.Dir.Current(e.tag.Name()))
	if f != nil {
		if errors.Is(e.store.Lookup(ctx, e.tag.Dir()), fs.ErrNotExist) {
			return // The tag has been deleted since it was listed.
		}
		link := e.note(&flaw{fault: *f, role: graph.Tag})
		if f.kind != unreadable {
			link.digest, link.obstacle = proveTag(ctx, e.store, e.tag)
		}
		image = link.digest
	}
	if e.image = image; image != "" {
		e.examineManifest(ctx, manifest.Reference{Digest: image}, always(true))
	}
}

// entitlement says whether the repository is known to have had a blob whose link is missing. A link lets the repository's
// readers pull the blob, so a manifest must not get one merely by naming another repository's.
type entitlement func(layout.Digest) bool

func always(entitled bool) entitlement { return func(layout.Digest) bool { return entitled } }

// follow returns the blob that a link leads to, or would if it were mended. It returns "" if that is not known, or if the
// link has been followed before.
func (e *examination) follow(ctx context.Context, role graph.Kind, ref manifest.Reference, entitled entitlement) layout.Digest {
	dirOf := e.repo.Dir.Layer
	if role == graph.Revision {
		dirOf = e.repo.Dir.Revision
	}
	dir := dirOf(ref.Digest)
	if e.seen[dir] {
		return ""
	}
	e.seen[dir] = true
	target, f := e.readLink(ctx, dir)
	if f == nil && e.misleads(ctx, ref.Digest, target) {
		f = wrongLink(dir)
	}
	if f == nil {
		return target
	}
	var proven layout.Digest
	if f.kind != unreadable {
		proven = e.proveLink(ctx, dirOf, ref)
	}
	if f.kind == missing && proven != "" && !entitled(proven) {
		proven = ""
	}
	e.note(&flaw{fault: *f, role: role, digest: proven})
	return proven
}

// misleads reports whether a link is known to lead to other content than its name stands for.
func (e *examination) misleads(ctx context.Context, name, target layout.Digest) bool {
	if name.Algorithm() == target.Algorithm() {
		return name != target
	}
	wrong := e.verifier.hashOnce(ctx, target, name)
	return wrong != nil && wrong.kind == damaged && e.verifier.hashOnce(ctx, target, target) == nil
}

func (e *examination) examineManifest(ctx context.Context, ref manifest.Reference, entitled entitlement) {
	d := e.follow(ctx, graph.Revision, ref, entitled)
	if d == "" {
		return
	}
	m, err := manifest.Read(ctx, e.files, d)
	if err != nil && !beyondLimits(err) {
		f := faultAt(layout.BlobData(d), err)
		blob := &flaw{fault: *f, role: graph.Blob, isManifest: true}
		if f.kind == missing || errors.Is(err, manifest.ErrCorrupt) {
			blob.digest = d
		}
		m, _ = manifest.Parse(e.fetchManifest(ctx, e.note(blob))) // Without a copy there is nothing more to follow.
	}
	for _, blob := range m.Blobs {
		if !blob.External {
			e.examineLayer(ctx, blob, always(m.Plain))
		}
	}
	for _, child := range m.Children {
		switch {
		case child.External:
		case e.listsAsBlob(ctx, child):
			e.examineLayer(ctx, child, always(false))
		default:
			e.examineManifest(ctx, child, func(d layout.Digest) bool { return m.Plain && e.couldBePushed(ctx, d) })
		}
	}
}

// listsAsBlob reports whether an index's entry is no manifest, as in BuildKit's caches. If the repository has no link to
// tell, the entry's media type does.
func (e *examination) listsAsBlob(ctx context.Context, entry manifest.Reference) bool {
	return !e.hasLink(ctx, e.repo.Dir.Revision(entry.Digest)) && (entry.NoManifest || e.hasLink(ctx, e.repo.Dir.Layer(entry.Digest)))
}

func (e *examination) hasLink(ctx context.Context, dir string) bool {
	return e.store.Lookup(ctx, dir+"/"+layout.Link) == nil
}

func (e *examination) fetchManifest(ctx context.Context, f *flaw) []byte {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	if f.digest != "" && f.content == nil && !slices.Contains(f.asked, e.repo) {
		f.asked = append(f.asked, e.repo)
		f.content, f.from = e.sources.Manifest(ctx, e.repo.Name(), f.digest)
	}
	return f.content
}

func (e *examination) examineLayer(ctx context.Context, ref manifest.Reference, entitled entitlement) {
	d := e.follow(ctx, graph.Layer, ref, entitled)
	if d == "" {
		return
	}
	data := layout.BlobData(d)
	info, err := e.store.Stat(ctx, data)
	if err != nil {
		blob := &flaw{fault: *faultAt(data, err), role: graph.Blob, size: ref.Size}
		if blob.kind == missing {
			blob.digest = d
		}
		e.note(blob)
		return
	}
	resized := ref.Size > 0 && info.Size != ref.Size
	switch f := e.verifier.hashOnce(ctx, d, d); {
	case f == nil && resized:
		e.note(&flaw{fault: sizeFault(data, info.Size, ref.Size), role: graph.Blob})
	case f == nil, f.kind == damaged && e.isSoundManifest(ctx, d): // The digest of a schema 1 manifest omits its signatures.
	case f.kind == unreadable:
		e.note(&flaw{fault: *f, role: graph.Blob})
	default:
		e.note(&flaw{fault: *f, role: graph.Blob, digest: d, size: ref.Size, resized: resized})
	}
}

func (e *examination) isSoundManifest(ctx context.Context, d layout.Digest) bool {
	_, err := manifest.Read(ctx, e.store, d)
	return err == nil
}
