package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// candidate is a tag that may expire to make room, or to meet a budget. Tags that were copied together share one time of
// push, and of use unless they were pulled since, and built ranks them.
type candidate struct {
	tag                 *graph.Node
	used, pushed, built int64
	// rank is the time of use by which the tag is ranked.
	rank int64
}

// candidates returns those of a repository's tags that may expire. It keeps copied tags that nothing can rank.
func (r *ranking) candidates(mayExpire func(*graph.Node) bool) (all []candidate) {
	copied := map[*graph.Node]candidate{}
	for _, b := range r.bursts {
		rivals := where(b.tags, mayExpire)
		if b.copied && len(rivals) > 1 {
			for tag, built := range r.dates(rivals, true) {
				copied[tag] = candidate{tag: tag, used: max(b.ended(), lastUse(tag)), pushed: b.ended(), built: built.UnixNano()}
				r.dated = true
			}
		}
	}
	for _, tag := range slices.Backward(where(r.byPush, mayExpire)) {
		all = append(all, cmp.Or(copied[tag], candidate{tag: tag, used: lastUse(tag), pushed: tag.Pushed()}))
	}
	return all
}

// ranked returns the candidates that are still not kept, with the last to expire first.
func (r *room) ranked() (tags []*graph.Node) {
	for _, preferred := range []bool{true, false} {
		some := where(r.candidates, func(c candidate) bool { return c.tag.Garbage() && (r.preferred[c.tag] != nil) == preferred })
		tags = append(tags, lastToExpireFirst(some)...)
	}
	return tags
}

// lastToExpireFirst sorts the candidates, and returns their tags in the opposite order.
func lastToExpireFirst(candidates []candidate) (tags []*graph.Node) {
	sortForExpiry(candidates)
	for _, c := range slices.Backward(candidates) {
		tags = append(tags, c.tag)
	}
	return tags
}

// sortForExpiry puts the least recently used first, except that of two tags that were last used within a day of each
// other, the older push always comes first. Otherwise the order in which a scanner read the tags would decide. The newer
// push waits for the older one, so no tag ever moves ahead of its own last use.
func sortForExpiry(candidates []candidate) {
	const hoursInADay = 24
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.pushed, b.pushed), cmp.Compare(a.built, b.built))
	})
	// latest has the highest rank among the older pushes that were last used in each hour.
	latest := map[int64]int64{}
	for i := range candidates {
		c := &candidates[i]
		hour := c.used / int64(time.Hour)
		c.rank = c.used
		for near := hour - hoursInADay; near <= hour+hoursInADay; near++ {
			c.rank = max(c.rank, latest[near])
		}
		latest[hour] = c.rank
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
}
