package growth

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

var now = time.Date(2026, time.March, 31, 12, 0, 0, 0, time.UTC)

func daysAgo(days int) time.Time { return now.Add(-time.Duration(days) * day) }

func TestBaselineIsTheOldestRunOfThePeriodUnlessThatIsTooRecent(t *testing.T) {
	for name, test := range map[string]struct {
		ages []int
		want int
	}{
		"no run":                  {nil, -1},
		"daily runs":              {[]int{32, 31, 30, 29, 1}, 2},
		"only recent runs":        {[]int{3, 1}, 0},
		"only older runs":         {[]int{90, 40}, 1},
		"monthly and today":       {[]int{62, 31, 1}, 1},
		"a clock that went back":  {[]int{-1}, -1},
		"and a run of the period": {[]int{5, -1}, 0},
	} {
		var runs []time.Time
		for _, age := range test.ages {
			runs = append(runs, daysAgo(age))
		}
		require.Equal(t, test.want, Baseline(runs, now, 30*day), name)
	}
}

func reportOf(bytes, free int64, rows ...api.RepositorySpace) api.RegistryUsageReport {
	return api.RegistryUsageReport{
		Totals: api.StoreSpace{Bytes: bytes}, Volume: &api.VolumeSpace{CapacityBytes: 1 << 60, FreeBytes: free}, Repositories: rows,
	}
}

func TestGrowthSaysWhenTheVolumeIsFull(t *testing.T) {
	const gib = 1 << 30
	for want, report := range map[string]api.RegistryUsageReport{
		"grew by 20 GiB in the 10 days since the run of 2026-03-21 12:00 UTC, which is 2.0 GiB a day. " +
			"At that rate the volume is full in 15 days, on 2026-04-15.": reportOf(120*gib, 30*gib),
		"a day. The volume is full already.":                            reportOf(120*gib, 0),
		"lasts for more than a hundred years.":                          reportOf(100*gib+1, 1<<50),
		"shrank by 10 GiB in the 10 days since the run of 2026-03-21":   reportOf(90*gib, 30*gib),
		"did not change in the 10 days since the run of 2026-03-21 12:": reportOf(100*gib, 30*gib),
	} {
		Add(&report, &Measurement{At: daysAgo(10), Bytes: 100 * gib}, now, true)

		require.Contains(t, strings.Join(Sentences(report), " "), want)
		require.Equal(t, strings.Contains(want, "is full"), !report.Growth.FullAt.IsZero(), want)
	}
}

func TestGrowthOfABucketHasNoForecast(t *testing.T) {
	report := api.RegistryUsageReport{Totals: api.StoreSpace{Bytes: 300}}

	Add(&report, &Measurement{At: daysAgo(2), Bytes: 100}, now, true)

	require.Equal(t, &api.StoreGrowth{From: daysAgo(2), To: now, Bytes: 200, BytesPerDay: 100}, report.Growth)
	require.Len(t, Sentences(report), 1)
}

func TestGrowthTellsNewAndRemovedRowsFromUnknownOnes(t *testing.T) {
	type row = api.RepositorySpace
	for want, test := range map[string]struct {
		omitted int64
		whole   bool
	}{
		"gone -50 B, grows +20 B, new +5 B, \xff 0 B":    {0, true},
		"gone -50 B, grows +20 B, \xff 0 B, new unknown": {1, true},
		"grows +20 B, new +5 B, \xff 0 B":                {0, false},
	} {
		before := reportOf(0, 0, row{Name: "grows", OwnBytes: 10}, row{Name: "gone", GarbageBytes: 50}, row{Name: "\xff", OwnBytes: 1})
		before.RepositoriesOmitted = test.omitted
		stored, err := json.Marshal(Of(before, daysAgo(1)))
		require.NoError(t, err)
		var earlier Measurement
		require.NoError(t, json.Unmarshal(stored, &earlier))
		report := reportOf(0, 0,
			row{Name: "grows", OwnBytes: 10, SharedBytes: 20}, row{Name: "new", OwnBytes: 5}, row{Name: "\xff", OwnBytes: 1})

		Add(&report, &earlier, now, test.whole)

		var got []string
		for _, r := range ByChange(report.Repositories) {
			got = append(got, r.Name+" "+Change(r))
		}
		require.Equal(t, want, strings.Join(got, ", "))
	}
}

func TestHistoryKeepsTheFirstRunOfEachDayForAYear(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	h, err := HistoryOf("one")
	require.NoError(t, err)
	for _, at := range []time.Time{daysAgo(500), daysAgo(365), daysAgo(7), daysAgo(7).Add(time.Hour), now} {
		require.NoError(t, h.Record(Measurement{At: at}))
	}

	runs, err := h.runs()
	require.NoError(t, err)
	require.Equal(t, []time.Time{daysAgo(365), daysAgo(7), now}, runs)
	other, err := HistoryOf("another")
	require.NoError(t, err)
	earlier, err := other.Earlier(now, 30*day)
	require.NoError(t, err)
	require.Nil(t, earlier)

	require.NoError(t, os.WriteFile(h.path(daysAgo(7)), []byte("{"), 0o600))
	_, err = h.Earlier(now, 8*day)
	require.ErrorContains(t, err, h.path(daysAgo(7))+" is damaged")
}

func TestHistoryOfFormat1IsRead(t *testing.T) {
	state, err := filepath.Abs("testdata")
	require.NoError(t, err)
	t.Setenv("XDG_STATE_HOME", state)
	h, err := HistoryOf("/var/lib/registry")
	require.NoError(t, err)

	earlier, err := h.Earlier(now, 30*day)

	require.NoError(t, err)
	require.Equal(t, &Measurement{
		At: daysAgo(30), Bytes: 300,
		Repositories: Sizes{Bytes: map[string]int64{"team/web": 200}, Partial: true}, Prefixes: Sizes{Bytes: map[string]int64{"team": 300}},
	}, earlier)
}

func TestGrowthListsARemovedRowOnlyOnce(t *testing.T) {
	second, third := reportOf(0, 0), reportOf(0, 0)
	Add(&second, new(Of(reportOf(0, 0, api.RepositorySpace{Name: "gone", OwnBytes: 1}), daysAgo(2))), daysAgo(1), true)

	Add(&third, new(Of(second, daysAgo(1))), now, true)

	require.Len(t, second.Repositories, 1)
	require.Empty(t, third.Repositories)
}
