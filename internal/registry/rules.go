package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// rule is a retention rule with its patterns compiled.
type rule struct {
	api.Retention
	// path names the rule in warnings, and label describes it in the list of expired tags.
	path, label string
	// requested is set for a rule of the request, as opposed to one of the target.
	requested   bool
	repos, tags selector
	keepTags    []*regexp.Regexp
	// budget is MaxSize in bytes, and overBudget holds the tags that did not fit in it.
	budget     int64
	overBudget map[*graph.Node]bool
}

type rules []*rule

// compileRules reads the rules' patterns and sizes, which must have been validated.
func compileRules(opts Options) (all rules) {
	for i, written := range opts.Retention {
		r := &rule{Retention: written, requested: i >= opts.TargetRules, path: fmt.Sprintf("target.retention[%d]", i)}
		switch {
		case r.requested:
			r.path = fmt.Sprintf("retention[%d]", i-opts.TargetRules)
		case opts.Only && len(r.KeepTags) == 0:
			continue
		case opts.Only:
			r.Retention = api.Retention{Repos: r.Repos, KeepTags: r.KeepTags}
		}
		r.repos, r.tags, r.keepTags = compile(r.Repos), compile(r.Tags), compile(r.KeepTags)
		r.budget, _ = r.MaxSize.Of(0)
		r.label = r.path + ": " + r.settings()
		all = append(all, r)
	}
	return all
}

func compile(patterns []string) (compiled []*regexp.Regexp) {
	for _, text := range patterns {
		pattern := regexp.MustCompile(text)
		pattern.Longest()
		compiled = append(compiled, pattern)
	}
	return compiled
}

// settings is short, because the list of expired tags repeats it for each tag.
func (r *rule) settings() string {
	var parts []string
	if len(r.Tags) > 0 {
		patterns := strings.Join(r.Tags, " ")
		short := fmt.Sprintf("%.40s", patterns)
		if short != patterns {
			patterns = short + "…"
		}
		parts = append(parts, "tags "+patterns)
	}
	if r.KeepLast > 0 {
		parts = append(parts, fmt.Sprint("keepLast ", r.KeepLast))
	}
	if r.OlderThan > 0 {
		parts = append(parts, "olderThan "+r.OlderThan.String())
	}
	if r.AbandonedAfter > 0 {
		parts = append(parts, "abandonedAfter "+r.AbandonedAfter.String())
	}
	if r.hasBudget() {
		parts = append(parts, "maxSize "+string(r.MaxSize))
	}
	return strings.Join(parts, ", ")
}

// selector selects repositories or tags by name. The empty selector selects all.
type selector []*regexp.Regexp

func (s selector) selects(name string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(pattern *regexp.Regexp) bool { return matchesName(pattern, name) })
}

// matchesName requires a match of the whole name, unless the pattern has an anchor of its own.
func matchesName(pattern *regexp.Regexp, name string) bool {
	text := pattern.String()
	if strings.HasPrefix(text, "^") || strings.HasSuffix(text, "$") {
		return pattern.MatchString(name)
	}
	return pattern.FindString(name) == name
}

func (r *rule) covers(repo *graph.Repository) bool {
	return slices.ContainsFunc(repo.Names, r.repos.selects)
}

// judges reports whether the rule applies to a tag. Nothing shows whether the image of a stray signature is still in
// use, so only a rule that names the tag does.
func (r *rule) judges(tag *graph.Node) bool {
	return r.tags.selects(tag.Name()) && (len(r.tags) > 0 || !tag.IsStray())
}

func (r *rule) limits() bool { return r.KeepLast > 0 || r.OlderThan > 0 || r.hasBudget() }

func (r *rule) hasBudget() bool { return r.MaxSize != "" }

// abandons reports whether the rule gives up a repository that nothing has used for this long.
func (r *rule) abandons(idle time.Duration) bool {
	return r.AbandonedAfter > 0 && idle > r.AbandonedAfter.Std()
}

// expires reports whether the rule can expire tags in a repository that nothing has used for this long.
func (r *rule) expires(idle time.Duration) bool { return r.limits() || r.abandons(idle) }

// expiresOutright is like expires, for the rules that expire a tag however little space is used.
func (r *rule) expiresOutright(idle time.Duration) bool {
	return r.limits() && !r.hasBudget() || r.abandons(idle)
}

func (all rules) covering(repo *graph.Repository) rules {
	return where(all, func(r *rule) bool { return r.covers(repo) })
}

func (all rules) named(repository string) rules {
	return where(all, func(r *rule) bool { return r.repos.selects(repository) })
}

// counting returns the rules whose keepLast applies in a repository that nothing has used for this long.
func (all rules) counting(idle time.Duration) rules {
	return where(all, func(r *rule) bool { return r.KeepLast > 0 && !r.abandons(idle) })
}

func (all rules) judge(tag *graph.Node) bool {
	return slices.ContainsFunc(all, func(r *rule) bool { return r.judges(tag) })
}

// where returns the items for which wanted is true, in a new slice.
func where[List ~[]Item, Item any](list List, wanted func(Item) bool) (found List) {
	for _, item := range list {
		if wanted(item) {
			found = append(found, item)
		}
	}
	return found
}
