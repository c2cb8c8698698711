package postgres

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func requireError(t testing.TB, err error, cause api.Cause, texts ...string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, cause, api.CauseOf(err), err.Error())
	for _, text := range texts {
		require.ErrorContains(t, err, text)
	}
}

func hour(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }

// twoBackups returns a catalog with backups that end in segments 2 and 6, at 02:00 and 06:00, and with timeline 1
// archived up to segment 9.
func twoBackups() catalog {
	c := catalog{archive: archive{size: usualSize, segments: map[segment]string{}, histories: map[uint32]history{}}}
	for _, n := range []int{2, 6} {
		start := usualSize.start(uint64(n))
		c.backups = append(c.backups, backup{
			label: fmt.Sprint("B", n), timeline: 1, start: start + 40, stop: start + 400, started: hour(n - 1), finished: hour(n),
		})
	}
	for n := uint64(2); n <= 9; n++ {
		c.segments[segment{1, n}] = "sum"
	}
	return c
}

// forked returns that catalog with a timeline 2 that branches off in the given segment and continues to segment 12.
func forked(at uint64) catalog {
	c := twoBackups()
	line, _ := parseHistory(2, fmt.Sprintf("1\t%s\tno recovery target specified\n", usualSize.start(at)+100))
	c.histories[2] = history{line, hour(10)}
	for n := at; n <= 12; n++ {
		c.segments[segment{2, n}] = "sum"
	}
	return c
}

func without(number uint64) catalog {
	c := twoBackups()
	delete(c.segments, segment{1, number})
	return c
}

func TestPostgresPlanChoosesTheBackupAndTheTimeline(t *testing.T) {
	for name, c := range map[string]struct {
		catalog  catalog
		point    api.PostgresPoint
		evidence evidence
		want     string
		cause    api.Cause
	}{
		"latest":                 {catalog: twoBackups(), want: "B6 on 1"},
		"a time between backups": {catalog: twoBackups(), point: api.PostgresPoint{Time: hour(4)}, want: "B2 on 1"},
		"a time during a backup": {catalog: twoBackups(), point: api.PostgresPoint{Time: hour(6).Add(-time.Second)}, want: "B2 on 1"},
		"a time before the first": {
			catalog: twoBackups(), point: api.PostgresPoint{Time: hour(1)}, cause: api.CauseBadInput, want: "2026-03-01T02:00:00Z",
		},
		"an LSN":                  {catalog: twoBackups(), point: api.PostgresPoint{LSN: usualSize.start(5)}, want: "B2 on 1"},
		"an LSN before the first": {catalog: twoBackups(), point: api.PostgresPoint{LSN: 5}, cause: api.CauseBadInput, want: "0/2000190"},
		"an LSN past the archive": {
			catalog: twoBackups(), point: api.PostgresPoint{LSN: usualSize.start(10)}, cause: api.CauseFailed, want: "ends before 0/A000000",
		},
		"an unknown label": {
			catalog: twoBackups(), point: api.PostgresPoint{Backup: "B3"}, cause: api.CauseBadInput, want: "the newest B6",
		},
		"a gap on the way":           {catalog: without(8), cause: api.CauseFailed, want: "000000010000000000000008 is missing"},
		"a gap before the backup":    {catalog: without(4), want: "B6 on 1"},
		"a gap after the LSN":        {catalog: without(8), point: api.PostgresPoint{LSN: usualSize.start(7)}, want: "B6 on 1"},
		"a gap after the label":      {catalog: without(3), point: api.PostgresPoint{Backup: "B2"}, want: "B2 on 1"},
		"a failover":                 {catalog: forked(9), want: "B6 on 2"},
		"a failover a standby saw":   {catalog: forked(9), evidence: evidence{seen: 1}, want: "B6 on 2"},
		"a clone beside the primary": {catalog: forked(9), evidence: evidence{seen: 1, certain: true}, want: "B6 on 1"},
		"a fork of nobody's":         {catalog: forked(7), cause: api.CauseRefused, want: "--timeline"},
		"an earlier restore":         {catalog: forked(4), evidence: evidence{seen: 2}, want: "B2 on 2"},
		"a requested timeline":       {catalog: forked(4), evidence: evidence{requested: 1, seen: 2, certain: true}, want: "B6 on 1"},
		"an unknown timeline":        {catalog: forked(4), evidence: evidence{requested: 3}, cause: api.CauseBadInput, want: "no timeline 3"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := c.catalog.plan(c.point, c.evidence)
			if c.cause != "" {
				requireError(t, err, c.cause, c.want)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, fmt.Sprint(p.backup.label, " on ", p.line.tip()))
		})
	}
}

func TestPostgresSegmentSizeIsInferredFromTheBackupsAndTheArchive(t *testing.T) {
	for _, size := range segmentSizes {
		for _, first := range []uint64{2, size.perLog()} {
			var b backupInfo
			b.Archive.Start, b.LSN.Start = size.name(segment{1, first}), size.start(first)+40
			var names []string
			for number := first; number <= first+size.perLog(); number++ {
				names = append(names, size.name(segment{1, number}))
			}
			require.Equal(t, size, sizeOfSegments([]backupInfo{b}, names))
		}
		require.GreaterOrEqual(t, size.maxWALBytes(), 2*uint64(size))
	}
}

func TestPostgresRecoveryIsJudgedByWhereItEnded(t *testing.T) {
	latest, err := forked(9).plan(api.PostgresPoint{}, evidence{})
	require.NoError(t, err)
	require.NoError(t, latest.judge(usualSize, stretch{2, usualSize.start(13)}, false))
	require.ErrorContains(t, latest.judge(usualSize, stretch{2, usualSize.start(12)}, false), "ended early")
	require.ErrorContains(t, latest.judge(usualSize, stretch{1, usualSize.start(10)}, false), "past where timeline 2 left it")

	timed, err := twoBackups().plan(api.PostgresPoint{Time: hour(7)}, evidence{})
	require.NoError(t, err)
	require.NoError(t, timed.judge(usualSize, stretch{1, usualSize.start(7)}, true))
	require.ErrorContains(t, timed.judge(usualSize, stretch{1, usualSize.start(7)}, false), "without reaching its point")
}
