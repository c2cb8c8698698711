package misread

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPatternThatMatchesEverythingByAccidentIsWarnedOf(t *testing.T) {
	for rule, warned := range map[string]bool{
		`{"keepTags": ["stable", "v*"]}`: true,
		`{"keepTags": ["latest|"]}`:      true,
		`{"tags": ["^v*"]}`:              true,
		`{"tags": ["v*"]}`:               false,
		`{"keepTags": ["^v", "^v*$"]}`:   false,
		`{"keepTags": ["^.*$"]}`:         false,
		`{"repos": [".*"]}`:              false,
	} {
		assert.Equal(t, warned, len(Find("", []byte(`{"retention": [`+rule+`]}`))) > 0, rule)
	}
}
