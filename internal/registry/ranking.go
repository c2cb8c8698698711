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
	// byUse and byPush have the latest first.
	byUse, byPush []*graph.Node
	bursts        []burst
	// dated is set once build dates have ranked a burst, and unranked once nothing could.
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

// lastUse is a tag's last push or pull that is still known.
func lastUse(tag *graph.Node) int64 {
	if lostItsPulls(tag) {
		return tag.Pushed
	}
	return tag.Used
}

// lostItsPulls reports whether a tag's directories were made together, long after its link was written.
// That is the work of a copy that preserves the times of files only, as "rsync -O" does.
func lostItsPulls(tag *graph.Node) bool {
	return tag.Placed > tag.Pushed+burstGap && tag.Placed-burstGap <= tag.Used && tag.Used <= tag.Placed+int64(claim.Slack)
}

// byPush breaks a tie so that v10 is later than v9.
func byPush(a, b *graph.Node) int {
	return cmp.Or(cmp.Compare(a.Pushed, b.Pushed), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
}

func (r *ranking) keepMostUsed(places int) {
	// A tag that was pulled after its burst has a time of its own.
	rivals := func(b burst) []*graph.Node {
		return slices.DeleteFunc(slices.Clone(b.tags), func(n *graph.Node) bool { return lastUse(n) > b.ended()+int64(claim.Slack) })
	}
	r.keep(r.byUse[:min(places, len(r.byUse))], rivals, retained("it is among the %d most recently used tags", places))
}

func (r *ranking) keepNewestPush() {
	rivals := func(b burst) []*graph.Node { return b.tags }
	r.keep(r.byPush[:min(1, len(r.byPush))], rivals, retained("it is the repository's newest push"))
}

// keep keeps the tags that lead by their times. Where only some of a burst's rivals are among them, their
// times have decided nothing, and their places are given out again.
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
		// Real pushes keep their places too: a mirror pushes in any order, but so does a rollback.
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
		keepEach(rivals, &graph.Cause{Reason: api.KeptDoubt, Detail: "neither its time nor its image's date ranks it among the tags that were written with it"})
	}
	if dates == nil {
		return
	}
	latest := slices.SortedFunc(slices.Values(rivals), func(a, b *graph.Node) int { return dates[b].Compare(dates[a]) })
	// The tags of one image share its date, and so its fate.
	last := dates[latest[places-1]]
	latest = slices.DeleteFunc(latest, func(n *graph.Node) bool { return dates[n].Before(last) })
	r.dated = r.dated || copied || slices.ContainsFunc(latest, (*graph.Node).Garbage)
	keepEach(latest, retained("its image is among the latest builds of the tags that were written with it"))
}
