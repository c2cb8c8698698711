package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// aside tracks the blobs that are set aside: they have left the registry, but stay in the store until an undo window
// ends. Each collection with a window lists its own in a journal.
type aside struct {
	// open are the journals whose windows are still open. The windows of the others have ended, or are given up by
	// Options.PurgeUndo. Both lists have the oldest first.
	open, ended []*journal.Journal
	// gaveWay are those of the ended journals whose default windows this run gives up, because the volume needs the room.
	gaveWay []*journal.Journal
	// holds are the records of holds that are in force, and endedHolds the others. No option ends a hold.
	holds, endedHolds []*journal.Journal
	// store is where the journals were read.
	store store.Reader
	// unreadable is the path of a journal that could not be read, and so could list any blob.
	unreadable string
	// purge holds the blobs whose undo window has ended. This run may still keep them, or set them aside again.
	purge map[*graph.Node]bool
	// saved holds what this run's journal lists, and window is how long that stays set aside.
	saved  map[*graph.Node]bool
	window time.Duration
}

// readJournals also reads the holds. If one cannot be read, it returns an error, and nothing may be removed.
func (p *plan) readJournals(ctx context.Context, s store.Reader) error {
	all, holds, err := p.fetchJournals(ctx, s)
	p.applyJournals(s, all, holds)
	return err
}

// fetchJournals is the part of readJournals that needs no graph.
func (p *plan) fetchJournals(ctx context.Context, s store.Reader) (all, holds []*journal.Journal, failure error) {
	all, holds = journal.ReadWithHolds(ctx, s, func(path string, err error) {
		consequence := "; this undo journal could list any blob, so all blobs are kept"
		if journal.HoldID(path) != "" {
			consequence = "; this hold could be of any image, so every collection fails"
		}
		p.Warn(path, layout.WithoutPath(err).Error()+consequence)
		p.aside.unreadable, failure = path, cmp.Or(failure, unknownHold(ctx, s, path, err))
	})
	return all, holds, failure
}

func (p *plan) applyJournals(s store.Reader, all, holds []*journal.Journal) {
	p.aside.holds, p.aside.endedHolds = splitHolds(holds, p.graph.Started)
	p.aside.store, p.aside.purge = s, map[*graph.Node]bool{}
	for _, j := range all {
		givenUp := p.opts.PurgeUndo && (p.opts.PlannedAt.IsZero() || j.Started().Before(p.opts.PlannedAt))
		if j.Until.After(p.graph.Started) && !givenUp {
			p.aside.open = append(p.aside.open, j)
		} else {
			p.endWindow(j)
		}
	}
}

func (p *plan) endWindow(j *journal.Journal) {
	p.aside.ended = append(p.aside.ended, j)
	for _, blob := range p.blobsOf(j) {
		p.aside.purge[blob] = true
	}
}

func (p *plan) blobsOf(j *journal.Journal) (blobs []*graph.Node) {
	for _, d := range slices.Concat(j.Blobs, j.Needs) {
		if blob := p.graph.Blob(d); blob != nil {
			blobs = append(blobs, blob)
		}
	}
	return blobs
}

func (p *plan) keepSetAside() {
	for _, j := range p.aside.open {
		keepEach(p.blobsOf(j), &graph.Cause{Reason: api.KeptUndo, Detail: "it is set aside until " + j.Until.Format(time.RFC3339)})
	}
	p.keepBlobsIfUnreadable(p.aside.unreadable)
}

// setsAside reports whether n is a blob that this run leaves in the store for its undo window instead of deleting it.
func (p *plan) setsAside(n *graph.Node) bool {
	return isBlob(n) && n.State == graph.Present && p.aside.saved[n]
}

// setAside plans a journal that keeps some of the garbage for an undo window.
func (p *plan) setAside(nodes []*graph.Node, window time.Duration) {
	p.aside.window = window
	p.journal, p.aside.saved = p.journalOf(where(nodes, func(n *graph.Node) bool { return n.Garbage() && !p.aside.purge[n] }))
}

func save(ctx context.Context, w store.Writer, j *journal.Journal) error {
	content, err := j.Encode()
	if err != nil {
		return err
	}
	return w.WriteFile(ctx, j.Path, content)
}

// trimJournal cuts the journal down to what was really removed. If that fails, the longer journal remains, which is
// harmless because undo skips what is still there.
func (p *plan) trimJournal(ctx context.Context, w store.Writer) {
	if p.journal == nil || !slices.ContainsFunc(p.garbage, func(n *graph.Node) bool { return !n.Gone }) {
		return
	}
	j, _ := p.journalOf(where(p.garbage, func(n *graph.Node) bool { return n.Gone && p.aside.saved[n] }))
	if j != nil {
		_ = save(ctx, w, j)
	} else {
		_ = w.Delete(ctx, p.journal.Path)
	}
}

func (p *plan) deleteEndedJournals(ctx context.Context, w store.Writer) {
	for _, j := range slices.Concat(p.aside.ended, p.aside.endedHolds) {
		if err := w.Delete(ctx, j.Path); err != nil {
			p.Warn(j.Path, "this undo journal's window has ended, but it could not be removed: "+layout.WithoutPath(err).Error())
		}
	}
}

// journalOf returns a journal of these nodes and everything that they need, or nil if none of them can be put back. It
// also returns what the journal lists. Needs that stay in the registry are listed too, because a later run could remove
// them while this window is open.
func (p *plan) journalOf(nodes []*graph.Node) (*journal.Journal, map[*graph.Node]bool) {
	r := newRecorder(journal.New(p.graph.Started, p.aside.window), p.ruleFinder())
	r.Operation, r.Default = p.opts.Operation, p.opts.undoWindow() == 0
	for _, n := range nodes {
		if n.State == graph.Present && n.Kind != graph.Upload {
			r.record(n)
		}
	}
	if len(r.seen) == 0 {
		return nil, nil
	}
	return r.Journal, r.seen
}

type recorder struct {
	*journal.Journal
	seen  map[*graph.Node]bool
	repos map[*graph.Repository]int
	// ruleOf says what removes a tag.
	ruleOf func(tag *graph.Node) string
}

func newRecorder(j *journal.Journal, ruleOf func(tag *graph.Node) string) recorder {
	return recorder{Journal: j, seen: map[*graph.Node]bool{}, repos: map[*graph.Repository]int{}, ruleOf: ruleOf}
}

// record adds n to the journal after everything that it needs, which is the order in which undo puts links back.
func (r recorder) record(n *graph.Node) {
	if r.seen[n] {
		return
	}
	r.seen[n] = true
	for _, need := range n.Needs() {
		r.record(need)
	}
	if n.State != graph.Present {
		return
	}
	switch n.Kind {
	case graph.Blob:
		if n.Cause == nil {
			r.Blobs = append(r.Blobs, n.Digest())
		} else {
			r.Needs = append(r.Needs, n.Digest())
		}
	case graph.Layer:
		repo := r.repository(n)
		repo.Layers = append(repo.Layers, linkOf(n))
	case graph.Revision:
		repo := r.repository(n)
		repo.Manifests = append(repo.Manifests, linkOf(n))
	case graph.Tag:
		repo := r.repository(n)
		pushed, used := time.Unix(0, n.Pushed()).UTC(), time.Unix(0, n.Used).UTC()
		repo.Tags = append(repo.Tags, journal.Tag{Name: n.Name(), Digest: n.Link(), Pushed: pushed, Used: used, Rule: r.ruleOf(n)})
	case graph.Upload, graph.Everything:
	}
}

func (r recorder) repository(n *graph.Node) *journal.Repository {
	i, ok := r.repos[n.Repo]
	if !ok {
		i = len(r.Repositories)
		r.Repositories = append(r.Repositories, journal.Repository{Name: servedName(n.Repo)}) // A repository without one has no garbage.
		r.repos[n.Repo] = i
	}
	return &r.Repositories[i]
}

// servedName returns the first name under which the registry serves a repository, or "" if it has none.
func servedName(repo *graph.Repository) string {
	if i := slices.IndexFunc(repo.Names, layout.IsRepository); i >= 0 {
		return repo.Names[i]
	}
	return ""
}

func linkOf(n *graph.Node) journal.Link {
	if n.Target() != n.Digest() {
		return journal.Link{Digest: n.Digest(), Target: n.Target()}
	}
	return journal.Link{Digest: n.Digest()}
}
