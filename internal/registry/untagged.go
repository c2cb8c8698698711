package registry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
)

var (
	causeNoRule = &graph.Cause{
		Reason: api.KeptNoRule, Detail: "it has no tag, and neither untaggedAfter (--untagged-after) nor --yes lets it go",
	}
	causePulled = &graph.Cause{Reason: api.KeptPulled, Detail: "it was pulled in the last 30 days while it had no tag"}
	causeUnsure = &graph.Cause{
		Reason: api.KeptPulled, Detail: "it may have been pulled in the last 30 days while it had no tag, so it needs a yes",
	}
)

// untaggedImage is a manifest that no tag leads to, with its children and signatures. Clients may still pull it by digest.
type untaggedImage struct {
	root *graph.Node
	// used is its last push, pull or loss of a tag, in Unix nanoseconds.
	used int64
	// pulled is set if it was recently pulled while it had no tag. maybePulled is set if its last use may have been such a pull.
	pulled, maybePulled bool
	// rule says what lets it go, and expired is set if that is untaggedAfter.
	rule    string
	expired bool
}

// keepUntagged keeps each untagged image that neither a rule nor a yes lets go. It runs after all other reasons to keep
// a manifest.
func (p *plan) keepUntagged() {
	// All images are measured before any is kept, because they may share children.
	p.untagged = p.findUntagged()
	var withheld []func()
	for _, image := range p.untagged {
		cause := p.judgeUntagged(image)
		switch cause {
		case nil:
		case causeNoRule, causePullsUnknown: // These come last, so that the report counts only what a setting would free.
			withheld = append(withheld, func() { image.root.Keep(cause) })
		default:
			image.root.Keep(cause)
		}
	}
	for _, keep := range withheld {
		keep()
	}
}

// judgeUntagged returns why an image stays, or nil after it has noted what lets the image go.
func (p *plan) judgeUntagged(image *untaggedImage) *graph.Cause {
	after := p.opts.UntaggedAfter
	due := after != nil && image.used < claim.Cutoff(p.asOf(), max(after.Std(), p.opts.minAge())).UnixNano()
	switch {
	case due && !p.waitsFor(*after):
		image.rule, image.expired = "untaggedAfter "+after.String(), true
	case p.room == nil && due:
		return causePullsUnknown
	case p.room == nil && after != nil:
		return retained("it was pushed or pulled, or lost its tag, within untaggedAfter %s", *after)
	case image.pulled:
		return causePulled
	case p.room == nil && !p.opts.Confirmed:
		return causeNoRule
	case image.maybePulled && !p.opts.Confirmed:
		return causeUnsure
	case p.room != nil:
		image.rule = "free " + string(p.opts.Free)
	default:
		image.rule = "yes"
	}
	if p.opts.Confirmed && !p.approves(image.root) {
		return causeUnapproved
	}
	return nil
}

// findUntagged returns the untagged images that nothing has kept. The image of a tag that may expire is not one of them.
func (p *plan) findUntagged() (images []*untaggedImage) {
	seen, children := map[*graph.Node]bool{}, map[*graph.Node]bool{}
	var manifests []*graph.Node
	for _, repo := range p.graph.Repositories {
		for _, n := range slices.Concat(repo.Tags, repo.Revisions) {
			switch {
			case !n.Garbage():
			case isTag(n) && n.Subject() == nil, n.State == graph.Hollow: // What follows a deleted manifest is plain garbage.
				visitImage(n, seen)
			case isManifest(n) && p.hasData(n):
				manifests = append(manifests, n)
				for _, need := range where(n.Needs(), isManifest) {
					children[need] = true
				}
			}
		}
	}
	// Indexes and subjects come first, and take their parts with them. Any part that is then left is an image of its own.
	isPart := func(n *graph.Node) bool { return children[n] || n.Subject() != nil }
	times := tagTimes{}
	for _, n := range append(slices.DeleteFunc(slices.Clone(manifests), isPart), where(manifests, isPart)...) {
		if seen[n] {
			continue
		}
		if len(images) > 0 && images[len(images)-1].root.Repo != n.Repo {
			times = tagTimes{} // One repository's times are of no use to the next.
		}
		visitImage(n, seen)
		images = append(images, p.measureUntagged(n, times))
	}
	return images
}

func (p *plan) hasData(manifest *graph.Node) bool {
	blob := manifest.Blob()
	return blob != nil && blob.State == graph.Present
}

// visitImage adds to seen the tags and manifests that n would keep.
func visitImage(n *graph.Node, seen map[*graph.Node]bool) {
	if seen[n] || !n.Garbage() || n.Kind != graph.Tag && n.Kind != graph.Revision {
		return
	}
	seen[n] = true
	for _, part := range slices.Concat(n.Needs(), n.Followers()) {
		visitImage(part, seen)
	}
}

func (p *plan) measureUntagged(root *graph.Node, times tagTimes) *untaggedImage {
	const slack = int64(claim.Slack)
	overwritten := times.overwritten(root)
	image := &untaggedImage{root: root, used: cmp.Or(root.Untagged(), overwritten)}
	recently := p.graph.Started.Add(-stamp.Lifetime).UnixNano()

	// A client may pull one platform's manifest without its index. Children that a live image shares say nothing.
	parts, seen := []*graph.Node{root}, map[*graph.Node]bool{root: true}
	for i := 0; i < len(parts); i++ {
		n := parts[i]
		image.used = max(image.used, n.Used, n.Claimed())
		image.pulled = image.pulled || n.Pulled() > max(root.Untagged(), n.Untagged(), recently)
		for _, child := range n.Needs() {
			if isManifest(child) && child.Garbage() && !seen[child] {
				seen[child], parts = true, append(parts, child)
			}
		}
	}

	// A use that no stamp explains was recorded by an older gate, or on a full volume. The tags' times may still show what it was.
	used := root.Used
	switch {
	case used <= max(recently, max(root.Pushed(), root.Pulled(), root.Untagged())+slack):
	case used > lastRetagged(root)+slack:
		image.pulled = true
	case used < overwritten-slack || used > overwritten+slack:
		image.maybePulled = !image.pulled
	}
	return image
}

// lastRetagged returns the latest time at which a manifest can have lost a tag. Deleting a tag deletes its history too.
func lastRetagged(manifest *graph.Node) (latest int64) {
	for _, tag := range manifest.History() {
		latest = max(latest, tag.Pushed())
	}
	return cmp.Or(latest, manifest.Repo.LastTagged)
}

// tagTimes caches, for each tag, the sorted times at which the manifests in its history were pushed.
type tagTimes map[*graph.Node][]int64

// overwritten returns when the next image took a manifest's last tag, or 0 if no history lists the manifest. The time is
// too late if that next image has been collected since.
func (cache tagTimes) overwritten(manifest *graph.Node) (latest int64) {
	for _, tag := range manifest.History() {
		if cache[tag] == nil {
			for _, n := range tag.History() {
				cache[tag] = append(cache[tag], n.Pushed())
			}
			slices.Sort(cache[tag])
		}
		next := tag.Pushed()
		i, _ := slices.BinarySearch(cache[tag], manifest.Pushed()+1)
		if i < len(cache[tag]) {
			next = min(next, cache[tag][i])
		}
		latest = max(latest, next)
	}
	return latest
}

// removedUntagged returns the untagged images that the plan removes, or has removed.
func (p *plan) removedUntagged() []*untaggedImage {
	return where(p.untagged, func(image *untaggedImage) bool { return image.root.Cause == nil })
}

func (p *plan) countUntagged() (count api.UntaggedImages) {
	for _, image := range p.removedUntagged() {
		count.Images++
		if image.maybePulled && !image.expired {
			count.MaybePulled++
		}
	}
	return count
}

// maybePulledWarning tells whoever says yes what the store does not show.
func (p *plan) maybePulledWarning() []api.Warning {
	count := p.countUntagged().MaybePulled
	if count == 0 {
		return nil
	}
	return []api.Warning{{Path: "untagged", Message: fmt.Sprintf("%d of the untagged images may have been pulled in the last %d days: "+
		"an older gate recorded their last use, but not whether it was a pull or the loss of the tag",
		count, stamp.Lifetime/(24*time.Hour))}}
}
