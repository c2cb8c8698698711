package graph

import (
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
)

// BurstGap is the longest pause between two writes that still count as made together, in nanoseconds.
const BurstGap = int64(30 * time.Second)

// childDelay is how long after a request for an index a request for its child still counts as part of that.
const childDelay = int64(10 * time.Minute)

// LostItsPulls reports whether a tag's directories were all created together, long after its link was written. That
// happens in a copy that preserves only the times of files, as "rsync -O" does.
func (n *Node) LostItsPulls() bool {
	return n.Placed() > n.Pushed()+BurstGap && n.Placed()-BurstGap <= n.Used && n.Used <= n.Placed()+int64(claim.Slack)
}

// lastPull returns when a manifest was last pulled, or 0. A pull by tag, or through an older gate, leaves no stamp, so any
// use counts that is later than the writing of the link. The link's own time says nothing about the manifest's tags,
// because a copy and an undo write links too.
func (n *Node) lastPull() int64 {
	if n.State != Present || n.Used <= n.Pushed()+int64(claim.Slack) {
		return n.Pulled()
	}
	return max(n.Used, n.Pulled())
}

// sharePulls makes each pull of an image a use of every tag that points at it.
func (r *Repository) sharePulls() {
	pulls := imagePulls{listed: map[*Node]int64{}, known: map[*Node]int64{}}
	for _, index := range r.Revisions {
		for _, child := range index.Needs() {
			if child.Kind == Revision {
				pulls.listed[child] = max(pulls.listed[child], index.Used)
			}
		}
	}
	for _, tag := range r.Tags {
		image := tag.Manifest()
		if image == nil {
			continue
		}
		pulled := max(image.lastPull(), pulls.ofChildren(image))
		if !tag.LostItsPulls() || pulled > tag.Placed()+BurstGap {
			tag.Used = max(tag.Used, pulled)
		}
	}
}

// Manifest returns the manifest that a tag points at, or nil if its link is unusable.
func (n *Node) Manifest() *Node {
	for _, need := range n.Needs() {
		if need.Kind == Revision && need.digestID() == n.targetID() {
			return need
		}
	}
	return nil
}

// imagePulls finds the pulls of one repository's images that went straight to one platform of an index.
type imagePulls struct {
	// listed has, for each child, the last use of any index that lists it. known has the results of ofChildren.
	listed, known map[*Node]int64
}

// ofChildren leaves out a pull that came through an index, or a child that many builds share would keep them all.
func (p imagePulls) ofChildren(index *Node) (pulled int64) {
	if known, ok := p.known[index]; ok {
		return known
	}
	for _, child := range index.Needs() {
		if child.Kind != Revision {
			continue
		}
		p.known[index] = pulled // This comes first, in case damaged links form a loop.
		if child.lastPull() > p.listed[child]+childDelay {
			pulled = max(pulled, child.lastPull())
		}
		pulled = max(pulled, p.ofChildren(child))
		p.known[index] = pulled
	}
	return pulled
}
