package registry

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

type rule struct {
	api.Retention
	repos, tags []*regexp.Regexp
}

// compileRules takes rules that were validated.
func compileRules(retention []api.Retention) []rule {
	rules := make([]rule, len(retention))
	for i, r := range retention {
		rules[i].Retention = r
		for _, pattern := range r.Repos {
			compiled := regexp.MustCompile(pattern)
			compiled.Longest()
			rules[i].repos = append(rules[i].repos, compiled)
		}
		for _, pattern := range r.KeepTags {
			rules[i].tags = append(rules[i].tags, regexp.MustCompile(pattern))
		}
	}
	return rules
}

func (r rule) covers(repository string) bool {
	return len(r.repos) == 0 || slices.ContainsFunc(r.repos, func(pattern *regexp.Regexp) bool {
		if text := pattern.String(); strings.HasPrefix(text, "^") || strings.HasSuffix(text, "$") {
			return pattern.MatchString(repository)
		}
		return pattern.FindString(repository) == repository
	})
}

func (r rule) expires() bool { return r.KeepLast > 0 || r.OlderThan > 0 }

// keepTags keeps every tag of a repository that retention does not let go.
func keepTags(repo *graph.Repository, rules []rule, now time.Time) {
	tags := slices.DeleteFunc(slices.Clone(repo.Tags), func(n *graph.Node) bool { return n.State != graph.Present })
	for _, name := range repo.Names {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.expires() && r.covers(name) }) {
			keepEach(tags, &graph.Cause{Reason: api.KeptTagged, Detail: "no retention rule expires tags in this repository"})
			return
		}
	}
	// Signatures take no place: they stay or go with their subjects.
	ranked := slices.DeleteFunc(slices.Clone(tags), func(n *graph.Node) bool { return n.Subject != nil })
	slices.SortFunc(ranked, func(a, b *graph.Node) int { return cmp.Or(cmp.Compare(b.Used, a.Used), byPush(b, a)) })
	for _, r := range rules {
		if slices.ContainsFunc(repo.Names, r.covers) {
			r.keep(tags, ranked, now)
		}
	}
	if len(ranked) > 0 {
		slices.MaxFunc(ranked, byPush).Keep(retained("it is the repository's newest push"))
	}
}

func (r rule) keep(tags, ranked []*graph.Node, now time.Time) {
	keepEach(ranked[:min(r.KeepLast, len(ranked))], retained("it is among the %d most recently used tags", r.KeepLast))
	if r.OlderThan > 0 {
		since := now.Add(-r.OlderThan.Std()).UnixNano()
		fresh := sort.Search(len(ranked), func(i int) bool { return ranked[i].Used < since })
		keepEach(ranked[:fresh], retained("it was pushed or pulled within %s", r.OlderThan))
	}
	for _, pattern := range r.tags {
		cause := retained("it matches %s", pattern)
		for _, tag := range tags {
			if pattern.MatchString(tag.Name) {
				tag.Keep(cause)
			}
		}
	}
}

// byPush breaks a tie so that v10 is later than v9.
func byPush(a, b *graph.Node) int {
	return cmp.Or(cmp.Compare(a.Pushed, b.Pushed), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
}

func retained(format string, args ...any) *graph.Cause {
	return &graph.Cause{Reason: api.KeptRetention, Detail: fmt.Sprintf(format, args...)}
}

func keepEach(nodes []*graph.Node, cause *graph.Cause) {
	for _, n := range nodes {
		n.Keep(cause)
	}
}
