package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// UndoOptions configures Undo. Its fields mean the same as those of Options and api.RegistryUndoRequest.
type UndoOptions struct {
	DryRun  bool               `json:"dryRun,omitempty"`
	Offline bool               `json:"offline,omitempty"`
	Remote  bool               `json:"remote,omitempty"`
	List    bool               `json:"list,omitempty"`
	Only    *api.UndoSelection `json:"only,omitempty"`
	// Retention holds the target's rules. The report says which restored tags they expire again.
	Retention []api.Retention `json:"retention,omitempty"`
}

// Validate returns a BadInput error if the selection or a rule is malformed.
func (o UndoOptions) Validate() error {
	for _, rule := range o.Retention {
		if err := rule.Validate(""); err != nil {
			return err
		}
	}
	_, err := newUndoSelector(o.Only)
	return err
}

// ReadOnly reports whether an undo with these options leaves the store as it is.
func (o UndoOptions) ReadOnly() bool { return o.DryRun || o.List }

// Undo puts back what collections have set aside and not yet purged, or lists it. It overwrites nothing. The report's
// lists are complete.
func Undo(ctx context.Context, root string, opts UndoOptions, progress func(api.Progress)) (api.RegistryUndoReport, error) {
	return undoIn(ctx, stores.At(root), opts, progress)
}

func undoIn(ctx context.Context, s store.Store, opts UndoOptions, progress func(api.Progress)) (api.RegistryUndoReport, error) {
	u := &undoing{observer: &observer{report: progress}, store: s, done: map[string]layout.Digest{}}
	u.tags = map[layout.Repository][]journal.Tag{}
	err := u.run(ctx, opts)
	_ = s.Close()
	report := api.RegistryUndoReport{DryRun: opts.ReadOnly(), List: opts.List, Restored: u.restored}
	report.Collections, report.Images = u.collections, u.images
	report.Note, report.Requests = u.note, s.Requests()
	report.Warnings, report.WarningsOmitted = u.listWarnings()
	if err != nil && ctx.Err() != nil {
		return report, ctx.Err()
	}
	return report, err
}

const lostBlob = "something deleted this blob while it was set aside, so the images that need it cannot be put back"

type undoing struct {
	*observer
	store store.Store
	// writer is nil in a dry run.
	writer store.Writer

	restored    api.Removed
	collections []api.SetAsideCollection
	images      []api.SetAsideImage
	// tags holds the restored tags of each repository.
	tags map[layout.Repository][]journal.Tag
	note string

	// done holds the names that were already restored. The store cannot tell that, because a dry run writes nothing,
	// and several journals may list the same name.
	done map[string]layout.Digest
	// lost holds the digests of the current journal that cannot be restored, because some other program deleted a blob.
	lost map[layout.Digest]bool
}

func (u *undoing) run(ctx context.Context, opts UndoOptions) error {
	sel, err := newUndoSelector(opts.Only)
	if err != nil {
		return err
	}
	if u.writer, err = open(ctx, u.store, !opts.ReadOnly(), opts.Offline || opts.Remote); err != nil {
		return err
	}
	var unreadable error
	journals := journal.ReadAll(ctx, u.store, func(path string, err error) {
		u.Warn(path, layout.WithoutPath(err).Error()+"; what this undo journal lists cannot be shown or put back")
		unreadable = api.Failed("cannot read %s: %v", u.store.Path(path), layout.WithoutPath(err))
	})
	// The newest journal comes first, so that if a tag was removed twice, its later image is restored.
	slices.Reverse(journals)
	if opts.List {
		return cmp.Or(u.list(ctx, sel, journals), unreadable)
	}
	if len(journals) == 0 && unreadable == nil {
		u.Warn(journal.Dir, "nothing is set aside: only a collection with an undo window can be undone, until a later one purges it")
	}
	portions, err := sel.portions(ctx, u.store, journals)
	if err != nil {
		return cmp.Or(unreadable, err) // What the selection did not find may be in the journal that cannot be read.
	}
	if err := u.restore(ctx, portions); err != nil {
		return err
	}
	u.foreseeExpiry(ctx, opts.Retention)
	return unreadable
}

// restore changes the journals, the only other record of the links, only once all links are durable. After a crash at
// any point, the journals therefore still list everything that is not back, and repeating the undo finishes it.
func (u *undoing) restore(ctx context.Context, portions []portion) error {
	for _, p := range portions {
		if err := u.putBack(ctx, p.back); err != nil {
			return api.Failed("cannot put back the images of %s: %v; the rest is still set aside, so %s",
				p.back.Path, err, repeatAfter(err))
		}
	}
	for _, p := range portions {
		if err := u.updateJournal(ctx, p); err != nil {
			return api.Failed("the images are back, but %s still lists them: %v; %s", p.back.Path, err, repeatAfter(err))
		}
	}
	return nil
}

// repeatAfter says how to finish an undo that failed.
func repeatAfter(err error) string {
	const repeat = `run "drydock registry undo" again`
	if disk.IsFull(err) {
		return "enlarge the volume or delete other files on it, and " + repeat +
			". Do not use --purge-undo, which would delete those images"
	}
	return repeat
}

func (u *undoing) putBack(ctx context.Context, j *journal.Journal) error {
	if u.writer == nil {
		return u.putAll(ctx, j)
	}
	return u.writer.Restore(ctx, j, func() error { return u.putAll(ctx, j) })
}

func (u *undoing) updateJournal(ctx context.Context, p portion) error {
	switch {
	case u.writer == nil:
		return nil
	case p.rest == nil:
		return u.writer.Delete(ctx, p.back.Path)
	}
	return save(ctx, u.writer, p.rest)
}

func (u *undoing) putAll(ctx context.Context, j *journal.Journal) error {
	if err := u.countBlobs(ctx, j); err != nil {
		return err
	}
	u.Begin("restoring repositories", len(j.Repositories))
	for _, repo := range j.Repositories {
		if err := u.restoreLinks(ctx, repo); err != nil {
			return err
		}
		if err := u.restoreTags(ctx, j, repo); err != nil {
			return err
		}
		u.Advance(0)
	}
	return nil
}

// countBlobs counts the journal's blobs that still exist, and notes the others as lost.
func (u *undoing) countBlobs(ctx context.Context, j *journal.Journal) error {
	u.lost = map[layout.Digest]bool{}
	blobs := slices.Concat(j.Blobs, j.Needs)
	sizes, failures := statBlobs(ctx, u.store, blobs)
	for i, d := range blobs {
		data := layout.BlobData(d)
		switch err := failures[i]; {
		case isLost(err):
			u.lost[d] = true
			u.Warn(data, lostBlob)
		case err != nil:
			return err
		case i < len(j.Blobs) && u.done[data] == "":
			u.done[data] = d
			u.restored.Blobs++
			u.restored.Bytes += sizes[i]
		}
	}
	return nil
}

// restoreLinks writes layers before manifests, and comes before the tags, so that whatever is visible can be pulled.
func (u *undoing) restoreLinks(ctx context.Context, saved journal.Repository) error {
	repo := u.store.Resolve(saved.Name)
	if len(saved.Manifests) > 0 && u.store.Lookup(ctx, repo.Manifests()) != nil && u.done[string(repo)] == "" {
		u.done[string(repo)] = saved.Manifests[0].Digest
		u.restored.Repositories++
	}
	if err := u.restoreLayers(ctx, repo, saved.Layers); err != nil {
		return err
	}
	for _, link := range saved.Manifests {
		whole, err := u.whole(ctx, link.Content())
		if err != nil {
			return err
		}
		if !whole {
			u.lost[link.Digest] = true
			continue
		}
		if made, err := u.putLink(ctx, repo.Revision(link.Digest), link.Content()); err != nil {
			return err
		} else if made {
			u.restored.Manifests++
		}
	}
	return nil
}

func (u *undoing) restoreTags(ctx context.Context, j *journal.Journal, saved journal.Repository) error {
	repo := u.store.Resolve(saved.Name)
	for _, tag := range saved.Tags {
		if u.lost[tag.Digest] {
			u.Warn(repo.Tag(tag.Name), "this tag was not put back, because part of its image has been deleted")
			continue
		}
		switch existing, err := u.putTag(ctx, repo, tag); {
		case err != nil:
			return err
		case existing == "":
			u.done[repo.Tag(tag.Name)] = tag.Digest
			u.restored.Tags++
			u.tags[repo] = append(u.tags[repo], tag)
			u.images = append(u.images, setAsideImage(j, saved.Name, tag.Name, tag.Digest))
		case existing != tag.Digest:
			u.Warn(repo.Tag(tag.Name), fmt.Sprintf("the tag was pushed again, so it is left as it is; pull its old image as %s@%s", saved.Name, tag.Digest))
		}
	}
	return nil
}

// putLink writes a link unless it exists, and reports whether it was missing.
func (u *undoing) putLink(ctx context.Context, dir string, target layout.Digest) (made bool, err error) {
	if _, err := store.ReadLink(ctx, u.store, dir); err == nil || u.done[dir] != "" {
		return false, ctx.Err()
	}
	u.done[dir] = target
	if u.writer == nil {
		return true, ctx.Err()
	}
	return true, u.writer.PutLink(ctx, dir, target)
}

// putTag writes a tag unless it exists. If it exists, putTag returns the digest that it points at.
func (u *undoing) putTag(ctx context.Context, repo layout.Repository, tag journal.Tag) (layout.Digest, error) {
	stored, _ := store.ReadLink(ctx, u.store, repo.Current(tag.Name))
	if existing := cmp.Or(u.done[repo.Tag(tag.Name)], stored); existing != "" || u.writer == nil {
		return existing, nil
	}
	return u.writer.PutTag(ctx, repo, tag)
}

// whole reports whether nothing that a manifest refers to is lost. It relies on the journal listing a manifest's
// children before the manifest.
func (u *undoing) whole(ctx context.Context, d layout.Digest) (bool, error) {
	if len(u.lost) == 0 {
		return true, nil
	}
	m, err := readSetAside(ctx, u.store, d)
	if err != nil {
		return false, err
	}
	isLost := func(r manifest.Reference) bool { return u.lost[r.Digest] }
	return !m.lost && !m.opaque && !slices.ContainsFunc(slices.Concat(m.Blobs, m.Children), isLost), nil
}
