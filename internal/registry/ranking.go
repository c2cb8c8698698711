package registry

import (
	"cmp"
	"slices"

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

func (r *ranking) keepMostUsed(places int) {
	// A tag that was pulled after its burst has a reliable time, so it does not compete with the rest of the burst.
	rivals := func(b burst) []*graph.Node {
		return slices.DeleteFunc(slices.Clone(b.tags), func(n *graph.Node) bool { return lastUse(n) > b.ended()+int64(claim.Slack) })
	}
	r.keep(r.byUse[:min(places, len(r.byUse))], rivals, retained("it is among the %d most recently used tags", places))
}

func (r *ranking) keepNewestPush() {
	rivals := func(b burst) []*graph.Node { return b.tags }
	r.keep(r.byPush[:min(1, len(r.byPush))], rivals, retained("it is the repository's newest push"))
}

// keep keeps the leaders, which are the tags that rank first by time. If the leaders include only part of a burst, the
// times within that burst prove little, so its places are assigned again by build date.
func (r *ranking) keep(leaders []*graph.Node, rivalsIn func(burst) []*graph.Node, cause *graph.Cause) {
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
			keepEach(slices.DeleteFunc(slices.Clone(rivals), func(n *graph.Node) bool { return !leads[n] }), cause)
		}
		r.keepLatestBuilds(rivals, places, b.copied)
		for _, n := range rivals {
			delete(leads, n)
		}
	}
	for _, n := range leaders {
		if leads[n] {
			n.Keep(cause)
		}
	}
}

func (r *ranking) keepLatestBuilds(rivals []*graph.Node, places int, copied bool) {
	dates := buildDates(r.readBuild, rivals)
	if dates == nil && copied {
		r.unranked = true
		keepEach(rivals, &graph.Cause{Reason: api.KeptDoubt, Detail: "it was copied together with other tags, and neither its time nor its image's date shows which is newer"})
	}
	if dates == nil {
		return
	}
	latest := slices.SortedFunc(slices.Values(rivals), func(a, b *graph.Node) int { return dates[b].Compare(dates[a]) })
	// Tags of the same image have the same date, so they are all kept together.
	last := dates[latest[places-1]]
	latest = slices.DeleteFunc(latest, func(n *graph.Node) bool { return dates[n].Before(last) })
	r.dated = r.dated || copied || slices.ContainsFunc(latest, (*graph.Node).Garbage)
	keepEach(latest, retained("its image is among the latest builds of the tags that were written with it"))
}
