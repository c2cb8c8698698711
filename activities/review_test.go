package activities

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestApproversSeeWarningsAndNotesHoweverLongTheListIs(t *testing.T) {
	report := json.RawMessage(`{"warnings": [{"path": "db-0", "message": "it has no replica"}], "warningsOmitted": 2}`)
	dryRun, command := &Operation{Operation: &ledger.Operation{ID: "op.review", Report: report}}, strings.Repeat("x", 5000)

	lines := Reviewed{Notes: []string{command}, Details: slices.Repeat([]string{"item"}, 3*MaxDetails)}.lines(dryRun)

	require.Equal(t, []string{"warning: db-0: it has no replica", "warning: 2 more warnings were left out", command, "item"}, lines[:4])
	require.Len(t, lines, 3+MaxDetails+1)

	lines = Reviewed{Notes: slices.Repeat([]string{command}, 100)}.lines(dryRun)
	require.Less(t, len(strings.Join(lines, "")), maxNoteBytes+1000)
	require.Contains(t, lines[len(lines)-1], "86 more warnings and notes")
}
