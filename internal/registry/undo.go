package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	"github.com/drydock-ops/drydock/internal/sleep"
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
	u := &undoing{
		observer: &observer{report: progress}, store: s,
		tags: map[layout.Repository][]journal.Tag{}, tagged: map[tagKey]layout.Digest{}, done: map[entry]bool{},
	}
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

const (
	// lockPatience is how long an undo waits for the lock. That of a killed collector runs out after 30 seconds.
	lockPatience = 45 * time.Second
	lockRetry    = time.Second
)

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

	// done holds the entries that earlier journals have restored, and tagged what each tag that was met points at now. The
	// store cannot tell that, because a dry run writes nothing, and several journals may list the same entry.
	done   map[entry]bool
	tagged map[tagKey]layout.Digest
}

func (u *undoing) run(ctx context.Context, opts UndoOptions) error {
	sel, err := newUndoSelector(opts.Only)
	if err != nil {
		return err
	}
	if err := u.open(ctx, opts); err != nil {
		return err
	}
	u.Begin("reading the undo journals", 0)
	var unreadable error
	journals, holds := journal.ReadWithHolds(ctx, u.store, func(path string, err error) {
		if journal.HoldID(path) != "" {
			return // An undo removes nothing, so it need not know what is held.
		}
		u.Warn(path, layout.WithoutPath(err).Error()+"; what this undo journal lists cannot be shown or put back")
		unreadable = api.Failed("cannot read %s: %v", u.store.Path(path), layout.WithoutPath(err))
	})
	// The newest journal comes first, so that if a tag was removed twice, its later image is restored.
	slices.Reverse(journals)
	journals = append(journals, holdsOfMissingImages(ctx, u.store, holds)...)
	if opts.List {
		return cmp.Or(u.list(ctx, sel, journals), unreadable)
	}
	if len(journals) == 0 && unreadable == nil {
		u.Warn(journal.Dir, "nothing is set aside: only a collection with an undo window can be undone, until a later one purges it")
	}
	portions, err := u.portions(ctx, sel, journals)
	if err != nil {
		return cmp.Or(unreadable, err) // What the selection did not find may be in the journal that cannot be read.
	}
	if err := u.restore(ctx, portions); err != nil {
		return err
	}
	u.foreseeExpiry(ctx, opts.Retention)
	return unreadable
}

// open opens the store, and locks it unless the undo only reads. If the lock may be that of a killed collector, it waits.
func (u *undoing) open(ctx context.Context, opts UndoOptions) (err error) {
	u.Begin("opening the store", 0)
	deadline := time.Now().Add(lockPatience)
	announce := sync.OnceFunc(func() {
		u.Begin("waiting up to "+lockPatience.String()+" for the lock of another collection, which may have been killed", 0)
	})
	for {
		u.writer, err = open(ctx, u.store, !opts.ReadOnly(), opts.Offline || opts.Remote)
		if !errors.Is(err, store.ErrLocked) || time.Now().After(deadline) {
			return err
		}
		announce()
		_ = u.store.Close() // This withdraws the attempt, which would otherwise refuse the next one.
		if err := sleep.For(ctx, lockRetry); err != nil {
			return err
		}
	}
}

// restore changes the journals, the only other record of the links, only once all links are durable. After a crash at
// any point, the journals therefore still list everything that is not back, and repeating the undo finishes it.
func (u *undoing) restore(ctx context.Context, portions []portion) error {
	for i, p := range portions {
		if err := u.putBack(ctx, p.back, i == len(portions)-1); err != nil {
			return api.Failed("cannot put back the images of %s: %v; the rest is still set aside, so %s",
				p.back.Path, err, repeatAfter(err))
		}
	}
	u.Begin("updating the undo journals", 0)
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

func (u *undoing) putBack(ctx context.Context, j *journal.Journal, last bool) error {
	if u.writer == nil {
		return u.putAll(ctx, j, last)
	}
	return u.writer.Restore(ctx, j, u.observer, func() error { return u.putAll(ctx, j, last) })
}

func (u *undoing) updateJournal(ctx context.Context, p portion) error {
	switch {
	case u.writer == nil, p.back.Hold != nil: // A hold outlasts the return of its image.
		return nil
	case p.rest == nil:
		return u.writer.Delete(ctx, p.back.Path)
	}
	return save(ctx, u.writer, p.rest)
}
