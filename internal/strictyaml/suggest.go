package strictyaml

import (
	"fmt"
	"strings"
)

// Suggest returns the end of a message about an unknown name: the likely spelling, or else the list of known names.
func Suggest(name string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "").Replace
	best, least := "", 1+max(2, len(name)/3)
	for _, candidate := range known {
		if d := distance(strings.ToLower(plain(name)), strings.ToLower(plain(candidate))); d < least {
			best, least = candidate, d
		}
	}
	if best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return "; the fields here are " + strings.Join(known, ", ")
}

// distance is the number of single-letter edits between two names.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
