package api

import (
	"regexp"
	"slices"
)

// Retention is one rule that says which tags to keep. A tag stays if any rule keeps it, and a repository that no rule
// matches keeps all of its tags.
type Retention struct {
	// Repos are regular expressions that select the repositories for this rule. If there are none, the rule covers all
	// repositories. An expression must match the whole name, unless it begins with ^ or ends with $.
	Repos []string `json:"repos,omitzero"`
	// KeepLast keeps this many of each repository's most recently used tags.
	KeepLast int `json:"keepLast,omitempty"`
	// OlderThan keeps tags that were pushed or pulled within this time.
	OlderThan Duration `json:"olderThan,omitempty"`
	// KeepTags are regular expressions for tags that are always kept; a match anywhere in the tag counts. A rule that
	// has only KeepTags protects those tags, and does not make any other tag expire.
	KeepTags []string `json:"keepTags,omitzero"`
}

// Validate returns BadInput for a rule that is malformed or says nothing about what to keep.
func (r Retention) Validate() error {
	if r.KeepLast < 0 || r.OlderThan < 0 {
		return BadInput("retention: keepLast (--keep-last) and olderThan (--older-than) cannot be negative")
	}
	if r.KeepLast == 0 && r.OlderThan == 0 && len(r.KeepTags) == 0 {
		return BadInput("retention: a rule must say what to keep, " +
			"with keepLast (--keep-last), olderThan (--older-than) or keepTags (--keep-tag)")
	}
	for _, pattern := range slices.Concat(r.Repos, r.KeepTags) {
		if pattern == "" {
			return BadInput("retention: a regular expression is empty; write .* to match everything")
		}
		if _, err := regexp.Compile(pattern); err != nil {
			return BadInput("retention: %q is not a regular expression: %v", pattern, err)
		}
	}
	return nil
}
