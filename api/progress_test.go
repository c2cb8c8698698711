package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProgressReadsAsOneLine(t *testing.T) {
	for want, p := range map[string]Progress{
		"planning":                        {Phase: "planning"},
		"removing 0/5":                    {Phase: "removing", Total: 5},
		"scanning 700 files, 350/s":       {Phase: "scanning", Done: 700, Unit: "files", PerSecond: 350},
		"restore 40%, 30%/min":            {Phase: "restore", Done: 40, Total: 100, Unit: UnitPercent, PerSecond: 0.5},
		"moving shards 1/9, 3.6/h":        {Phase: "moving shards", Done: 1, Total: 9, PerSecond: 0.001},
		"keys 5/~9, 2.0/s, about 2s left": {Phase: "keys", Done: 5, Total: 9, Estimated: true, PerSecond: 2, SecondsLeft: 2},
	} {
		require.Equal(t, want, p.String())
	}
}

func TestProgressKeepsItsDocumentedFields(t *testing.T) {
	text, err := json.Marshal(Progress{Phase: "removing", Bytes: 7})
	require.NoError(t, err)
	require.JSONEq(t, `{"phase": "removing", "done": 0, "total": 0, "bytes": 7}`, string(text))
}
