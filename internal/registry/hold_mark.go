package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// This file binds collections and undos to the holds.

// unknownHold returns the error of a run that cannot read a path among the journals, or nil if that cannot hide a hold.
func unknownHold(ctx context.Context, s store.Reader, path string, err error) error {
	id, problem := journal.HoldID(path), layout.WithoutPath(err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case id != "":
		return api.Failed("nothing was changed: the hold %s cannot be read (%v), so any image could be held; if that lasts, "+
			"restore the file from a backup, or run \"drydock registry release\" with %s and hold its image again",
			s.Path(path), problem, api.ShellWord(id))
	case path == journal.Dir && !errors.Is(err, syscall.ENOTDIR):
		return api.Failed("nothing was changed: %s cannot be listed (%v), so any image could be held", s.Path(path), problem)
	}
	return nil
}

// splitHolds separates the records that are in force from those that have ended. The former have the latest end first.
func splitHolds(records []*journal.Journal, now time.Time) (live, ended []*journal.Journal) {
	for _, j := range records {
		if j.Until.After(now) {
			live = append(live, j)
		} else {
			ended = append(ended, j)
		}
	}
	slices.SortStableFunc(live, func(a, b *journal.Journal) int { return b.Until.Compare(a.Until) })
	return live, ended
}

func (p *plan) keepHolds() { p.keepHeld(p.aside.holds) }

// keepHeld keeps each held image with every tag that it has now. It also keeps whatever the hold lists, because an older
// collector or a client may have removed the links that lead there.
func (p *plan) keepHeld(records []*journal.Journal) {
	s := p.aside.store
	nodes, tagsOf := p.nodesInHeldRepositories(records)
	for _, j := range records {
		cause := &graph.Cause{Reason: api.KeptHold, Detail: heldBy(j)}
		image := manifestEntry(s.Resolve(j.Hold.Repository), j.Hold.Digest)
		if root := nodes[image]; root != nil && !root.Gone {
			root.Keep(cause)
		} else {
			p.warnOfMissingImage(j)
		}
		keepEach(tagsOf[image], cause)
		for _, e := range entriesOf(s, j) {
			if n := nodes[e]; n != nil {
				n.Keep(cause)
			}
		}
		keepEach(p.blobsOf(j), cause)
	}
}

// keepNewHolds obeys the holds that were placed during the run. Their claims may not have reached this process, because a
// shared volume's locks can be local to each node. A bucket shows its claims to everybody, so it is not asked again.
func (p *plan) keepNewHolds(ctx context.Context, s store.Store) (failure error) {
	if s.Requests().Total() > 0 {
		return nil
	}
	records := journal.ReadHolds(ctx, s, func(path string, err error) {
		if unknownHold(ctx, s, path, err) != nil {
			failure = api.Failed("the run stopped early: %s cannot be read (%v), so any image could be held; run it again",
				s.Path(path), layout.WithoutPath(err))
		}
	})
	known := map[string]bool{}
	for _, j := range p.aside.holds {
		known[j.Path] = true
	}
	placed, _ := splitHolds(where(records, func(j *journal.Journal) bool { return !known[j.Path] }), p.graph.Started)
	if len(placed) > 0 {
		p.keepHeld(placed)
		p.aside.holds = append(p.aside.holds, placed...)
	}
	return cmp.Or(ctx.Err(), failure)
}

func heldBy(j *journal.Journal) string {
	return "it is held until " + j.Until.Format(time.RFC3339) + ": " + j.Hold.Reason
}

// nodesInHeldRepositories indexes the tags and links that the holds list, and the tags of each held manifest.
func (p *plan) nodesInHeldRepositories(records []*journal.Journal) (nodes map[entry]*graph.Node, tagsOf map[entry][]*graph.Node) {
	s := p.aside.store
	listed, repos := map[entry]bool{}, map[layout.Repository]bool{}
	for _, j := range records {
		image := manifestEntry(s.Resolve(j.Hold.Repository), j.Hold.Digest)
		listed[image], repos[image.repo] = true, true
		for _, e := range entriesOf(s, j) {
			listed[e], repos[e.repo] = true, true
		}
	}
	nodes, tagsOf = map[entry]*graph.Node{}, map[entry][]*graph.Node{}
	for _, repo := range where(p.graph.Repositories, func(r *graph.Repository) bool { return repos[r.Dir] }) {
		for _, tag := range where(repo.Tags, isTag) {
			if image := manifestEntry(repo.Dir, tag.Link()); listed[image] {
				tagsOf[image] = append(tagsOf[image], tag)
				nodes[tagEntry(repo.Dir, journal.Tag{Name: tag.Name(), Digest: tag.Link()})] = tag
			}
		}
		for _, n := range slices.Concat(repo.Revisions, repo.Layers) {
			if e := (entry{kind: n.Kind, repo: repo.Dir, digest: n.Digest()}); n.State == graph.Present && listed[e] {
				nodes[e] = n
			}
		}
	}
	return nodes, tagsOf
}

func (o *observer) warnOfMissingImage(record *journal.Journal) {
	const message = "%s@%s is held, but a client or an older Drydock has removed it; " +
		"its blobs stay, and \"drydock registry undo\" with --operation %s puts it back"
	o.Warn(record.Path, fmt.Sprintf(message, record.Hold.Repository, record.Hold.Digest, api.ShellWord(record.ID())))
}

// holdsOfMissingImages returns the records whose image has left the registry.
func holdsOfMissingImages(ctx context.Context, s store.Reader, records []*journal.Journal) []*journal.Journal {
	missing := make([]*journal.Journal, len(records))
	parallel.Each(ctx, len(records), s.Parallelism(), func(i int) {
		h := records[i].Hold
		if _, err := store.ReadLink(ctx, s, s.Resolve(h.Repository).Revision(h.Digest)); errors.Is(err, fs.ErrNotExist) {
			missing[i] = records[i]
		}
	})
	return where(missing, func(j *journal.Journal) bool { return j != nil })
}
