package registry

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// hadGate writes the record of a gate that ran during a past period. from and until say how long ago that began and
// ended.
func hadGate(s *st.Store, from, until time.Duration) {
	s.T.Helper()
	now := time.Now()
	record, err := json.Marshal(pulls.Period{Since: now.Add(-from), Until: now.Add(-until)})
	require.NoError(s.T, err)
	s.Write(pulls.File, string(record))
	s.AgeTree(pulls.File, until)
}

func TestPlanSaysFirstSinceWhenPullsAreKnown(t *testing.T) {
	startGate := func(s *st.Store) { st.Gate(s.T, s.Root, "http://127.0.0.1:1") }
	today := "pulls are known only since " + time.Now().UTC().Format("2006-")
	for name, test := range map[string]struct {
		prepare func(s *st.Store)
		want    string
	}{
		"no gate":                 {func(*st.Store) {}, "no record of since when pulls are known"},
		"a gate with no record":   {func(s *st.Store) { require.NoError(s.T, liveGate(s).Prepare()) }, "one of an earlier version"},
		"a damaged record":        {func(s *st.Store) { s.Write(pulls.File, "{") }, "no record"},
		"a new gate":              {startGate, today},
		"a gate that was removed": {func(s *st.Store) { hadGate(s, 100*day, 20*day) }, "no gate has renewed that record since"},
		"a gate that came back": {func(s *st.Store) {
			hadGate(s, 1000*day, 20*day)
			startGate(s)
		}, today},
		"a copy without times": {func(s *st.Store) {
			hadGate(s, 1000*day, 10*time.Minute)
			require.NoError(s.T, os.Chtimes(s.Path(pulls.File), time.Now(), time.Now()))
		}, today},
		"an old gate that restarted": {func(s *st.Store) {
			hadGate(s, 100*day, time.Hour)
			startGate(s)
		}, ""},
	} {
		for _, rule := range []api.Retention{{OlderThan: api.Duration(60 * time.Hour)}, {KeepLast: 1}} {
			t.Run(name, func(t *testing.T) {
				s := st.New(t)
				pushDaily(s, "app", "v1", "v2")
				s.Write("docker/a-foreign-file", "whose warning would sort first")
				test.prepare(s)

				report := collect(s, Options{Request: Request{Retention: []api.Retention{rule}}})

				require.EqualValues(t, 1, report.Removed.Tags)
				if test.want == "" {
					require.Zero(t, report.LeadingWarnings)
					require.WithinDuration(t, time.Now().Add(-100*day), report.PullsKnownSince, time.Hour)
					return
				}
				require.Equal(t, 1, report.LeadingWarnings)
				require.Contains(t, report.Warnings[0].Message, test.want)
			})
		}
	}
}

func TestUnknownPullsAreNotMentionedWhereTheyChangeNothing(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3") // 4, 3 and 2 days ago
	require.Empty(t, collect(s, Options{}).Warnings)
	require.Empty(t, collect(s, keepLast(3)).Warnings)

	hadGate(s, 3*day+time.Hour, 0)
	report := collect(s, keepLast(2))

	require.EqualValues(t, 1, report.Removed.Tags)
	require.Empty(t, report.Warnings, "a pull of v1 before the gate came would not outrank v2")
}
