package registry

import (
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// mirrorGap is how long a mirroring tool may take to push one image.
const mirrorGap = int64(30 * time.Minute)

// burst is a run of one repository's tags that were written right after each other. Their times may only show the order
// in which a copying or mirroring tool reached them.
type burst struct {
	// tags are in the order in which they were written.
	tags []*graph.Node
	// copied is set if the tags were copied as files instead of being pushed, so their times say nothing about their
	// age.
	copied bool
}

// findBursts groups a repository's tags, which must be sorted from the earliest push on. It leaves out a burst whose
// tags all point at one image.
func findBursts(tags []*graph.Node) (bursts []burst) {
	for len(tags) > 0 {
		end, changes, pushes := 1, 0, 0
		for ; end < len(tags) && together(tags[end-1], tags[end]); end++ {
			before, tag := tags[end-1], tags[end]
			if before.Link() != tag.Link() {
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

// together reports whether two tags may have been written by one copy, or by one run of a mirroring tool.
func together(before, tag *graph.Node) bool {
	gap := tag.Pushed() - before.Pushed()
	return gap <= graph.BurstGap || gap <= mirrorGap && pushedInTurn(before, tag)
}

// pushedInTurn reports whether the manifest of either tag was linked between the two. A push links its
// manifest just before it writes its tag, and a further tag such as "latest" links it again. A copy does neither.
func pushedInTurn(before, tag *graph.Node) bool {
	return slices.ContainsFunc(slices.Concat(before.Needs(), tag.Needs()), func(n *graph.Node) bool {
		return n.Kind == graph.Revision && before.Pushed() < n.Pushed() && n.Pushed() <= tag.Pushed()
	})
}

func (b burst) ended() int64 { return b.tags[len(b.tags)-1].Pushed() }
