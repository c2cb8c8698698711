package api

// Retention is one rule for which tags stay. Any rule that keeps a tag wins, and a repository
// that no rule matches keeps every tag.
type Retention struct {
	// Repos are regular expressions for the repositories that the rule covers; none means all.
	Repos []string `json:"repos,omitempty"`
	// KeepLast keeps this many of each repository's most recently used tags.
	KeepLast int `json:"keepLast,omitempty"`
	// OlderThan keeps tags that were pushed or pulled within this time.
	OlderThan Duration `json:"olderThan,omitempty"`
	// KeepTags are regular expressions for tags that always stay.
	KeepTags []string `json:"keepTags,omitempty"`
}
