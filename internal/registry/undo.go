package registry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// Undo puts back all that collections have set aside and not yet purged. It overwrites nothing.
func Undo(ctx context.Context, root string, opts UndoOptions, progress func(api.Progress)) (api.RegistryUndoReport, error) {
	u := &undoing{observer: &observer{report: progress}, dryRun: opts.DryRun, done: map[string]layout.Digest{}}
	err := u.run(ctx, root, opts)
	report := api.RegistryUndoReport{DryRun: opts.DryRun, Restored: u.restored}
	report.Warnings, report.WarningsOmitted = u.listWarnings()
	return report, err
}

type undoing struct {
	*observer
	*store
	dryRun   bool
	restored api.Removed
	// done has the directories that were dealt with: journals overlap, and a dry run leaves no trace.
	done map[string]layout.Digest
	// lost has the blobs of the current journal that something removed all the same.
	lost map[layout.Digest]bool
}

func (u *undoing) run(ctx context.Context, root string, opts UndoOptions) (err error) {
	if u.store, err = openStore(root); err != nil {
		return err
	}
	defer u.close()
	if !u.dryRun {
		if err := u.lock(opts.Offline || opts.Remote); err != nil {
			return err
		}
	}
	var unreadable error
	journals := journal.ReadAll(u.root, func(path string, err error) {
		u.Warn(path, withoutPath(err).Error()+"; nothing of it was put back")
		unreadable = api.Failed("cannot read %s: %v", u.root.Path(path), withoutPath(err))
	})
	if len(journals) == 0 && unreadable == nil {
		u.Warn(journal.Dir, "nothing is set aside: only a collection with an undo window can be undone, until it is purged")
	}
	// The newest first, so that of two removed tags of one name, the later comes back.
	for _, j := range slices.Backward(journals) {
		if err := u.restore(ctx, j); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return api.Failed("putting back %s: %v; the rest is still set aside, so run undo again", j.Path, err)
		}
	}
	return unreadable
}

func (u *undoing) restore(ctx context.Context, j *journal.Journal) error {
	u.countBlobs(j)
	u.Begin("restoring repositories", len(j.Repositories))
	for _, repo := range j.Repositories {
		if err := u.restoreRepository(ctx, repo); err != nil {
			return err
		}
		u.Advance(0)
	}
	if u.dryRun {
		return nil
	}
	// The links must be on the disk before the only other record of them goes.
	if err := u.root.Sync(); err != nil {
		return err
	}
	return os.Remove(u.root.Path(j.Path))
}

func (u *undoing) countBlobs(j *journal.Journal) {
	u.lost = map[layout.Digest]bool{}
	for i, d := range slices.Concat(j.Blobs, j.Needs) {
		data := layout.Blob(d) + "/" + layout.Data
		if info, err := os.Stat(u.root.Path(data)); err != nil {
			u.lost[d] = true
			u.Warn(data, "it was removed while it was set aside; what needs it is not put back")
		} else if i < len(j.Blobs) && u.done[data] == "" {
			u.done[data] = d
			u.restored.Blobs++
			u.restored.Bytes += info.Size()
		}
	}
}

// restoreRepository goes from the bottom up, so that whatever is visible can be pulled.
func (u *undoing) restoreRepository(ctx context.Context, saved journal.Repository) error {
	repo := u.root.Resolve(saved.Name)
	if len(saved.Manifests) > 0 && !u.has(repo.Manifests()) && u.done[string(repo)] == "" {
		u.done[string(repo)] = saved.Manifests[0].Digest
		u.restored.Repositories++
	}
	for _, link := range saved.Layers {
		if u.lost[link.Content()] {
			u.lost[link.Digest] = true
		} else if _, err := u.putLink(ctx, repo.Layer(link.Digest), link.Content()); err != nil {
			return err
		}
	}
	for _, link := range saved.Manifests {
		if !u.whole(link.Content()) {
			u.lost[link.Digest] = true
			continue
		}
		if made, err := u.putLink(ctx, repo.Revision(link.Digest), link.Content()); err != nil {
			return err
		} else if made {
			u.restored.Manifests++
		}
	}
	for _, tag := range saved.Tags {
		if u.lost[tag.Digest] {
			u.Warn(repo.Tag(tag.Name), "not put back: part of its image is gone")
			continue
		}
		switch current, err := u.putTag(ctx, repo, tag); {
		case errors.Is(err, errTagExists) && current != tag.Digest:
			u.Warn(repo.Tag(tag.Name), fmt.Sprintf("the tag was pushed again, and stays as it is; its old image is %s@%s", saved.Name, tag.Digest))
		case errors.Is(err, errTagExists):
		case err != nil:
			return err
		default:
			u.restored.Tags++
		}
	}
	if !u.dryRun {
		// A manifest that is much newer than the directory of tags would look as if it never had one.
		_ = unix.Utimes(u.root.Path(repo.Tags()), nil) // there may be no such directory
	}
	return nil
}

// whole relies on the journal's order: a manifest's children have been judged before it.
func (u *undoing) whole(d layout.Digest) bool {
	if len(u.lost) == 0 {
		return true
	}
	m, err := manifest.Read(u.root, d)
	return err == nil && !slices.ContainsFunc(slices.Concat(m.Blobs, m.Children), func(r manifest.Reference) bool {
		return u.lost[r.Digest]
	})
}
