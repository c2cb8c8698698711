package registry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// expiredTags lists the tags that are gone, by repository and name, then the untagged images, and then the other
// manifests if the options ask for them.
func (p *plan) expiredTags() (tags []api.ExpiredTag) {
	freed := p.freedByTag()
	for _, repo := range p.graph.Repositories {
		idle := p.idle(repo)
		expiring := where(p.rules.covering(repo), func(r *rule) bool { return r.expires(idle) })
		for _, n := range where(repo.Tags, isGoneTag) {
			tag := expiredTag(n)
			tag.LastUsed, tag.Bytes, tag.Rule = time.Unix(0, lastUse(n)).UTC().Truncate(time.Second), freed[n], p.expiredBy(n, expiring)
			tags = append(tags, tag)
		}
	}
	listed := map[*graph.Node]bool{}
	for _, image := range p.removedUntagged() {
		if p.opts.Confirmed || p.opts.UntaggedAfter != nil {
			item := expiredTag(image.root)
			item.LastUsed, item.Bytes, item.Rule = time.Unix(0, image.used).UTC().Truncate(time.Second), freed[image.root], image.rule
			tags, listed[image.root] = append(tags, item), true
		}
	}
	if !p.opts.ListManifests {
		return tags
	}
	for n := range p.graph.Nodes() {
		if n.Gone && isManifest(n) && !listed[n] {
			tags = append(tags, expiredTag(n))
		}
	}
	return tags
}

func isGoneTag(n *graph.Node) bool { return n.Gone && isTag(n) }

// freedByTag divides the removed bytes among the removed tags and untagged images. What several share counts for the
// most recently used tag.
func (p *plan) freedByTag() map[*graph.Node]int64 {
	var signatures, images []*graph.Node
	for _, repo := range p.graph.Repositories {
		for _, tag := range where(repo.Tags, isGoneTag) {
			if tag.Subject() != nil {
				signatures = append(signatures, tag)
			} else {
				images = append(images, tag)
			}
		}
	}
	slices.SortStableFunc(images, func(a, b *graph.Node) int { return cmp.Compare(lastUse(b), lastUse(a)) })
	// Signatures come first, or their bytes would be counted for the images that they follow.
	tags := append(signatures, images...)
	for _, image := range p.removedUntagged() {
		tags = append(tags, image.root)
	}
	weights := graph.Weigh(tags, func(n *graph.Node) int64 {
		if n.Gone && n.State == graph.Present {
			return n.Size()
		}
		return 0
	})
	freed := make(map[*graph.Node]int64, len(tags))
	for i, tag := range tags {
		freed[tag] = weights[i]
	}
	return freed
}

func (p *plan) expiredBy(tag *graph.Node, expiring rules) string {
	switch {
	case tag.Subject() != nil:
		return "goes with the image that it is attached to"
	case p.room != nil:
		return "free " + string(p.opts.Free)
	}
	var labels []string
	for _, r := range expiring {
		if r.judges(tag) {
			labels = append(labels, r.label)
		}
	}
	return clip(strings.Join(labels, "; "))
}
