package registry

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// storedHold is all the records of one hold.
type storedHold struct {
	id      string
	records []*journal.Journal
	// unreadable are the paths of its other records, and problem says what is wrong with one of them.
	unreadable []string
	problem    string
}

// Holds lists the holds that are in force or cannot be read. The report's list is complete.
func Holds(ctx context.Context, root string, progress func(api.Progress)) (api.RegistryHoldReport, error) {
	return withHolds(ctx, stores.At(root), progress, func(h *holding) error { return h.list(ctx) })
}

// SplitHolds divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitHolds(full api.RegistryHoldReport) (api.RegistryHoldReport, iter.Seq[api.Hold]) {
	report := full
	report.Holds, report.HoldsOmitted = fit(full.Holds, 3*listBudget)
	return report, slices.Values(full.Holds)
}

func (h *holding) list(ctx context.Context) error {
	holds, err := h.read(ctx)
	if err != nil {
		return err
	}
	var inForce []*journal.Journal
	for _, held := range holds {
		held.records, _ = splitHolds(held.records, time.Now())
		if len(held.records)+len(held.unreadable) == 0 {
			h.Warn(journal.Dir+"/"+held.id, "this hold has ended, and the next collection deletes its files; "+
				"until then, a version of Drydock that knows no holds removes no blob")
			continue
		}
		h.shown, inForce = append(h.shown, held.describe()), append(inForce, held.records...)
	}
	for _, j := range holdsOfMissingImages(ctx, h.store, inForce) {
		h.warnOfMissingImage(j)
	}
	slices.SortStableFunc(h.shown, func(a, b api.Hold) int { return cmp.Compare(a.Ref(), b.Ref()) })
	return ctx.Err()
}

// read returns every hold that has a file, sorted by ID.
func (h *holding) read(ctx context.Context) (_ []*storedHold, failure error) {
	byID := map[string]*storedHold{}
	holdOf := func(file string) *storedHold {
		id := journal.HoldID(file)
		if byID[id] == nil {
			byID[id] = &storedHold{id: id}
		}
		return byID[id]
	}
	records := journal.ReadHolds(ctx, h.store, func(file string, err error) {
		if file == journal.Dir {
			failure = unknownHold(ctx, h.store, file, err)
			return
		}
		held := holdOf(file)
		held.unreadable, held.problem = append(held.unreadable, file), layout.WithoutPath(err).Error()
	})
	for _, j := range records {
		held := holdOf(j.Path)
		held.records = append(held.records, j)
	}
	holds := slices.SortedFunc(maps.Values(byID), func(a, b *storedHold) int { return cmp.Compare(a.id, b.id) })
	return holds, cmp.Or(ctx.Err(), failure)
}

// paths returns the hold's files, oldest first.
func (s *storedHold) paths() []string {
	paths := slices.Clone(s.unreadable)
	for _, j := range s.records {
		paths = append(paths, j.Path)
	}
	slices.Sort(paths)
	return paths
}

func (s *storedHold) describe() api.Hold {
	shown := api.Hold{ID: s.id, Problem: clip(s.problem)}
	for _, file := range s.paths() {
		shown.Records = append(shown.Records, path.Base(file))
	}
	var reasons []string
	for _, j := range slices.SortedFunc(slices.Values(s.records), func(a, b *journal.Journal) int { return cmp.Compare(a.Path, b.Path) }) {
		shown.Repository, shown.Digest, shown.Tag = j.Hold.Repository, string(j.Hold.Digest), cmp.Or(j.Hold.Tag, shown.Tag)
		if !j.Until.Before(shown.Until) {
			shown.Until, shown.PlacedAt, shown.By, shown.Operation = j.Until, j.Hold.PlacedAt.Truncate(time.Second), j.Hold.By, j.Operation
		}
		if !slices.Contains(reasons, j.Hold.Reason) {
			reasons = append(reasons, j.Hold.Reason)
		}
	}
	shown.Reason = clip(strings.Join(reasons, "; "))
	return shown
}
