package registry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// keepWithinBudgets decides about the tags that only a maxSize may expire, and keeps those that fit. It runs after the
// other reasons to keep a tag, so it overrides none of them. With a goal of free space, budgets only order the tags.
func (p *plan) keepWithinBudgets(builds *buildDates) {
	budgets := where(p.rules, (*rule).hasBudget)
	if len(budgets) == 0 {
		return
	}
	// A repository that only looks abandoned, because its pulls are not known yet, is still subject to its budget.
	acting, _ := p.waitingRules()
	var undecided []*graph.Node
	for _, repo := range p.graph.Repositories {
		undecided = append(undecided, where(repo.Tags, acting.budgeted(repo, p.idle(repo)))...)
	}
	// The smallest goes first, so that what a team must give up anyway counts towards the budget of the whole registry.
	slices.SortStableFunc(budgets, func(a, b *rule) int { return cmp.Compare(a.budget, b.budget) })
	for _, r := range budgets {
		p.applyBudget(r, undecided, builds)
		undecided = slices.DeleteFunc(undecided, func(n *graph.Node) bool { return r.overBudget[n] })
	}
	keep := keeper((*graph.Node).Keep)
	if p.room != nil {
		keep = p.room.prefer
	}
	keep.each(undecided, retained("it fits in maxSize, or removing it would free nothing there"))
}

// budgeted returns a test for the tags of a repository that nothing has kept, and that only a budget may expire.
func (all rules) budgeted(repo *graph.Repository, idle time.Duration) func(*graph.Node) bool {
	var outright []rules
	for _, name := range repo.Names {
		outright = append(outright, where(all.named(name), func(r *rule) bool { return r.expiresOutright(idle) }))
	}
	return func(n *graph.Node) bool {
		return isImageTag(n) && n.Garbage() && slices.ContainsFunc(outright, func(some rules) bool { return !some.judge(n) })
	}
}

// overBudget returns the rule in whose budget a tag did not fit, or nil.
func (all rules) overBudget(tag *graph.Node) *rule {
	for _, r := range all {
		if r.overBudget[tag] {
			return r
		}
	}
	return nil
}

// isImageTag is false for a signature's tag, which stays and goes with the image that it signs.
func isImageTag(n *graph.Node) bool { return isTag(n) && n.Subject() == nil }

// applyBudget sets a rule's overBudget. The tags that must stay are counted first, and then the others from the most
// recently used on, until one does not fit.
func (p *plan) applyBudget(r *rule, undecided []*graph.Node, builds *buildDates) {
	repos, open := where(p.graph.Repositories, r.covers), make(map[*graph.Node]bool, len(undecided))
	for _, tag := range undecided {
		open[tag] = true
	}
	sizeOf := func(counts func(*graph.Node) bool) *footprint {
		f := &footprint{firstNeed: map[*graph.Node]int64{}}
		for _, repo := range repos {
			for _, tag := range repo.Tags {
				if isImageTag(tag) && (open[tag] || !tag.Garbage()) && counts(tag) {
					f.add(tag)
				}
			}
		}
		return f
	}
	if sizeOf(isTag).bytes <= r.budget {
		return // Ranking may have to read every image's date.
	}
	// Removing a tag frees nothing if its image stays anyway, as one does that is in use by its digest.
	mayExpire := func(n *graph.Node) bool { return open[n] && n.Garbage() && r.judges(n) && imageOf(n).Garbage() }
	tags := p.rankAcross(repos, mayExpire, builds)
	f := sizeOf(func(n *graph.Node) bool { return !mayExpire(n) })
	fixed := f.bytes
	places, kept := f.addWithin(tags, r.budget)
	r.overBudget = map[*graph.Node]bool{}
	for _, tag := range tags[places:] {
		if !f.within(kept, imageOf(tag).Blob()) {
			r.overBudget[tag] = true
		}
	}
	if p.room != nil {
		return
	}
	p.evidence.addCut("maxSize (--max-size)", tags, places)
	if fixed > r.budget {
		p.warnFirst(r.path+".maxSize", fmt.Sprintf("the tags that must stay take %s, which is %s more than the budget of %s, "+
			"so every tag that may expire does. Raise the budget, or lift one of the reasons for which the rest is kept",
			size(fixed), size(fixed-r.budget), r.MaxSize))
	}
}

// rankAcross ranks the tags of several repositories as a goal of free space does, with the last to expire first.
func (p *plan) rankAcross(repos []*graph.Repository, mayExpire func(*graph.Node) bool, builds *buildDates) []*graph.Node {
	var candidates []candidate
	e := &p.evidence
	for _, repo := range repos {
		ranking := p.rank(repo, builds)
		candidates = append(candidates, ranking.candidates(mayExpire)...)
		e.addRanking(ranking)
	}
	// Another rule may have ranked the same repositories.
	slices.Sort(e.dated)
	slices.Sort(e.unranked)
	e.dated, e.unranked = slices.Compact(e.dated), slices.Compact(e.unranked)
	return lastToExpireFirst(candidates)
}

// footprint adds up the blobs that some images need, each once. Unlike graph.Weigh, it also counts what is kept already.
type footprint struct {
	bytes int64
	// firstNeed has, for each node, the total before it was added.
	firstNeed map[*graph.Node]int64
}

// add counts n, everything that it needs, and its signatures and other followers.
func (f *footprint) add(n *graph.Node) {
	if _, known := f.firstNeed[n]; known {
		return
	}
	f.firstNeed[n] = f.bytes
	f.bytes += n.Size()
	for _, need := range n.Needs() {
		f.add(need)
	}
	for _, follower := range n.Followers() {
		f.add(follower)
	}
}

// addWithin adds tags until one passes the budget. It returns how many came before that one, and the total with those.
func (f *footprint) addWithin(tags []*graph.Node, budget int64) (places int, total int64) {
	for i, tag := range tags {
		total = f.bytes
		f.add(tag)
		if f.bytes > budget {
			return i, total
		}
	}
	return len(tags), f.bytes
}

// within reports whether a blob is part of the first bytes that were counted.
func (f *footprint) within(bytes int64, blob *graph.Node) bool {
	before, known := f.firstNeed[blob]
	return known && before < bytes
}
