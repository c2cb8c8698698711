package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func at(t *testing.T, text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestWindowsOpenAndCloseByTheClockOfTheirZone(t *testing.T) {
	// 2026-03-28 and 2026-10-24 are Saturdays, and Berlin's clocks change in the nights after them.
	night := Windows{{Days: []string{"sat"}, From: "22:00", To: "06:00", TimeZone: "Europe/Berlin"}}
	skipped := Windows{{Days: []string{"Sunday"}, From: "02:00", To: "03:00", TimeZone: "Europe/Berlin"}}
	adjoining := Windows{{From: "08:00", To: "12:00"}, {From: "12:00", To: "24:00"}}
	for name, c := range map[string]struct {
		windows      Windows
		now, changes string
		open         bool
	}{
		"just before":              {night, "2026-01-03T20:59:59Z", "2026-01-03T21:00:00Z", false},
		"at the start":             {night, "2026-01-03T21:00:00Z", "2026-01-04T05:00:00Z", true},
		"after midnight":           {night, "2026-01-04T04:59:00Z", "2026-01-04T05:00:00Z", true},
		"at the end":               {night, "2026-01-04T05:00:00Z", "2026-01-10T21:00:00Z", false},
		"the morning of its day":   {night, "2026-01-03T02:00:00Z", "2026-01-03T21:00:00Z", false},
		"the clocks go forward":    {night, "2026-03-28T21:00:00Z", "2026-03-29T04:00:00Z", true},
		"the clocks go back":       {night, "2026-10-24T20:00:00Z", "2026-10-25T05:00:00Z", true},
		"an hour that is skipped":  {skipped, "2026-03-22T02:00:00Z", "2026-04-05T00:00:00Z", false},
		"one window after another": {adjoining, "2026-01-05T09:00:00Z", "2026-01-06T00:00:00Z", true},
	} {
		open, changes := c.windows.At(at(t, c.now))
		require.Equal(t, c.open, open, name)
		require.Equal(t, c.changes, changes.Format(time.RFC3339), name)
	}
	for _, always := range []Windows{nil, {{From: "00:00", To: "24:00"}}} {
		open, changes := always.At(time.Now())
		require.True(t, open && changes.IsZero())
	}
}

func TestScheduledRunIsSkippedOutsideItsWindowOrFarTooLate(t *testing.T) {
	due, nightly := at(t, "2026-01-05T01:00:00Z"), Rules{Windows: Windows{{From: "00:00", To: "06:00"}}}
	require.Nil(t, nightly.Skip(due, due.Add(time.Hour), true))
	require.ErrorContains(t, nightly.Skip(due, due.Add(24*time.Hour), true), "24h late, and limits.maxDelay allows 1h")
	require.ErrorContains(t, nightly.Skip(due, due.Add(6*time.Hour), true), "the next opens at 2026-01-06T00:00:00Z")
	require.ErrorContains(t, Rules{}.Skip(due, due.Add(9*time.Hour), true), "limits.maxDelay allows 1h")
	require.Nil(t, Rules{Limits: Limits{MaxDelay: api.Duration(12 * time.Hour)}}.Skip(due, due.Add(9*time.Hour), true))

	require.Nil(t, nightly.Skip(due, due.Add(9*time.Hour), false))
	require.Equal(t, api.CodeSkipped,
		Rules{Limits: Limits{MaxDelay: api.Duration(time.Minute)}}.Skip(due, due.Add(61*time.Second), false).Code)
}

func TestCapsAllowExactlyTheirAmount(t *testing.T) {
	caps := Caps{MaxTags: new(int64(0)), MaxManifests: new(int64(2)), MaxBytes: "1KiB"}
	require.NoError(t, caps.Check(Amount{Manifests: 2, Bytes: 1024, Objects: 99}))
	require.ErrorContains(t, caps.Check(Amount{Tags: 1}), "limits.maxTags allows 0")
	require.ErrorContains(t, caps.Check(Amount{Manifests: 3}), "limits.maxManifests allows 2")
	require.Equal(t, api.CauseRefused, api.CauseOf(caps.Check(Amount{Bytes: 1025})))
}
