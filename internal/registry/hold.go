package registry

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// HoldOptions configures Hold. Its fields mean the same as those of api.RegistryHoldRequest and api.Hold.
type HoldOptions struct {
	Ref       string    `json:"ref"`
	Until     time.Time `json:"until"`
	Reason    string    `json:"reason"`
	By        string    `json:"by,omitempty"`
	Operation string    `json:"operation,omitempty"`
}

// Validate returns a BadInput error if the reference is malformed, or the hold would have ended by now.
func (o HoldOptions) Validate(now time.Time) error {
	if !o.Until.After(now) {
		return api.BadInput("until (--until) is %s, which has passed; give a later date", o.Until.Format(time.RFC3339))
	}
	_, err := parseExplicitRef(o.Ref)
	return err
}

// parseExplicitRef refuses a repository's name alone, so that nobody takes a hold of its tag "latest" for one of all its images.
func parseExplicitRef(text string) (ref, error) {
	r, err := parseRef(text)
	if err != nil {
		return r, api.BadInput("%v", err)
	}
	if r.digest == "" && !strings.HasSuffix(text, ":"+r.tag) {
		return r, api.BadInput("%s names no tag and no digest, and a hold is for one image; write it like %[1]s:latest", clip(text))
	}
	return r, nil
}

// Hold keeps an image until a given time, or extends its hold. It needs no gate and no lock. If it succeeds, the image is
// in the registry, and not even a collection that is running will remove it.
func Hold(ctx context.Context, root string, opts HoldOptions, progress func(api.Progress)) (api.RegistryHoldReport, error) {
	return withHolds(ctx, stores.At(root), progress, func(h *holding) error { return h.place(ctx, opts) })
}

func (h *holding) place(ctx context.Context, opts HoldOptions) error {
	if err := opts.Validate(time.Now()); err != nil {
		return err
	}
	// What the scan warns of is for collections and checks to report.
	g, err := h.store.Scan(ctx, &observer{report: h.report})
	if err != nil {
		return err
	}
	if err := opts.Validate(g.Started); err != nil { // Holds end by the store's clock.
		return err
	}
	r, _ := parseExplicitRef(opts.Ref) // Validate has checked it.
	image, err := h.imageNamed(ctx, g, r, opts.Ref)
	if err != nil {
		return err
	}
	placed := journal.Hold{
		Repository: servedName(image.Repo), Digest: image.Digest(), Reason: opts.Reason, By: clip(opts.By), PlacedAt: g.Started.UTC(),
	}
	if r.digest == "" {
		placed.Tag = r.tag
	}
	record := journal.NewHold(placed, opts.Until)
	record.Operation = opts.Operation
	parts := recordImage(record, image)

	h.Begin("writing the hold", 0)
	stored, err := h.add(ctx, record)
	if err != nil {
		return err
	}
	if err := h.secure(ctx, record, image, parts); err != nil {
		return err
	}
	if isPullThrough(ctx, h.store, nil) {
		h.Warn(layout.ProxyState, "this is a pull-through cache, which also deletes on timers of its own; only its ttl of 0 stops those")
	}
	h.shown = []api.Hold{stored.describe()}
	return nil
}

// imageNamed returns the one manifest that a reference names.
func (h *holding) imageNamed(ctx context.Context, g *graph.Graph, r ref, text string) (*graph.Node, error) {
	found := where(nodesNamed(g, r), func(n *graph.Node) bool { return servedName(n.Repo) != "" && (isTag(n) || n.Digest() == r.digest) })
	switch {
	case len(found) == 0:
		return nil, h.notInRegistry(ctx, r, text)
	case len(found) > 1:
		return nil, api.BadInput("%s could be %s or %s; give one of those", clip(text), describe(found[0]), describe(found[1]))
	case !isTag(found[0]):
		return found[0], nil
	}
	image := found[0].Manifest()
	if image == nil || !isManifest(image) {
		return nil, api.Refused("nothing was held: the tag %s leads to no manifest; \"drydock registry check\" says what is wrong", clip(text))
	}
	return image, nil
}

func (h *holding) notInRegistry(ctx context.Context, r ref, text string) error {
	journals, holds := journal.ReadWithHolds(ctx, h.store, func(string, error) {}) // This only improves a message.
	if j, _, _ := findSetAside(h.store, append(journals, holds...), r); j != nil {
		return api.Refused("nothing was held: %s is not in the registry, but its blobs are set aside; "+
			"put it back with \"drydock registry undo\" and --ref %[1]s, and then hold it", api.ShellWord(clip(text)))
	}
	return api.Refused("nothing was held: the registry has no %s; \"drydock registry why\" says if an operation removed it", clip(text))
}

// recordImage lists in a record all that keeping an image and its tags keeps, and returns the tags and manifests among that.
func recordImage(record *journal.Journal, image *graph.Node) (parts []*graph.Node) {
	tags := where(image.Repo.Tags, func(n *graph.Node) bool { return isTag(n) && n.Link() == image.Digest() })
	r := newRecorder(record, func(*graph.Node) string { return "" })
	graph.Weigh(append(tags, image), func(n *graph.Node) int64 {
		// A signature may be in a repository that the registry cannot serve. Nothing is ever removed from such a one.
		if (isTag(n) || isManifest(n)) && servedName(n.Repo) != "" && (n.Kind != graph.Tag || n.Link() != "") {
			r.record(n)
			parts = append(parts, n)
		}
		return 0
	})
	return parts
}

// add writes a record, unless its hold has one that says the same, and returns the hold with it.
func (h *holding) add(ctx context.Context, record *journal.Journal) (*storedHold, error) {
	holds, err := h.read(ctx)
	if err != nil {
		return nil, err
	}
	held := &storedHold{id: journal.HoldID(record.Path)}
	if i := slices.IndexFunc(holds, func(other *storedHold) bool { return other.id == held.id }); i >= 0 {
		held = holds[i]
	}
	held.records, _ = splitHolds(held.records, record.Hold.PlacedAt)
	if earlier := held.describe(); earlier.Until.After(record.Until) {
		return nil, api.Refused("nothing was changed: %s is held until %s, and a hold can only be extended; "+
			"to end it sooner, run \"drydock registry release\" with %s", earlier.Ref(), earlier.Until.Format(time.RFC3339), held.id)
	}
	same := func(j *journal.Journal) bool {
		return j.Until.Equal(record.Until) && j.Hold.Reason == record.Hold.Reason
	}
	if slices.ContainsFunc(held.records, same) {
		return held, nil
	}
	content, err := record.Encode()
	if err == nil {
		err = h.store.Holder().WriteFile(ctx, record.Path, content)
	}
	if err != nil {
		return nil, api.Failed("cannot write the hold %s: %v", h.store.Path(record.Path), layout.WithoutPath(err))
	}
	held.records = append(held.records, record)
	return held, nil
}

// secure binds a collection that read the holds before the record was written, and then checks that none has come first.
// Removal works from the top down, so an image whose own link is left has all its children and layers.
func (h *holding) secure(ctx context.Context, record *journal.Journal, image *graph.Node, parts []*graph.Node) error {
	const unsure = "the hold is stored, but a collection that is running may not know it: %v; run this command again"
	dirs := make([]string, len(parts))
	for i, n := range parts {
		dirs[i] = n.Dir()
	}
	if err := h.store.Holder().Spare(ctx, dirs, h.observer); err != nil {
		return api.Failed(unsure, err)
	}
	gone := make([]bool, len(parts))
	err := h.inParallel(ctx, h.store, "checking the image", len(parts), func(i int) error {
		dir := dirs[i]
		if isTag(parts[i]) {
			dir = parts[i].Repo.Dir.Current(parts[i].Name())
		}
		_, err := h.store.Stat(ctx, dir+"/"+layout.Link)
		if errors.Is(err, fs.ErrNotExist) {
			gone[i] = true
			return nil
		}
		return err
	})
	if err != nil {
		return api.Failed(unsure, err)
	}
	if gone[slices.Index(parts, image)] {
		return h.withdraw(ctx, record, image)
	}
	for i, n := range parts {
		if gone[i] {
			h.Warn(dirs[i], describe(n)+" was removed just before the hold took effect; \"drydock registry why\" says if it can be put back")
		}
	}
	return nil
}

// withdraw deletes a record that came too late, because it would promise blobs that a running collection may still remove.
func (h *holding) withdraw(ctx context.Context, record *journal.Journal, image *graph.Node) error {
	if err := h.store.Holder().Delete(context.WithoutCancel(ctx), record.Path); err != nil {
		h.Warn(record.Path, "this hold came too late, but could not be deleted: "+layout.WithoutPath(err).Error())
	}
	return api.Failed("nothing was held: %s was removed just before the hold took effect; "+
		"\"drydock registry why\" says if it can be put back", describe(image))
}

// holding is one run of Hold, Holds or Release.
type holding struct {
	*observer
	store store.Store
	// shown are the holds for the report.
	shown []api.Hold
}

func withHolds(ctx context.Context, s store.Store, progress func(api.Progress), work func(*holding) error) (api.RegistryHoldReport, error) {
	h := &holding{observer: &observer{report: progress}, store: s, shown: []api.Hold{}}
	err := s.Open(ctx)
	if err == nil {
		err = work(h)
	}
	_ = s.Close() // Nothing is locked.
	report := api.RegistryHoldReport{Holds: h.shown, Requests: s.Requests()}
	report.Warnings, report.WarningsOmitted = h.listWarnings()
	return report, err
}
