package registry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// keepTags keeps each of a repository's tags unless the retention rules expire it. With a goal of free space, what
// keepLast and olderThan would keep is left for makeRoom to decide. What only a maxSize may expire is left for
// keepWithinBudgets.
func (p *plan) keepTags(repo *graph.Repository, builds *buildDates) {
	tags, idle := where(repo.Tags, isTag), p.idle(repo)
	conditions, ok := p.conditions(repo, idle)
	if !ok {
		keepEach(tags, &graph.Cause{Reason: api.KeptTagged, Detail: "no retention rule expires tags in this repository"})
		return
	}
	// Signature tags are not judged by their own names or times. They are kept or removed with the image that they sign.
	ranked := where(tags, isImageTag)
	unjudged := &graph.Cause{Reason: api.KeptTagged, Detail: "no retention rule that expires tags applies to this one"}
	stray := &graph.Cause{Reason: api.KeptTagged, Detail: "its image is not in this registry, and no rule names it in tags"}
	covering := p.rules.covering(repo)
	for _, tag := range ranked {
		if tag.IsStray() && !covering.judge(tag) {
			tag.Keep(stray)
		} else if slices.ContainsFunc(conditions, func(some rules) bool { return !some.judge(tag) }) {
			tag.Keep(unjudged)
		}
	}
	protected := keepProtected(covering, tags)
	ranking := p.rank(repo, builds)
	p.keepWithinLimits(covering, ranking, protected, idle)
	counting := covering.counting(idle)
	newest := slices.IndexFunc(ranking.byPush, func(n *graph.Node) bool { return !n.IsStray() })
	switch {
	case p.pullThrough: // Nothing is pushed to a cache, so it has no newest push to keep.
	case newest < 0 || !p.abandoned(ranking.byPush[newest], idle):
		ranking.keepNewestPush()
	case slices.ContainsFunc(ranked, func(n *graph.Node) bool { return !protected[n] && counting.judge(n) }):
		p.evidence.lingering = append(p.evidence.lingering, repo.Name())
	}
	if p.room != nil {
		p.room.candidates = append(p.room.candidates, ranking.candidates((*graph.Node).Garbage)...)
	}
	p.evidence.addRanking(ranking)
}

func (p *plan) rank(repo *graph.Repository, builds *buildDates) *ranking {
	ranking := newRanking(builds, repo, where(repo.Tags, isImageTag))
	if p.pullThrough {
		ranking.bursts = nil // Pulls write a cache's tags, so tags that were written together were not copied.
	}
	return ranking
}

// conditions says which of a repository's tags may expire: those that some rule of each returned set judges. A
// repository with aliases must be covered under every name. If no tag may expire, ok is false.
func (p *plan) conditions(repo *graph.Repository, idle time.Duration) (conditions []rules, ok bool) {
	var scope rules
	if p.room != nil {
		scope = where(p.rules, func(r *rule) bool { return r.requested && (r.limits() || len(r.repos)+len(r.tags) > 0) })
	}
	// A goal of free space reaches a repository without limits if the request selects it, or if no rule has a limit.
	reachesAny := p.room != nil && (len(scope) > 0 || !slices.ContainsFunc(p.rules, (*rule).limits))
	for _, name := range repo.Names {
		if len(scope) > 0 {
			conditions = append(conditions, scope.named(name))
		}
		named := p.rules.named(name)
		if !reachesAny || slices.ContainsFunc(named, (*rule).limits) {
			conditions = append(conditions, where(named, func(r *rule) bool { return r.expires(idle) }))
		}
	}
	return conditions, !slices.ContainsFunc(conditions, func(some rules) bool { return len(some) == 0 })
}

// idle returns the time since anything in a repository was pushed or pulled, whether by tag or by digest.
func (p *plan) idle(repo *graph.Repository) time.Duration {
	var used int64
	for n := range repo.Nodes() {
		if n.State == graph.Present {
			used = max(used, n.Used)
		}
	}
	return p.graph.Started.Sub(time.Unix(0, used))
}

// abandoned reports whether rules that judge this tag give up its repository, under each of its names.
func (p *plan) abandoned(tag *graph.Node, idle time.Duration) bool {
	for _, name := range tag.Repo.Names {
		if !slices.ContainsFunc(p.rules.named(name), func(r *rule) bool { return r.abandons(idle) && r.judges(tag) }) {
			return false
		}
	}
	return true
}

// keepProtected keeps the tags that match any rule's keepTags, and returns them.
func keepProtected(covering rules, tags []*graph.Node) map[*graph.Node]bool {
	protected := map[*graph.Node]bool{}
	for _, r := range covering {
		for _, pattern := range r.keepTags {
			cause := retained("it matches %s", pattern)
			for _, tag := range tags {
				if pattern.MatchString(tag.Name()) {
					tag.Keep(cause)
					protected[tag] = true
				}
			}
		}
	}
	return protected
}

// keepWithinLimits applies each rule's olderThan and keepLast to the tags that it judges.
func (p *plan) keepWithinLimits(covering rules, ranking *ranking, protected map[*graph.Node]bool, idle time.Duration) {
	keep, record := keeper((*graph.Node).Keep), &p.evidence
	if p.room != nil {
		// The limits then only order the tags, so unknown pulls are warned of for the goal instead.
		keep, record = p.room.prefer, &evidence{}
	}
	for _, r := range covering {
		judged := where(ranking.byUse, r.judges)
		if len(judged) > 0 && r.abandons(idle) {
			record.addWindow("abandonedAfter (--abandoned-after)", r.AbandonedAfter)
		}
		if len(judged) > 0 && r.OlderThan > 0 {
			since := p.graph.Started.Add(-r.OlderThan.Std()).UnixNano()
			recent := where(judged, func(n *graph.Node) bool { return n.Used >= since })
			keep.each(recent, retained("it was pushed or pulled within %s", r.OlderThan))
			record.addWindow("olderThan (--older-than)", r.OlderThan)
		}
	}
	// The largest keepLast goes first, so that a smaller one does not have to rank tags that are kept anyway.
	counting := covering.counting(idle)
	slices.SortStableFunc(counting, func(a, b *rule) int { return cmp.Compare(b.KeepLast, a.KeepLast) })
	for _, r := range counting {
		among := ""
		if len(r.tags) > 0 {
			among = " that " + r.path + " judges"
		}
		// Stray signatures have places of their own, so that they never take an image's.
		for _, strays := range []bool{false, true} {
			c := contest{r.KeepLast, func(n *graph.Node) bool { return r.judges(n) && !protected[n] && n.IsStray() == strays }, keep}
			ranked := ranking.keepMostUsed(c, retained("it is among the %d most recently used images%s", r.KeepLast, among))
			record.addCut("keepLast (--keep-last)", ranked, r.KeepLast)
			if !p.pullThrough {
				ranking.keepLatestPushes(c, retained("it is among the %d most recently pushed images%s", r.KeepLast, among))
			}
		}
	}
}

func retained(format string, args ...any) *graph.Cause {
	return &graph.Cause{Reason: api.KeptRetention, Detail: fmt.Sprintf(format, args...)}
}

func keepEach(nodes []*graph.Node, cause *graph.Cause) {
	for _, n := range nodes {
		n.Keep(cause)
	}
}
