// Package tagkind sorts tags into kinds by the form of their names, so that a plan of thousands can be judged from one line.
package tagkind

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Tally counts tags by kind. Its zero value is ready for use.
type Tally struct {
	kinds      map[string]*kind
	signatures int64
}

type kind struct {
	pattern string
	// name is that of the first tag, and varies is set once another name has been seen.
	name   string
	varies bool
	tags   int64
}

// Add counts an ordinary tag.
func (t *Tally) Add(name string) {
	if t.kinds == nil {
		t.kinds = map[string]*kind{}
	}
	pattern := patternOf(name)
	k := t.kinds[pattern]
	if k == nil {
		k = &kind{pattern: pattern, name: name}
		t.kinds[pattern] = k
	}
	k.tags++
	k.varies = k.varies || name != k.name
}

// AddSignature counts a tag that only follows an image.
func (t *Tally) AddSignature() { t.signatures++ }

// precious holds the kinds that people miss most. They come first, and are named however few tags they have.
var precious = []string{"v1.2.3", "1.2.3", "v1.2", "1.2", "vN", "latest", "stable", "main", "master", "prod", "production"}

// frequent is how many kinds are named besides the precious ones.
const frequent = 6

// Summary returns the counts.
func (t *Tally) Summary() api.TagSummary {
	rank := func(k *kind) int {
		if i := slices.Index(precious, k.pattern); i >= 0 {
			return i
		}
		return len(precious)
	}
	sorted := slices.SortedFunc(maps.Values(t.kinds), func(a, b *kind) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.tags, a.tags), cmp.Compare(a.pattern, b.pattern))
	})
	summary, named := api.TagSummary{Signatures: t.signatures}, 0
	for _, k := range sorted {
		if rank(k) == len(precious) {
			named++
		}
		switch {
		case named > frequent:
			summary.Others += k.tags
		case k.varies:
			summary.Kinds = append(summary.Kinds, api.TagKind{Name: k.pattern, Pattern: true, Tags: k.tags})
		default:
			summary.Kinds = append(summary.Kinds, api.TagKind{Name: k.name, Tags: k.tags})
		}
	}
	return summary
}

// patternOf replaces the hashes, numbers and versions in a name. It uses no regular expression, because a plan can have
// millions of tags.
func patternOf(name string) string {
	var pattern strings.Builder
	for name != "" {
		end := strings.IndexAny(name, "-_.")
		if end < 0 {
			end = len(name)
		}
		writeWord(&pattern, name[:end])
		next := min(end+1, len(name))
		pattern.WriteString(name[end:next])
		name = name[next:]
	}
	return strings.Replace(strings.Replace(pattern.String(), "N.N.N", "1.2.3", 1), "N.N", "1.2", 1)
}

func writeWord(pattern *strings.Builder, word string) {
	const digits, shortestHash = "0123456789", 7
	hex := strings.TrimPrefix(word, "g") // "git describe" puts a g before the commit.
	switch {
	case word == "sha256":
		pattern.WriteString(word)
	case len(hex) >= shortestHash && strings.Trim(hex, digits+"abcdef") == "" && strings.Trim(hex, digits) != "":
		pattern.WriteString(word[:len(word)-len(hex)] + "HASH")
	default:
		for i := range len(word) {
			if !isDigit(word[i]) {
				pattern.WriteByte(word[i])
			} else if i == 0 || !isDigit(word[i-1]) {
				pattern.WriteByte('N')
			}
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
