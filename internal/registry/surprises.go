package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// targetsRulesElsewhere returns a notice if the request has rules, and the plan expires tags that they do not select.
func (p *plan) targetsRulesElsewhere() string {
	requested := where(p.rules, func(r *rule) bool { return r.requested })
	if len(requested) == 0 {
		return ""
	}
	var names []string
	count := 0
	for _, repo := range p.graph.Repositories {
		covering := requested.covering(repo)
		others := where(repo.Tags, func(n *graph.Node) bool { return isTag(n) && n.Garbage() && n.Subject() == nil && !covering.judge(n) })
		if len(others) > 0 {
			names, count = append(names, repo.Name()), count+len(others)
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("the target's own rules apply too, and expire %s that this request does not select, in %s; "+
		`to expire tags by the request's rule alone, add --only ("only": true in a request)`,
		english.Plural(count, "tag", ""), someOf(names))
}

// unmatchedPatterns warns of each pattern that matches nothing in the store, which is usually a mistake in it.
func (p *plan) unmatchedPatterns() (warnings []api.Warning) {
	for _, r := range p.rules {
		check := func(setting string, patterns []*regexp.Regexp, what string, found func(*regexp.Regexp) bool) {
			for _, pattern := range patterns {
				if !found(pattern) {
					message := fmt.Sprintf("%.80q matches no %s%s", pattern.String(), what, hint(setting, pattern.String()))
					warnings = append(warnings, api.Warning{Path: r.path + "." + setting, Message: message})
				}
			}
		}
		covered := where(p.graph.Repositories, r.covers)
		check("repos", r.repos, "repository", func(pattern *regexp.Regexp) bool {
			return slices.ContainsFunc(covered, (&rule{repos: selector{pattern}}).covers)
		})
		if len(covered) == 0 {
			continue
		}
		const what = "tag in the rule's repositories"
		check("tags", r.tags, what, func(pattern *regexp.Regexp) bool { return anyTag(covered, selector{pattern}.selects) })
		check("keepTags", r.keepTags, what+", so it protects nothing", func(pattern *regexp.Regexp) bool {
			return anyTag(covered, pattern.MatchString)
		})
	}
	return warnings
}

func anyTag(repos []*graph.Repository, matches func(name string) bool) bool {
	return slices.ContainsFunc(repos, func(repo *graph.Repository) bool {
		return slices.ContainsFunc(repo.Tags, func(n *graph.Node) bool { return isTag(n) && matches(n.Name()) })
	})
}

// shellStar finds a * that follows a plain character, as in pr-*.
var shellStar = regexp.MustCompile(`([\w/-])\*`)

// hint suggests what the author of a pattern that matches nothing may have meant.
func hint(setting, pattern string) string {
	switch {
	case shellStar.MatchString(pattern):
		return fmt.Sprintf("; it is a regular expression, so you may mean %.80q", shellStar.ReplaceAllString(pattern, "$1.*"))
	case setting != "keepTags" && !strings.ContainsAny(pattern, "^$*"):
		return "; it must match the whole name, unless it begins with ^ or ends with $"
	}
	return ""
}
