package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// roomyPercent is how much of a volume must be free for default undo windows to be opened, and to stay open.
const roomyPercent = 15

// shortage returns how many bytes the volume lacks to have room for default undo windows.
func (p *plan) shortage() int64 { return p.space.Capacity*roomyPercent/100 - p.space.Free }

// planWindow decides what this run sets aside, and which earlier windows give way to a volume that is short of room.
func (p *plan) planWindow() error {
	p.openWindow()
	p.relieveShortage()
	return p.checkJournalFits()
}

func (p *plan) openWindow() {
	switch {
	case p.opts.undoWindow() > 0:
		p.setAside(p.garbage, p.opts.undoWindow())
	case !p.opts.DefaultWindow || p.room != nil:
	case p.shortage() <= 0:
		p.setAside(p.expiredByRules(), api.DefaultUndoWindow.Std())
	case len(p.expiredByRules()) > 0:
		p.warnFirst("undo", fmt.Sprintf("less than %d%% of the volume is free, "+
			"so what the rules remove is freed at once and cannot be put back", roomyPercent))
	}
}

// relieveShortage ends earlier default windows if the volume is still short of room after this run's own removals.
func (p *plan) relieveShortage() {
	if p.room != nil || p.shortage() <= 0 {
		return
	}
	freed := int64(0)
	for _, n := range p.garbage {
		if n.Garbage() && n.State == graph.Present && !p.setsAside(n) {
			freed += n.Size()
		}
	}
	p.giveWayLate(p.shortage() - freed)
}

// checkJournalFits asks the volume instead of writing the journal, so that a dry run predicts what a real run does.
func (p *plan) checkJournalFits() error {
	if p.journal == nil || p.space.Capacity == 0 {
		return nil
	}
	content, err := p.journal.Encode()
	if err != nil {
		return err
	}
	if full := p.space.Fits(int64(len(content))); full != nil {
		return p.withoutJournal(full)
	}
	return nil
}

// expiredByRules returns the garbage that only retention or untaggedAfter removes, or that such an image has.
func (p *plan) expiredByRules() (nodes []*graph.Node) {
	roots := where(p.garbage, isTag)
	for _, image := range p.removedUntagged() {
		if image.expired {
			roots = append(roots, image.root)
		}
	}
	graph.Weigh(roots, func(n *graph.Node) int64 {
		nodes = append(nodes, n)
		return 0
	})
	return nodes
}

// writeJournal records the whole plan before anything is removed, so that a crash loses nothing that undo needs.
func (p *plan) writeJournal(ctx context.Context, w store.Writer) error {
	if p.journal == nil {
		return nil
	}
	err := save(ctx, w, p.journal)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case p.journal.Default:
		_ = w.Delete(ctx, p.journal.Path) // The write may have been stored after all, and would then promise what is gone.
	}
	return p.withoutJournal(layout.WithoutPath(err))
}

// withoutJournal changes the plan of a run whose journal cannot be written, or refuses the run.
func (p *plan) withoutJournal(why error) error {
	j := p.journal
	if p.opts.Above != nil && !p.opts.DryRun && (j.Default || len(p.aside.ended) == 0) {
		return errNoLongerExempt(fmt.Sprintf("its undo journal cannot be written (%v)", why))
	}
	p.journal, p.aside.saved = nil, nil
	if disk.IsFull(why) && len(p.aside.ended) == 0 {
		p.giveWayLate(1) // A quota or a lack of inodes does not show how much is needed, so one window gives way in each run.
	}
	switch {
	case j.Default:
		p.warnFirst("undo", fmt.Sprintf("the undo journal cannot be written (%v), "+
			"so what the rules remove is freed at once and cannot be put back", why))
		return nil
	case len(p.aside.ended) == 0:
		return api.Refused("cannot write the undo journal: %v; to free the space now without an undo window, add --undo-window 0s, "+
			"and --override REASON if the target has limits.undoWindow", why)
	}
	// Purging needs no journal, and may make room for the next run's.
	p.failures++
	p.Warn(j.Path, "the undo journal cannot be written, so this run only purges what earlier runs set aside: "+why.Error())
	p.keepAll(api.KeptFailed, "it could not be set aside", func(n *graph.Node) bool { return !p.aside.purge[n] })
	return nil
}

// giveWay ends default undo windows, oldest first, until that frees the needed bytes. It returns the blobs that only
// those windows held.
func (p *plan) giveWay(needed int64) (released []*graph.Node) {
	holders := p.holders()
	var passed []*journal.Journal
	for _, j := range where(p.aside.open, func(j *journal.Journal) bool { return j.Default }) {
		if needed <= 0 {
			break
		}
		passed = append(passed, j)
		before := len(released)
		for _, blob := range p.blobsOf(j) {
			holders[blob]--
			if holders[blob] == 0 && p.isLoose(blob) {
				released, needed = append(released, blob), needed-blob.Size()
			}
		}
		// A window that frees nothing by itself ends only together with a later one that shares its blobs.
		if len(released) > before {
			p.aside.open = slices.DeleteFunc(p.aside.open, func(j *journal.Journal) bool { return slices.Contains(passed, j) })
			for _, j := range passed {
				p.endWindow(j)
			}
			p.aside.gaveWay, passed = append(p.aside.gaveWay, passed...), nil
		}
	}
	p.hold(passed...) // These windows stay open.
	return released
}

// giveWayLate is giveWay for a plan that has already kept what the windows hold, and has ordered its removals.
func (p *plan) giveWayLate(needed int64) {
	released := where(p.giveWay(needed), func(n *graph.Node) bool { return n.Cause != nil && n.Cause.Reason == api.KeptUndo })
	for _, blob := range released {
		blob.Cause = nil
	}
	if len(released) > 0 {
		p.garbage, p.waves = append(p.garbage, released...), append(p.waves, released)
	}
}

func (p *plan) gaveWayWarning() []api.Warning {
	ended := p.aside.gaveWay
	if len(ended) == 0 {
		return nil
	}
	message := fmt.Sprintf("the volume needs the room, so this run purges what %s set aside by default, up to operation %s; "+
		"those images can no longer be put back", english.Plural(len(ended), "earlier collection", ""), clip(ended[len(ended)-1].ID()))
	return []api.Warning{{Path: "undo", Message: message}}
}
