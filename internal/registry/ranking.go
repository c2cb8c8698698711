package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// ranking orders one repository's tags by their times, as far as those can be trusted.
type ranking struct {
	readBuild func(layout.Digest) manifest.Build
	repo      *graph.Repository
	// byUse and byPush hold the tags with the most recent first.
	byUse, byPush []*graph.Node
	bursts        []burst
	// dated is set once build dates have ranked a burst of tags. unranked is set once neither times nor dates could.
	dated, unranked bool
}

func newRanking(readBuild func(layout.Digest) manifest.Build, repo *graph.Repository, tags []*graph.Node) *ranking {
	pushed := slices.SortedFunc(slices.Values(tags), byPush)
	return &ranking{
		readBuild: readBuild, repo: repo, bursts: findBursts(pushed),
		byUse:  slices.SortedFunc(slices.Values(tags), func(a, b *graph.Node) int { return cmp.Or(cmp.Compare(lastUse(b), lastUse(a)), byPush(b, a)) }),
		byPush: slices.SortedFunc(slices.Values(tags), func(a, b *graph.Node) int { return byPush(b, a) }),
	}
}

// lastUse returns the time of a tag's last known push or pull.
func lastUse(tag *graph.Node) int64 {
	if lostItsPulls(tag) {
		return tag.Pushed
	}
	return tag.Used
}

// lostItsPulls reports whether a tag's directories were all created together, long after its link was written. That
// happens in a copy that preserves only the times of files, as "rsync -O" does.
func lostItsPulls(tag *graph.Node) bool {
	return tag.Placed > tag.Pushed+burstGap && tag.Placed-burstGap <= tag.Used && tag.Used <= tag.Placed+int64(claim.Slack)
}

// byPush orders tags by the time of their push. On a tie, v10 counts as later than v9.
func byPush(a, b *graph.Node) int {
	return cmp.Or(cmp.Compare(a.Pushed, b.Pushed), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
}

// keeper keeps a tag, or notes that it should be kept if there is room.
type keeper func(*graph.Node, *graph.Cause)

// keepMostUsed keeps the most recently used of the tags that compete, and returns all of those in that order.
func (r *ranking) keepMostUsed(places int, competes func(*graph.Node) bool, keep keeper, cause *graph.Cause) []*graph.Node {
	ranked := where(r.byUse, competes)
	rivals := func(b burst) []*graph.Node { return where(b.unpulled(), competes) }
	r.keep(ranked[:min(places, len(ranked))], rivals, keep, cause)
	return ranked
}

// unpulled leaves out the tags that were pulled after the burst, because their times are reliable.
func (b burst) unpulled() []*graph.Node {
	return where(b.tags, func(n *graph.Node) bool { return lastUse(n) <= b.ended()+int64(claim.Slack) })
}

func (r *ranking) keepNewestPush() {
	rivals := func(b burst) []*graph.Node { return b.tags }
	r.keep(r.byPush[:min(1, len(r.byPush))], rivals, (*graph.Node).Keep, retained("it is the repository's newest push"))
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
	dates := buildDates(r.readBuild, rivals)
	if dates == nil && copied {
		r.unranked = true
		keepEach(rivals, &graph.Cause{Reason: api.KeptDoubt, Detail: "it was copied together with other tags, and neither its time nor its image's date shows which is newer"})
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
