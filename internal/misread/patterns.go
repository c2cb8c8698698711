package misread

import (
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Patterns returns BadInput for a rule with a pattern that no name could match, or that selects every name by accident.
// A pattern that does not compile is left for the rule's own validation.
func Patterns(prefix string, rule api.Retention) error {
	repos, tags, keepTags := prefix+"repos (--repo)", prefix+"tags (--tag)", prefix+"keepTags (--keep-tag)"
	var err error
	for _, pattern := range rule.Repos {
		err = cmp.Or(err, repositoryNames.checkSelector(repos, pattern))
		if len(rule.KeepTags) > 0 && (!searches(pattern) || strings.HasSuffix(pattern, "$")) {
			err = cmp.Or(err, checkGlob(repos, pattern))
		}
	}
	for _, pattern := range rule.Tags {
		err = cmp.Or(err, tagNames.checkSelector(tags, pattern))
	}
	for _, pattern := range rule.KeepTags {
		err = cmp.Or(err, tagNames.checkPossible(keepTags, pattern, true))
		if strings.HasSuffix(pattern, "$") {
			err = cmp.Or(err, checkGlob(keepTags, pattern))
		}
	}
	return err
}

// searches reports whether a pattern of repos or tags may match a part of a name, because it has an anchor of its own.
func searches(pattern string) bool {
	return strings.HasPrefix(pattern, "^") || strings.HasSuffix(pattern, "$")
}

func (g grammar) checkSelector(setting, pattern string) error {
	if g.matchesAllByAccident(pattern, searches(pattern)) {
		return api.BadInput("%s: %.80q selects every %s, because * and ? also match no text at all, as an empty alternative does; "+
			"for names that begin with v, for example, write ^v, and for every name write .*", setting, pattern, g.noun)
	}
	return g.checkPossible(setting, pattern, searches(pattern))
}

func (g grammar) checkPossible(setting, pattern string, search bool) error {
	for _, part := range append([]string{pattern}, alternatives(pattern)...) {
		parsed, err := syntax.Parse(part, syntax.Perl)
		if part == "" || err != nil || g.reach(parsed, search) != noName {
			continue
		}
		what := fmt.Sprintf("%.80q", pattern)
		if part != pattern {
			what = fmt.Sprintf("the alternative %.80q of %s", part, what)
		}
		return api.BadInput("%s: no %s could match %s, because %s; give each regular expression by itself, or join them with |",
			setting, g.noun, what, g.description)
	}
	return nil
}

var wholeGroup = regexp.MustCompile(`^\^\((?:\?:)?([^()]*)\)\$$`)

// alternatives returns a and b of a pattern such as a|b or ^(a|b)$, which lists whole names. It splits the text, because
// the parser merges alternatives that begin alike.
func alternatives(pattern string) []string {
	parts := strings.Split(wholeGroup.ReplaceAllString(pattern, "$1"), "|")
	for _, part := range parts {
		if _, err := syntax.Parse(part, syntax.Perl); err != nil {
			return nil
		}
	}
	return parts
}

func isAnchor(re *syntax.Regexp) bool {
	return re.Op == syntax.OpBeginText || re.Op == syntax.OpEndText
}

var globEnd = regexp.MustCompile(`[-_/]\*\$?$`)

// checkGlob is for a pattern that protects. As a regular expression, team/* covers nothing below team.
func checkGlob(setting, pattern string) error {
	if !globEnd.MatchString(pattern) {
		return nil
	}
	star := strings.LastIndex(pattern, "*")
	return api.BadInput("%s: %.80q is read as a regular expression, in which * only repeats the character before it, "+
		"so it would not protect the names that go on from there; write %.80q", setting, pattern, pattern[:star]+"."+pattern[star:])
}

// keepsAll returns a warning if one of a rule's keepTags matches every tag without saying so, as v* does.
func keepsAll(rule api.Retention) string {
	for _, pattern := range rule.KeepTags {
		if tagNames.matchesAllByAccident(pattern, true) {
			return fmt.Sprintf("%.80q matches every name, because it is a regular expression that also matches no text at all; "+
				"for names that begin with v, for example, write ^v instead of v*", pattern)
		}
	}
	return ""
}

// matchesAllByAccident is true of a pattern that matches every name, unless it consists of wildcards, as .* does.
func (g grammar) matchesAllByAccident(pattern string, search bool) bool {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	return err == nil && pattern != "" && !wildcards(parsed) && g.reach(parsed, search) == everyName
}

func wildcards(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpCharClass:
		class := syntax.Inst{Op: syntax.InstRune, Rune: re.Rune}
		return !strings.ContainsFunc(alphanumerics, func(r rune) bool { return !class.MatchRune(r) })
	case syntax.OpAlternate:
		return false
	}
	parts := slices.DeleteFunc(slices.Clone(re.Sub), isAnchor)
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part *syntax.Regexp) bool { return !wildcards(part) })
}
