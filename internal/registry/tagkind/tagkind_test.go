package tagkind

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamesOfOneFormShareAPattern(t *testing.T) {
	for name, pattern := range map[string]string{
		"v10.0.33":          "v1.2.3",
		"3.19-alpine":       "1.2-alpine",
		"v2.0.0-rc.11":      "v1.2.3-rc.N",
		"pr-4711":           "pr-N",
		"build42":           "buildN",
		"20261225":          "N",
		"main-3fa9c1e":      "main-HASH",
		"v1.4.0-3-gab12cd9": "v1.2.3-N-gHASH",
		"cafe":              "cafe",
		"latest":            "latest",
		"a--b_":             "a--b_",

		"sha256-" + strings.Repeat("0f", 32) + ".sig": "sha256-HASH.sig",
	} {
		require.Equal(t, pattern, patternOf(name), name)
	}
}

func TestSummaryNamesVersionsFirstAndFoldsSignatures(t *testing.T) {
	var tally Tally
	require.Empty(t, tally.Summary().String())
	for i := range 322 {
		tally.Add(fmt.Sprint("pr-", i))
	}
	for i := range 89 {
		tally.Add(fmt.Sprint("v1.0.", i))
	}
	tally.Add("latest")
	tally.Add("latest")
	require.Equal(t, "89 like v1.2.3, 2 latest, 322 like pr-N", tally.Summary().String())

	tally.AddSignature()
	require.Equal(t, "89 like v1.2.3, 2 latest, 322 like pr-N (with 1 signature)", tally.Summary().String())
}

func TestOneReleaseIsNotHiddenAmongManyKinds(t *testing.T) {
	var tally Tally
	for _, branch := range "abcdefghij" {
		tally.Add(fmt.Sprintf("%c-1", branch))
		tally.Add(fmt.Sprintf("%c-2", branch))
	}
	tally.Add("v3.1.4")
	tally.Add("prod")
	require.Equal(t, "1 v3.1.4, 1 prod, 2 like a-N, 2 like b-N, 2 like c-N, 2 like d-N, 2 like e-N, 2 like f-N, and 8 of other kinds",
		tally.Summary().String())
}
