package misread

import (
	"regexp"

	"github.com/drydock-ops/drydock/api"
)

// literalStar finds a * that repeats one character of a name. After a backslash, a letter is a class instead.
var literalStar = regexp.MustCompile(`((?:^|[^\\])[a-z0-9/_-])\*`)

// DeletedRepos returns BadInput for a pattern of repositories to delete that would select others than were meant. As a
// regular expression, team/* matches team and nothing below it.
func DeletedRepos(pattern string) error {
	const setting = "repos (--repo)"
	if literalStar.MatchString(pattern) {
		return api.BadInput("%s: %.80q is read as a regular expression, in which * only repeats the character before it, "+
			"so it would delete other repositories than it seems to; write '%.80s'",
			setting, pattern, literalStar.ReplaceAllString(pattern, "$1.*"))
	}
	return repositoryNames.checkSelector(setting, pattern)
}
