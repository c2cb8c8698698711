package registry

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// Listing yields what a collection removed, or in a dry run would remove. It holds the collection's graph, so two
// goroutines must not use it at once.
type Listing = iter.Seq[api.ExpiredTag]

func nothingListed(func(api.ExpiredTag) bool) {}

// expired yields the tags that are gone, by repository and name, then the untagged images, and then the other manifests
// if the options ask for them. Each entry is made when it is needed, because the graph takes most of the memory.
func (p *plan) expired(yield func(api.ExpiredTag) bool) {
	var tags []*graph.Node
	for _, repo := range p.graph.Repositories {
		tags = append(tags, where(repo.Tags, isGoneTag)...)
	}
	untagged := p.removedUntagged()
	freed := freedBy(tags, untagged)
	ruleOf := p.ruleFinder()
	for i, n := range tags {
		if !yield(listedItem(n, lastUse(n), freed[i], ruleOf(n))) {
			return
		}
	}
	if !p.opts.Confirmed && p.opts.UntaggedAfter == nil {
		untagged = nil
	}
	for i, image := range untagged {
		if !yield(listedItem(image.root, image.used, freed[len(tags)+i], image.rule)) {
			return
		}
	}
	if p.opts.ListManifests {
		p.otherManifests(untagged, yield)
	}
}

func listedItem(n *graph.Node, used, freed int64, rule string) api.ExpiredTag {
	item := expiredTag(n)
	item.LastUsed, item.Bytes, item.Rule = time.Unix(0, used).UTC().Truncate(time.Second), freed, rule
	return item
}

// otherManifests yields the manifests that are gone, apart from those of the images that are listed already.
func (p *plan) otherManifests(images []*untaggedImage, yield func(api.ExpiredTag) bool) {
	listed := make(map[*graph.Node]bool, len(images))
	for _, image := range images {
		listed[image.root] = true
	}
	for n := range p.graph.Nodes() {
		if n.Gone && isManifest(n) && !listed[n] && !yield(expiredTag(n)) {
			return
		}
	}
}

func isGoneTag(n *graph.Node) bool { return n.Gone && isTag(n) }

// freedBy divides the removed bytes among the removed tags and untagged images, and returns the shares in that order.
// What several need counts for the most recently used tag.
func freedBy(tags []*graph.Node, untagged []*untaggedImage) []int64 {
	var signatures, images []int
	for i, tag := range tags {
		if tag.Subject() != nil {
			signatures = append(signatures, i)
		} else {
			images = append(images, i)
		}
	}
	slices.SortStableFunc(images, func(a, b int) int { return cmp.Compare(lastUse(tags[b]), lastUse(tags[a])) })
	// Signatures come first, or their bytes would be counted for the images that they follow.
	order := slices.Concat(signatures, images)
	roots := make([]*graph.Node, 0, len(tags)+len(untagged))
	for _, i := range order {
		roots = append(roots, tags[i])
	}
	for _, image := range untagged {
		roots = append(roots, image.root)
	}
	weights := graph.Weigh(roots, func(n *graph.Node) int64 {
		if n.Gone && n.State == graph.Present {
			return n.Size()
		}
		return 0
	})
	freed := slices.Clone(weights)
	for place, i := range order {
		freed[i] = weights[place]
	}
	return freed
}

func (p *plan) expiredBy(tag *graph.Node, expiring rules) string {
	switch {
	case tag.Subject() != nil:
		return "goes with the image that it is attached to"
	case p.namedBy != "":
		return p.namedBy
	case p.room != nil:
		return "free " + string(p.opts.Free)
	}
	if r := p.rules.overBudget(tag); r != nil {
		return clip(r.label)
	}
	var labels []string
	for _, r := range expiring {
		if r.judges(tag) {
			labels = append(labels, r.label)
		}
	}
	return clip(strings.Join(labels, "; "))
}
