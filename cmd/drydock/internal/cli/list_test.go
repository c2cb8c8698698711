package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func TestListTellsADrillFromARestore(t *testing.T) {
	var out strings.Builder
	showOperations(&out, []api.Status{
		{ID: "a", Operation: api.WorkflowPostgresRestore, Target: "db", Drill: true},
		{ID: "b", Operation: api.WorkflowPostgresRestore, Target: "db"},
	})
	require.Regexp(t, `\na +PostgresRestore \(drill\) +db .*\nb +PostgresRestore +db `, out.String())
}

func TestListReadsSinceAsAPeriodADateOrATime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"7d": "2026-03-03T11:00:00Z", "30m": "2026-03-10T10:30:00Z", "2026-03-01": "2026-02-28T23:00:00Z",
		"2026-03-01 08:00:00": "2026-03-01T07:00:00Z", "2026-03-01T08:00:00Z": "2026-03-01T08:00:00Z",
	} {
		since, err := parseSince(text, now)
		require.NoError(t, err)
		require.Equal(t, want, since.UTC().Format(time.RFC3339), text)
	}
}

func TestListRejectsBadFiltersBeforeItConnects(t *testing.T) {
	for flags, want := range map[string]string{
		"--since yesterday":          "write it like 12h",
		"--since=":                   "write it like 12h",
		"--since 2999-01-01":         "in the future",
		"--outcome failed,skipped":   `"skipped" is not an outcome`,
		"--outcome=":                 `"" is not an outcome`,
		"--outcome failed --running": "has no outcome yet",
	} {
		status, _, complaint := runMain(append([]string{"list", "--address", "127.0.0.1:1"}, strings.Fields(flags)...)...)
		require.Equal(t, 2, status, flags)
		require.Contains(t, complaint, want)
	}
}
