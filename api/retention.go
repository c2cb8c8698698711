package api

import (
	"regexp"
	"slices"
	"strings"
)

// Retention is one rule that says which tags to keep. A tag stays if any rule keeps it, and so does a tag that no
// rule judges.
type Retention struct {
	// Repos are regular expressions that select the repositories for this rule. If there are none, the rule covers all
	// repositories. An expression must match the whole name, unless it begins with ^ or ends with $.
	Repos []string `json:"repos,omitzero"`
	// Tags are regular expressions, matched as Repos are. If there are any, the rule judges only the tags that match.
	Tags []string `json:"tags,omitzero"`
	// KeepLast keeps, in each repository, this many of the most recently used images and this many of the most recently
	// pushed, with all their tags that the rule judges. Tags that any rule's KeepTags protects are not counted.
	KeepLast int `json:"keepLast,omitempty"`
	// OlderThan keeps tags that were pushed within this time, or whose image was pulled within it by any name.
	OlderThan Duration `json:"olderThan,omitempty"`
	// KeepTags are regular expressions for tags that are always kept; a match anywhere in the tag counts. A rule that
	// has only KeepTags protects those tags, and does not make any other tag expire.
	KeepTags []string `json:"keepTags,omitzero"`
	// AbandonedAfter lets a repository go whole once nothing in it was pushed or pulled for this long: this rule's
	// KeepLast no longer applies there, and the newest push is not kept. Every other reason to keep a tag still holds.
	AbandonedAfter Duration `json:"abandonedAfter,omitempty"`
	// MaxSize is one budget for all of the rule's repositories, such as 50GiB. The least recently used tags that the rule
	// judges expire until the images of all tags there fit, with each blob counted once. A tag stays if this rule or
	// another keeps it in any other way, and a tag that another rule expires goes even if it would fit.
	MaxSize CacheSpace `json:"maxSize,omitempty"`
}

// Validate returns BadInput for a rule that is malformed or says nothing about what to keep. If the rule's request has a
// goal of free space, the rule may consist of Repos or Tags alone, which then select the tags that may expire to make room.
func (r Retention) Validate(free CacheSpace) error {
	if r.KeepLast < 0 || r.OlderThan < 0 || r.AbandonedAfter < 0 {
		return BadInput("retention: keepLast (--keep-last), olderThan (--older-than) and abandonedAfter (--abandoned-after) " +
			"cannot be negative")
	}
	if strings.HasSuffix(string(r.MaxSize), "%") {
		return BadInput("retention: maxSize (--max-size) cannot be a share such as %.80q; give a size such as 50GiB, "+
			"or use free (--free) for a share of the volume", string(r.MaxSize))
	}
	if _, err := r.MaxSize.Of(0); err != nil {
		return BadInput("retention: maxSize (--max-size): %.80q is not a size above zero; write it like 50GiB or 500MB", string(r.MaxSize))
	}
	selects := free != "" && len(r.Repos)+len(r.Tags) > 0
	if r.KeepLast == 0 && r.OlderThan == 0 && r.AbandonedAfter == 0 && r.MaxSize == "" && len(r.KeepTags) == 0 && !selects {
		return BadInput("retention: a rule must say what to keep, with keepLast (--keep-last), olderThan (--older-than), " +
			"keepTags (--keep-tag), abandonedAfter (--abandoned-after) or maxSize (--max-size)")
	}
	for _, pattern := range slices.Concat(r.Repos, r.Tags, r.KeepTags) {
		if pattern == "" {
			return BadInput("retention: a regular expression is empty; write .* to match everything")
		}
		if _, err := regexp.Compile(pattern); err != nil {
			return BadInput("retention: %q is not a regular expression: %v", pattern, err)
		}
	}
	return nil
}
