package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// fetchers is how many blobs are fetched at once.
const fetchers = 4

// mend works from the bottom up, as a push does. A dry run takes the same steps, and only leaves out the writes.
func (r *repairing) mend(ctx context.Context) error {
	byRole := map[graph.Kind][]*flaw{}
	for _, name := range slices.Sorted(maps.Keys(r.flaws)) {
		switch f := r.flaws[name]; {
		case f.digest == "":
			f.action = api.RepairNone
		case r.allows(f):
			byRole[f.role] = append(byRole[f.role], f)
		}
	}
	if len(byRole) == 0 {
		return nil
	}
	blobs, links := byRole[graph.Blob], slices.Concat(byRole[graph.Layer], byRole[graph.Revision])
	if err := r.outwaitDeletes(ctx, byRole[graph.Revision]); err != nil {
		return err
	}
	put := func() error {
		r.Begin("fetching blobs", len(blobs))
		parallel.Each(ctx, len(blobs), fetchers, func(i int) { r.fetch(ctx, blobs[i]) })
		r.Begin("restoring links", len(links))
		parallel.Each(ctx, len(links), r.store.Parallelism(), func(i int) { r.relink(ctx, links[i]) })
		return cmp.Or(ctx.Err(), r.retag(ctx, byRole[graph.Tag]))
	}
	var err error
	if r.writer == nil {
		err = put()
	} else {
		err = r.writer.Restore(ctx, namesToClaim(byRole), r.observer, put)
	}
	if err != nil {
		return api.Failed(`the repair stopped early: %v. No image was harmed, so run "drydock registry repair" again`, err)
	}
	r.spareUnlinked()
	r.quarantine(ctx, slices.DeleteFunc(blobs, func(f *flaw) bool { return f.mended() || f.kind != damaged || f.obstacle != "" }))
	return ctx.Err()
}

// outwaitDeletes gives a client's DELETE the time to finish. The registry removes the manifest's link, reads every tag of
// the repository, and only then removes the manifest's tags.
func (r *repairing) outwaitDeletes(ctx context.Context, revisions []*flaw) error {
	const least, perTag, most = 2 * time.Second, 20 * time.Millisecond, 2 * time.Minute
	tags := 0
	for _, f := range revisions {
		if f.kind == missing {
			tags = max(tags, len(f.tags[0].tag.Repo.Tags))
		}
	}
	if tags == 0 || r.writer == nil || r.opts.Offline {
		return nil
	}
	r.Begin("waiting for clients' deletes", 0)
	return sleep.For(ctx, min(least+time.Duration(tags)*perTag, most))
}

// spareUnlinked keeps a damaged manifest out of the quarantine while a link to it is faulty. A collection keeps the layers
// of a manifest that has its link or its bytes, but not of one that has neither.
func (r *repairing) spareUnlinked() {
	for _, link := range r.flaws {
		if link.role != graph.Revision || link.action != api.RepairNone {
			continue
		}
		if blob := r.flaws[layout.BlobData(cmp.Or(link.digest, link.named()))]; blob != nil && blob.kind == damaged && !blob.mended() {
			blob.leave("a collection could delete this manifest's layers if it were moved; mend %s, and repair again", link.path)
		}
	}
}

// named returns the digest in the path of a layer's or manifest's link.
func (f *flaw) named() layout.Digest {
	dir := path.Dir(f.path)
	return layout.Digest(path.Base(path.Dir(dir)) + ":" + path.Base(dir))
}

// allows reports whether a file may be changed, and leaves it otherwise.
func (r *repairing) allows(f *flaw) bool {
	if r.opts.Plan == nil || r.opts.Plan[f.path] {
		return true
	}
	if _, listed := r.opts.Plan[f.path]; listed {
		f.leave("")
	} else {
		f.leave("the plan did not list this file; repair again")
	}
	return false
}

// namesToClaim lists what the repair writes, so that a killed collector's deletes cannot land on it afterwards.
func namesToClaim(byRole map[graph.Kind][]*flaw) *journal.Journal {
	var j journal.Journal
	for role, flaws := range byRole {
		for _, f := range flaws {
			j.Blobs = append(j.Blobs, f.digest)
			repo := journal.Repository{Name: f.tags[0].tag.Repo.Name()}
			link := []journal.Link{{Digest: f.named()}}
			switch role {
			case graph.Layer:
				repo.Layers = link
			case graph.Revision:
				repo.Manifests = link
			case graph.Tag:
				repo.Tags = []journal.Tag{{Name: f.tags[0].tag.Name()}}
			default:
				continue
			}
			j.Repositories = append(j.Repositories, repo)
		}
	}
	return &j
}

// fetch gives a damaged or missing blob the bytes of the first source that has them.
func (r *repairing) fetch(ctx context.Context, f *flaw) {
	defer r.Advance(0)
	var repositories []string
	for _, t := range f.tags {
		repositories = append(repositories, t.tag.Repo.Name())
	}
	repositories = slices.Compact(repositories)
	write := func(content io.Reader) error {
		space, _ := r.store.Space() // Without it, the write itself finds out.
		if err := space.Fits(f.size); err != nil {
			return err
		}
		return r.writer.PutBlob(ctx, f.digest, content)
	}
	var err error
	switch {
	case f.isManifest && (f.content == nil || r.writer == nil):
	case f.isManifest:
		err = write(bytes.NewReader(f.content))
	case r.writer == nil:
		f.from = r.sources.Find(ctx, repositories, f.digest)
	default:
		f.from, err = r.sources.Blob(ctx, repositories, f.digest, f.size, write)
	}
	switch {
	case err != nil:
		r.Warn(f.path, "the copy from "+f.from+" could not be written: "+layout.WithoutPath(err).Error())
		f.leave("")
	case f.from == "":
		f.leave("")
	default:
		f.action = api.RepairFetch
	}
}

// relink writes the link of a layer or manifest. A garbled one is written whatever its blob's state, because it fails the
// push that would heal that. A missing one would only promise what the store lacks, except that the link of
// a damaged manifest is what keeps its layers once it is in the quarantine.
func (r *repairing) relink(ctx context.Context, f *flaw) {
	defer r.Advance(0)
	blob := r.flaws[layout.BlobData(f.digest)]
	keepsLayers := f.role == graph.Revision && blob != nil && blob.kind == damaged
	if f.kind == missing && blob != nil && !blob.mended() && blob.kind != misdescribed && !keepsLayers {
		f.leave("")
		return
	}
	if r.writer != nil {
		if !slices.ContainsFunc(f.tags, func(t *brokenTag) bool { return r.stillTagged(ctx, t) }) {
			return
		}
		if err := r.writer.PutLink(ctx, path.Dir(f.path), f.digest); err != nil {
			f.leave("the link could not be written (%v); mend that, and repair again", layout.WithoutPath(err))
			return
		}
	}
	f.action = api.RepairLink
}

// stillTagged reports whether a tag still names the image that was examined. A client's DELETE removes a manifest's link
// before its tags, so for a moment it looks like damage, and must not be undone.
func (r *repairing) stillTagged(ctx context.Context, t *brokenTag) bool {
	image, err := store.ReadLink(ctx, r.store, t.tag.Repo.Dir.Current(t.tag.Name()))
	if err != nil {
		image, _ = proveTag(ctx, r.store, t.tag)
	}
	return image == t.image
}

// retag writes the links of tags, with the time of their push, so that retention ranks them as before.
func (r *repairing) retag(ctx context.Context, flaws []*flaw) error {
	var tags []store.Tag
	var written []*flaw
	for _, f := range flaws {
		t := f.tags[0]
		if r.writer == nil {
			f.action = api.RepairLink
			continue
		}
		if !r.stillTagged(ctx, t) {
			continue
		}
		repo, pushed := t.tag.Repo.Dir, time.Now()
		if entry, err := r.store.Stat(ctx, repo.History(t.tag.Name(), f.digest)+"/"+layout.Link); err == nil {
			pushed = entry.Modified
		}
		used := time.Unix(0, max(pushed.UnixNano(), t.tag.Used))
		tags = append(tags, store.Tag{Repo: repo, Tag: journal.Tag{Name: t.tag.Name(), Digest: f.digest, Pushed: pushed, Used: used}})
		written = append(written, f)
	}
	if len(tags) == 0 {
		return nil
	}
	return r.writer.PutTags(ctx, tags, func(i int, existing layout.Digest) {
		if existing == "" {
			written[i].action = api.RepairLink
		}
	})
}

// quarantine takes damaged blobs out of the registry, which would never replace them.
func (r *repairing) quarantine(ctx context.Context, flaws []*flaw) {
	failures := make([]error, len(flaws))
	if r.writer != nil && len(flaws) > 0 {
		blobs := make([]layout.Digest, len(flaws))
		for i, f := range flaws {
			blobs[i] = f.digest
		}
		r.Begin("moving blobs to the quarantine", len(blobs))
		failures = r.writer.Quarantine(ctx, blobs, r.observer)
	}
	for i, f := range flaws {
		switch err := failures[i]; {
		case err == nil:
			f.action = api.RepairQuarantine
		case errors.Is(err, store.ErrNotDamaged):
			f.leave("%v, so it stays; check again", store.ErrNotDamaged)
		default:
			f.leave("the blob could not be moved to the quarantine (%v); mend that, and repair again", layout.WithoutPath(err))
		}
	}
}

// emptyQuarantine deletes the quarantined bytes of the blobs that are sound again.
func (r *repairing) emptyQuarantine(ctx context.Context) error {
	digests, err := quarantine.List(ctx, r.store)
	if err != nil {
		r.Warn(quarantine.Dir, err.Error())
	}
	for _, d := range digests {
		f := &flaw{fault: fault{path: quarantine.Path(d), problem: "the registry has a sound copy of this blob again"}}
		fetched := r.flaws[layout.BlobData(d)]
		foreseen := r.opts.DryRun && fetched != nil && fetched.mended()
		if !foreseen && r.verifier.hash(ctx, layout.BlobData(d), d) != nil || !r.allows(f) {
			continue
		}
		r.flaws[f.path], f.action = f, api.RepairDiscard
		if r.writer == nil {
			continue
		}
		if err := r.writer.Delete(ctx, f.path); err != nil {
			f.leave("the file could not be deleted (%v); delete it by hand", layout.WithoutPath(err))
		}
	}
	return ctx.Err()
}
