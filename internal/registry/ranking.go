package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// ranking orders one repository's tags by their times, as far as those can be trusted.
type ranking struct {
	builds *buildDates
	repo   *graph.Repository
	// byUse and byPush hold the tags with the most recent first.
	byUse, byPush []*graph.Node
	// images lists the tags of each manifest.
	images map[layout.Digest][]*graph.Node
	bursts []burst
	// dated is set once build dates have ranked a burst of tags. unranked is set once neither times nor dates could.
	dated, unranked bool
}

func newRanking(builds *buildDates, repo *graph.Repository, tags []*graph.Node) *ranking {
	pushed := slices.SortedFunc(slices.Values(tags), byPush)
	r := &ranking{builds: builds, repo: repo, bursts: findBursts(pushed), images: map[layout.Digest][]*graph.Node{}}
	r.byPush = slices.Clone(pushed)
	slices.Reverse(r.byPush)
	r.byUse = slices.SortedStableFunc(slices.Values(r.byPush), func(a, b *graph.Node) int { return cmp.Compare(lastUse(b), lastUse(a)) })
	for _, tag := range tags {
		r.images[tag.Link()] = append(r.images[tag.Link()], tag)
	}
	return r
}

// lastUse returns the time of a tag's last known push or pull.
func lastUse(tag *graph.Node) int64 {
	if tag.LostItsPulls() {
		return tag.Pushed()
	}
	return tag.Used
}

// byPush orders tags by the time of their push. On a tie, v10 counts as later than v9.
func byPush(a, b *graph.Node) int {
	return cmp.Or(cmp.Compare(a.Pushed(), b.Pushed()), len(a.Name())-len(b.Name()), cmp.Compare(a.Name(), b.Name()))
}

// keeper keeps a tag, or notes that it should be kept if there is room.
type keeper func(*graph.Node, *graph.Cause)

// contest is one rule's keepLast, among some of a repository's tags.
type contest struct {
	places   int
	competes func(*graph.Node) bool
	keep     keeper
}

// keepMostUsed keeps the most recently used images, and returns one tag of each image that competes, in that order.
func (r *ranking) keepMostUsed(c contest, cause *graph.Cause) []*graph.Node {
	return r.keepFirstImages(c, r.byUse, burst.unpulled, cause)
}

// keepLatestPushes keeps the most recently pushed images. A scanner that reads every tag cannot change that order.
func (r *ranking) keepLatestPushes(c contest, cause *graph.Cause) {
	r.keepFirstImages(c, r.byPush, burst.all, cause)
}

// keepFirstImages lets the first tag of each image stand for it. An image that wins keeps all its tags that compete.
func (r *ranking) keepFirstImages(c contest, order []*graph.Node, tied func(burst) []*graph.Node, cause *graph.Cause) []*graph.Node {
	var ranked []*graph.Node
	first := map[layout.Digest]*graph.Node{}
	for _, tag := range order {
		if tag.Link() != "" && first[tag.Link()] == nil && c.competes(tag) {
			first[tag.Link()], ranked = tag, append(ranked, tag)
		}
	}
	rivals := func(b burst) []*graph.Node {
		return where(tied(b), func(n *graph.Node) bool { return first[n.Link()] == n })
	}
	keepImage := func(tag *graph.Node, cause *graph.Cause) { c.keep.each(where(r.images[tag.Link()], c.competes), cause) }
	r.keep(ranked[:min(c.places, len(ranked))], rivals, keepImage, cause)
	return ranked
}

func (b burst) all() []*graph.Node { return b.tags }

// unpulled leaves out the tags that were pulled after the burst, because their times are reliable.
func (b burst) unpulled() []*graph.Node {
	return where(b.tags, func(n *graph.Node) bool { return lastUse(n) <= b.ended()+int64(claim.Slack) })
}

// keepNewestPush keeps the tag that was pushed last. If nothing else keeps that, the tags that its image got in the same
// push stay too, since which of them came last is an accident.
func (r *ranking) keepNewestPush() {
	cause := retained("it is the repository's newest push")
	keepPush := func(tag *graph.Node, cause *graph.Cause) {
		if tag.Garbage() {
			keepEach(where(r.images[tag.Link()], func(n *graph.Node) bool { return tag.Pushed()-n.Pushed() <= graph.BurstGap }), cause)
		}
	}
	for _, tag := range r.byPush {
		switch {
		case tag.IsStray():
		case tag.Link() == "": // It cannot be pulled, so the push before it is kept as well.
			tag.Keep(cause)
		default:
			r.keep([]*graph.Node{tag}, burst.all, keepPush, cause)
			return
		}
	}
}

// keep keeps the leaders, which are the tags that rank first by time. If the leaders include only part of a burst, the
// times within that burst prove little, so its places are assigned again by build date.
func (r *ranking) keep(leaders []*graph.Node, rivalsIn func(burst) []*graph.Node, keep keeper, cause *graph.Cause) {
	leads := map[*graph.Node]bool{}
	for _, n := range leaders {
		leads[n] = true
	}
	for _, b := range r.bursts {
		rivals, places := rivalsIn(b), 0
		for _, n := range rivals {
			if leads[n] {
				places++
			}
		}
		if places == 0 || places == len(rivals) || !slices.ContainsFunc(rivals, (*graph.Node).Garbage) {
			continue
		}
		// If the tags were really pushed, the latest pushes are kept as well. An old build may have been pushed last by
		// a mirroring tool, but also by a deliberate rollback.
		if !b.copied {
			keep.each(where(rivals, func(n *graph.Node) bool { return leads[n] }), cause)
		}
		r.keepLatestBuilds(rivals, places, b.copied, keep)
		for _, n := range rivals {
			delete(leads, n)
		}
	}
	keep.each(where(leaders, func(n *graph.Node) bool { return leads[n] }), cause)
}

func (keep keeper) each(tags []*graph.Node, cause *graph.Cause) {
	for _, tag := range tags {
		keep(tag, cause)
	}
}

// dates returns when the images of some tags of one burst were built, or nil if that cannot rank them. If the tags
// were copied, nothing else can rank them either, so they are then all kept.
func (r *ranking) dates(rivals []*graph.Node, copied bool) map[*graph.Node]time.Time {
	dates := r.builds.dates(rivals)
	if dates == nil && copied {
		r.unranked = true
		const why = "it was copied together with other tags, and neither its time nor its image's date shows which is newer"
		cause, seen := &graph.Cause{Reason: api.KeptDoubt, Detail: why}, map[layout.Digest]bool{}
		for _, tag := range rivals {
			if !seen[tag.Link()] {
				seen[tag.Link()] = true
				keepEach(r.images[tag.Link()], cause)
			}
		}
	}
	return dates
}

func (r *ranking) keepLatestBuilds(rivals []*graph.Node, places int, copied bool, keep keeper) {
	dates := r.dates(rivals, copied)
	if dates == nil {
		return
	}
	latest := slices.SortedFunc(slices.Values(rivals), func(a, b *graph.Node) int { return dates[b].Compare(dates[a]) })
	// Tags of the same image have the same date, so they are all kept together.
	last := dates[latest[places-1]]
	latest = slices.DeleteFunc(latest, func(n *graph.Node) bool { return dates[n].Before(last) })
	r.dated = r.dated || copied || slices.ContainsFunc(latest, (*graph.Node).Garbage)
	keep.each(latest, retained("its image is among the latest builds of the tags that were written with it"))
}
