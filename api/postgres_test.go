package api

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPostgresPointIsATimeAnLSNOrALabel(t *testing.T) {
	at := time.Date(2026, 3, 1, 14, 30, 0, 0, time.UTC)
	for text, want := range map[string]PostgresPoint{
		"": {}, "latest": {}, "1/3000060": {LSN: 1<<32 | 0x3000060},
		"20260301-020000F_20260302-020000I": {Backup: "20260301-020000F_20260302-020000I"},
		"2026-03-01T14:30:00Z":              {Time: at},
		"2026-03-01 14:30 UTC":              {Time: at},
		"2026-03-01T20:00:00+0530":          {Time: at},
		"2026-03-01 09:30:00.25-05":         {Time: at.Add(250 * time.Millisecond)},
	} {
		got, err := ParsePostgresPoint(text)
		require.NoError(t, err, text)
		require.True(t, want.Time.Equal(got.Time), text)
		got.Time = want.Time
		require.Equal(t, want, got, text)
	}
}

func TestPostgresRequestThatCouldBeMisreadIsBadInput(t *testing.T) {
	for want, requests := range map[string][]PostgresRestoreRequest{
		"ambiguous":          {{To: "2026-03-01T14:30:00"}, {To: "2026-03-01"}, {To: "2026-03-01 14:30 IST"}},
		"no such time":       {{To: "2026-02-30T00:00:00Z"}, {To: "0001-01-01T00:00:00Z"}},
		"is not a time":      {{To: "yesterday"}, {To: "0/0"}, {To: "0/1'; DROP"}, {To: strings.Repeat("9", 1000)}},
		"replaces no data":   {{Drill: true, Into: "b"}, {Drill: true, Overwrite: true}},
		"names another targ": {{Into: "a"}},
	} {
		for _, r := range requests {
			r.Target = "a"
			require.ErrorContains(t, r.Validate(), want, r.To)
			require.Equal(t, CauseBadInput, CauseOf(r.Validate()))
		}
	}
}
