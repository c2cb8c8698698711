package registry

import (
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// burstGap is the longest pause between two tags of one burst.
const burstGap = int64(30 * time.Second)

// firstPlausibleBuild is before any image was built. Reproducible builds claim 1970, 1980 or 2000.
var firstPlausibleBuild = time.Date(2013, time.January, 1, 0, 0, 0, 0, time.UTC)

// burst is tags of one repository that were written one right after the other. Their order may be only
// that in which some tool came to them.
type burst struct {
	// tags are in the order in which they were written.
	tags []*graph.Node
	// copied is set if the tags were not pushed one by one, so that their times say nothing at all.
	copied bool
}

// findBursts takes a repository's tags from the earliest push on, and leaves out bursts of one image.
func findBursts(tags []*graph.Node) (bursts []burst) {
	for len(tags) > 0 {
		end, changes, pushes := 1, 0, 0
		for ; end < len(tags) && tags[end].Pushed-tags[end-1].Pushed <= burstGap; end++ {
			if before, tag := tags[end-1], tags[end]; before.Link != tag.Link {
				changes++
				if pushedInTurn(before, tag) {
					pushes++
				}
			}
		}
		if changes > 0 {
			bursts = append(bursts, burst{tags: tags[:end], copied: 2*pushes <= changes})
		}
		tags = tags[end:]
	}
	return bursts
}

// pushedInTurn reports whether the manifest of either tag was linked between the two. A push links its
// manifest just before it writes its tag, and a further tag such as "latest" links it again. A copy does neither.
func pushedInTurn(before, tag *graph.Node) bool {
	return slices.ContainsFunc(slices.Concat(before.Needs(), tag.Needs()), func(n *graph.Node) bool {
		return n.Kind == graph.Revision && before.Pushed < n.Pushed && n.Pushed <= tag.Pushed
	})
}

func (b burst) ended() int64 { return b.tags[len(b.tags)-1].Pushed }

// buildDates returns when the image of each tag was built, or nil if those dates cannot rank the tags:
// if one is missing or implausible, or if two different images share one.
func buildDates(readBuild func(layout.Digest) manifest.Build, tags []*graph.Node) map[*graph.Node]time.Time {
	dates := map[*graph.Node]time.Time{}
	sources := map[int64]layout.Digest{}
	for _, tag := range tags {
		build := readBuild(tag.Link)
		if build.Time.Before(firstPlausibleBuild) || build.Time.After(time.Now()) {
			return nil
		}
		if other, ok := sources[build.Time.UnixNano()]; ok && other != build.Source {
			return nil
		}
		dates[tag], sources[build.Time.UnixNano()] = build.Time, build.Source
	}
	return dates
}
