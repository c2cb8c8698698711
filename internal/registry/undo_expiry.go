package registry

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// foreseeExpiry tells the user which restored tags the next collection would remove again, since they keep their old
// times. Only the target's rules are known here. Of a tag that none of those covers, it can only say what may happen.
func (u *undoing) foreseeExpiry(ctx context.Context, retention []api.Retention) {
	if len(u.tags) == 0 {
		return
	}
	opts := Options{Request: Request{Retention: retention}, TargetRules: len(retention)}
	// The plan shows its progress, but its warnings are the next collection's to give.
	p := &plan{observer: &observer{report: u.report}, opts: opts, rules: compileRules(opts)}
	judged := 0
	if len(p.rules) > 0 {
		// The images are back, so a scan that fails is no reason to fail. It leaves every tag unjudged.
		if g, err := u.store.Scan(ctx, p.observer); err == nil {
			p.graph, p.pullThrough = g, isPullThrough(ctx, u.store, nil)
			judged = u.warnOfExpiry(ctx, p)
		}
	}
	if int64(judged) < u.restored.Tags {
		u.note = "Restored tags keep their old times, so a script or schedule that repeats the same rule expires them again. " +
			"To keep them, change that rule, or name them in --keep-tag (keepTags)."
	}
}

// warnOfExpiry applies the rules to each repository with restored tags, and returns how many of those it could judge.
func (u *undoing) warnOfExpiry(ctx context.Context, p *plan) (judged int) {
	if u.writer == nil {
		u.addEmptiedRepositories(p.graph)
	}
	builds := newBuildDates(ctx, u.store, p.observer)
	for _, repo := range where(p.graph.Repositories, func(r *graph.Repository) bool { return len(u.tags[r.Dir]) > 0 }) {
		restored, covering := nodesOf(repo, u.tags[repo.Dir]), p.rules.covering(repo)
		p.keepTags(repo, builds)
		isSignature := func(n *graph.Node) bool { return graph.SubjectOfTag(n.Name(), n.Link()) != "" }
		// Whether a tag fits in a budget depends on other repositories, and on the images in use.
		idle := p.idle(repo)
		isBudgeted := p.rules.budgeted(repo, idle)
		restored = slices.DeleteFunc(restored, func(n *graph.Node) bool { return !isSignature(n) && isBudgeted(n) })
		judged += len(where(restored, func(n *graph.Node) bool { return isSignature(n) || covering.judge(n) }))
		doomed := where(restored, func(n *graph.Node) bool { return n.Garbage() && !isSignature(n) })
		if len(doomed) == 0 {
			continue
		}
		first := doomed[0]
		tags := describe(first)
		if len(doomed) > 1 {
			tags += " and " + english.Plural(len(doomed)-1, "more restored tag", "")
		}
		rule := p.expiredBy(first, where(covering, func(r *rule) bool { return r.expiresOutright(idle) }))
		u.Warn(repo.Dir.Tags(), fmt.Sprintf("a rule still expires %s (%s), so the next collection removes what is not in use by then; "+
			"change that rule, or add one such as {keepTags: ['^%s$']} to the target's retention",
			tags, rule, regexp.QuoteMeta(first.Name())))
	}
	return judged
}

// addEmptiedRepositories adds the repositories that a dry run has not brought back.
func (u *undoing) addEmptiedRepositories(g *graph.Graph) {
	present := map[layout.Repository]bool{}
	for _, repo := range g.Repositories {
		present[repo.Dir] = true
	}
	previous := ""
	for _, image := range u.images {
		if image.Repository == previous {
			continue
		}
		previous = image.Repository
		if dir := u.store.Resolve(image.Repository); !present[dir] {
			present[dir], g.Repositories = true, append(g.Repositories, g.NewRepository(dir, image.Repository))
		}
	}
}

// nodesOf returns the nodes of restored tags. It adds those that the repository lacks, as it does in a dry run.
func nodesOf(repo *graph.Repository, tags []journal.Tag) (nodes []*graph.Node) {
	existing := map[string]*graph.Node{}
	for _, n := range repo.Tags {
		existing[n.Name()] = n
	}
	for _, tag := range tags {
		n := existing[tag.Name]
		if n == nil {
			n = repo.NewTag(tag.Name)
			n.Used = tag.Used.UnixNano()
			n.SetLink(tag.Digest)
			n.SetPushed(tag.Pushed.UnixNano())
			repo.Tags = append(repo.Tags, n)
		}
		nodes = append(nodes, n)
	}
	return nodes
}
