package misread

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// reviewPatterns warns of a regular expression that matches every name without saying so, as v* does: it means
// "any number of v", and every name contains none or more.
func reviewPatterns(setting string, value json.RawMessage) string {
	var patterns []string
	_ = json.Unmarshal(value, &patterns) // The decoder reports a malformed list.
	for _, pattern := range patterns {
		searches := setting == "keepTags" || strings.HasPrefix(pattern, "^") || strings.HasSuffix(pattern, "$")
		if searches && strings.Trim(pattern, "^$()") != ".*" && foundInAnyName(pattern) {
			return fmt.Sprintf("%.80q matches every name, because it is a regular expression that also matches no text at all; "+
				"for names that begin with v, for example, write ^v instead of v*", pattern)
		}
	}
	return ""
}

// foundInAnyName tries the empty name, and one that shares no character with any valid name.
func foundInAnyName(pattern string) bool {
	compiled, err := regexp.Compile(pattern)
	return err == nil && compiled.MatchString("") && compiled.MatchString("\x00")
}
