package misread

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/drydock-ops/drydock/api"
)

func TestAPatternThatNoNameCouldMatchIsBadInput(t *testing.T) {
	for _, pattern := range []string{
		"v0,v1", "v1 v2", "app:v1", "/^v/", "'v1'", "^-rc", `^\.`, "^v1$2", "v1|v2,v3", "^(latest| stable)$", `\s`, "é",
	} {
		for _, rule := range []api.Retention{{KeepTags: []string{"latest", pattern}}, {Tags: []string{pattern}}, {Repos: []string{pattern}}} {
			assert.ErrorContains(t, Patterns("", rule), "could match", rule)
		}
	}
	for _, rule := range []api.Retention{
		{KeepTags: []string{"team/app"}}, {Repos: []string{"team/"}}, {Repos: []string{"/app"}}, {Tags: []string{"-rc"}},
	} {
		assert.ErrorContains(t, Patterns("", rule), "could match", rule)
	}
}

func TestAPatternThatSelectsEverythingByAccidentIsBadInput(t *testing.T) {
	for _, pattern := range []string{"^v*", "^v?", "-rc*|$", "^pr-|", "^", "^[0-9]*", "(-dev)?$", "v*.*", "pr-.*|.*", "^(pr-)?.+$"} {
		assert.ErrorContains(t, Patterns("", api.Retention{Tags: []string{pattern}}), "selects every tag", pattern)
		assert.ErrorContains(t, Patterns("", api.Retention{Repos: []string{pattern}}), "selects every repository", pattern)
	}
}

func TestAShellPatternThatShouldProtectIsBadInput(t *testing.T) {
	assert.ErrorContains(t, Patterns("", api.Retention{Repos: []string{"prod/*"}, KeepTags: []string{".*"}}), `write "prod/.*"`)
	assert.ErrorContains(t, Patterns("", api.Retention{KeepTags: []string{"^release-*$"}}), `write "^release-.*$"`)
}

func TestOrdinaryPatternsAreAccepted(t *testing.T) {
	for _, pattern := range []string{
		".*", "^.*$", ".+", "(.*)", "^.", `[\w./-]+`, "^v", "^v*$", "v*", "pr-.*",
		"pr-*", "(?i)LATEST", `\bdev\b`, "[0-9a-f]{40}", "v[0-9]{1,3}", "a|b",
		`^v\d+\.\d+\.\d+(\+.*)?$`, "^([^r]|r[^c]|r$)", "a.{30}$", "[^/]+", "(",
	} {
		assert.NoError(t, Patterns("", api.Retention{Repos: []string{pattern}, Tags: []string{pattern}}), pattern)
		assert.NoError(t, Patterns("", api.Retention{KeepTags: []string{pattern}}), pattern)
	}
	assert.NoError(t, Patterns("", api.Retention{Repos: []string{"team/.*", "^team/", "/app$"}, KeepTags: []string{"-rc", "release-*"}}))
}

func TestAPatternThatKeepsEverythingByAccidentIsWarnedOf(t *testing.T) {
	for rule, warned := range map[string]bool{
		`{"keepTags": ["stable", "v*"]}`: true,
		`{"keepTags": ["latest|"]}`:      true,
		`{"keepTags": ["^v", "^v*$"]}`:   false,
		`{"keepTags": ["^.*$"]}`:         false,
	} {
		written := []byte(`{"retention": [` + rule + `]}`)
		assert.Equal(t, warned, len(Find("", written)) > 0, rule)
		assert.NoError(t, Settings(written), rule)
	}
}
