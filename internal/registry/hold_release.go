package registry

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// ReleaseOptions configures Release. Its fields mean the same as those of api.RegistryReleaseRequest.
type ReleaseOptions struct {
	Ref     string   `json:"ref"`
	DryRun  bool     `json:"dryRun,omitempty"`
	Records []string `json:"records,omitempty"`
}

// Release ends one hold, even one that cannot be read. It removes no image.
func Release(ctx context.Context, root string, opts ReleaseOptions, progress func(api.Progress)) (api.RegistryHoldReport, error) {
	report, err := withHolds(ctx, stores.At(root), progress, func(h *holding) error { return h.release(ctx, opts) })
	report.DryRun = opts.DryRun
	return report, err
}

func (h *holding) release(ctx context.Context, opts ReleaseOptions) error {
	held, err := h.find(ctx, opts.Ref)
	if err != nil {
		return err
	}
	shown := held.describe()
	unseen := func(record string) bool { return !slices.Contains(opts.Records, record) }
	if len(opts.Records) > 0 && slices.ContainsFunc(shown.Records, unseen) {
		return api.Refused("nothing was changed: the hold of %s was extended or placed again after the plan was made, "+
			"and lasts until %s; to end that too, release it again", shown.Ref(), shown.Until.Format("2006-01-02"))
	}
	if !opts.DryRun {
		// The oldest record goes first, so a release that is interrupted leaves the hold as long as it was.
		for _, file := range held.paths() {
			if err := h.deleteRecord(ctx, file); err != nil {
				return api.Failed("the hold is still in force, because %s cannot be deleted: %v", h.store.Path(file), layout.WithoutPath(err))
			}
		}
	}
	h.shown = []api.Hold{shown}
	return nil
}

// deleteRecord looks again, because a store's Delete leaves a directory of that name without an error.
func (h *holding) deleteRecord(ctx context.Context, file string) error {
	if err := h.store.Holder().Delete(ctx, file); err != nil {
		return err
	}
	switch err := h.store.Lookup(ctx, file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return errors.New("it is a directory with files in it")
}

// find returns the one hold that an ID or an image reference names.
func (h *holding) find(ctx context.Context, text string) (*storedHold, error) {
	holds, err := h.read(ctx)
	if err != nil {
		return nil, err
	}
	found := where(holds, func(held *storedHold) bool { return held.id == text })
	isID := journal.HoldID(text) == text && !strings.ContainsAny(text, ":@")
	if len(found) == 0 && !isID {
		r, err := parseExplicitRef(text)
		if err != nil {
			return nil, err
		}
		found = where(holds, h.namedBy(ctx, r))
	}
	switch len(found) {
	case 0:
		return nil, api.Refused("nothing was changed: there is no hold of %s; \"drydock registry holds\" lists the holds", clip(text))
	case 1:
		return found[0], nil
	}
	return nil, api.BadInput("%s could be the hold of %s or that of %s; give one of those",
		clip(text), found[0].describe().Ref(), found[1].describe().Ref())
}

// namedBy returns a test for the holds that r names. A tag names the image that it has now, and any that was held under it.
func (h *holding) namedBy(ctx context.Context, r ref) func(*storedHold) bool {
	var ids []string
	for _, name := range r.repositories() {
		d := r.digest
		if d == "" {
			d, _ = store.ReadLink(ctx, h.store, h.store.Resolve(name).Current(r.tag)) // The tag may be gone.
		}
		ids = append(ids, journal.HoldIDOf(name, d))
	}
	return func(held *storedHold) bool {
		return slices.Contains(ids, held.id) || slices.ContainsFunc(held.records, func(j *journal.Journal) bool {
			repo := h.store.Resolve(j.Hold.Repository)
			return manifestEntry(repo, j.Hold.Digest).namedBy(h.store, r) || tagEntry(repo, journal.Tag{Name: j.Hold.Tag}).namedBy(h.store, r)
		})
	}
}
