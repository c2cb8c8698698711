package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCacheCleanRequestsThatAreBadInput(t *testing.T) {
	for fields, message := range map[string]string{
		`"dryRun": true`:                              "say what to remove",
		`"scan": "s"`:                                 "say what to remove",
		`"entries": ["a"]`:                            "need the ID of the scan",
		`"scan": "s", "entries": [".."]`:              "direct child",
		`"scan": "s", "entries": ["a/b"]`:             "direct child",
		`"scan": "s", "entries": [""]`:                "direct child",
		`"scan": "s", "entries": [".drydock"]`:        "reserved",
		`"scan": "s", "entries": ["a"], "free": "1%"`: "not both",
		`"plan": "p", "unusedFor": "1d"`:              "has chosen its entries already",
		`"free": 20`:                                  "write a string",
		`"free": "20"`:                                "write it like 20%",
		`"free": "101%"`:                              "out of range",
		`"free": "0GB"`:                               "out of range",
		`"unusedFor": "-1d"`:                          "duration",
		`"free": "1%", "nodes": [""]`:                 "not a valid node name",
		`"free": "1%", "hostPath": "/srv"`:            "unknown field",
	} {
		_, err := Decode[CacheCleanRequest]([]byte(`{"target": "builds", ` + fields + `}`))
		require.ErrorContains(t, err, message, fields)
		require.Equal(t, CauseBadInput, CauseOf(err), fields)
	}
}

func TestCacheSpaceIsAShareOrASize(t *testing.T) {
	for space, want := range map[CacheSpace]int64{
		"": 0, "20%": 200, "12.5%": 125, "7B": 7, "500MB": 500e6, "50GiB": 50 << 30, "1.5Gi": 3 << 29,
	} {
		got, err := space.Of(1000)
		require.NoError(t, err)
		require.Equal(t, want, got, space)
	}
}

func TestCacheNodeIDsAreValidAndDistinct(t *testing.T) {
	parent := "x" + strings.Repeat("é", 99)
	require.NoError(t, ValidateID(CacheNodeID(parent, "node-1")))
	require.NotEqual(t, CacheNodeID(parent, "node-1"), CacheNodeID(parent, "node-2"))
}
