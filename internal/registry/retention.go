package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

type rule struct {
	api.Retention
	repos, tags []*regexp.Regexp
}

// compileRules compiles the rules' patterns, which must have been validated.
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

// keepTags keeps each of a repository's tags unless the retention rules expire it.
func (p *plan) keepTags(repo *graph.Repository, rules []rule, readBuild func(layout.Digest) manifest.Build) {
	tags := slices.DeleteFunc(slices.Clone(repo.Tags), func(n *graph.Node) bool { return n.State != graph.Present })
	for _, name := range repo.Names {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.expires() && r.covers(name) }) {
			keepEach(tags, &graph.Cause{Reason: api.KeptTagged, Detail: "no retention rule expires tags in this repository"})
			return
		}
	}
	// Signature tags do not count towards keepLast. They are kept or removed together with the image that they sign.
	ranked := slices.DeleteFunc(slices.Clone(tags), func(n *graph.Node) bool { return n.Subject != nil })
	places, window := 0, api.Duration(0)
	for _, r := range rules {
		if slices.ContainsFunc(repo.Names, r.covers) {
			places, window = max(places, r.KeepLast), max(window, r.OlderThan)
			r.keepMatching(tags)
		}
	}
	if window > 0 {
		since := p.graph.Started.Add(-window.Std()).UnixNano()
		cause := retained("it was pushed or pulled within %s", window)
		for _, tag := range ranked {
			if tag.Used >= since {
				tag.Keep(cause)
			}
		}
	}
	ranking := newRanking(readBuild, repo, ranked)
	ranking.keepMostUsed(places)
	ranking.keepNewestPush()
	p.evidence.add(ranking, places, window)
}

func (r rule) keepMatching(tags []*graph.Node) {
	for _, pattern := range r.tags {
		cause := retained("it matches %s", pattern)
		for _, tag := range tags {
			if pattern.MatchString(tag.Name) {
				tag.Keep(cause)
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
