package registry

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRetentionRules(t *testing.T) {
	type rules = []api.Retention
	all := []string{"a", "b-stable", "c", "d", "e"} // 6, 5, 4, 3 and 2 days old
	hours := func(n int) api.Duration { return api.Duration(time.Duration(n) * time.Hour) }
	for name, test := range map[string]struct {
		rules rules
		want  []string
	}{
		"no rule":                  {nil, all},
		"keep last":                {rules{{KeepLast: 2}}, all[3:]},
		"more places than tags":    {rules{{KeepLast: 9}}, all},
		"older than":               {rules{{OlderThan: hours(4*24 + 12)}}, all[2:]},
		"all are older":            {rules{{OlderThan: hours(2)}}, all[4:]},
		"either limit keeps":       {rules{{KeepLast: 4, OlderThan: hours(60)}}, all[1:]},
		"the kinder rule wins":     {rules{{KeepLast: 1}, {KeepLast: 3}}, all[2:]},
		"a pattern keeps":          {rules{{KeepLast: 1, KeepTags: []string{"stable"}}}, []string{"b-stable", "e"}},
		"another rule's pattern":   {rules{{KeepLast: 1}, {KeepTags: []string{"^a$"}}}, []string{"a", "e"}},
		"a pattern alone":          {rules{{KeepTags: []string{"stable"}}}, all},
		"another repository":       {rules{{KeepLast: 1, Repos: []string{"other"}}}, all},
		"part of the name":         {rules{{KeepLast: 1, Repos: []string{"app"}}}, all},
		"the whole name":           {rules{{KeepLast: 1, Repos: []string{"team|team/.*"}}}, all[4:]},
		"an anchored prefix":       {rules{{KeepLast: 1, Repos: []string{"^team/"}}}, all[4:]},
		"a rule for another keeps": {rules{{KeepLast: 1}, {KeepLast: 5, Repos: []string{"other"}}}, all[4:]},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			images := pushDaily(s, "team/app", all...)

			report := collect(s, Options{Request: Request{Retention: test.rules}})

			require.Equal(t, test.want, tagsOf(s, "team/app"))
			require.EqualValues(t, len(all)-len(test.want), report.Removed.Manifests)
			for _, tag := range test.want {
				s.Pulls("team/app", tag, images[tag])
			}
		})
	}
}

func TestRegistryExpiredTagLeavesItsTwin(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		image := s.Push("app", "older", st.Image("twice tagged"))
		s.Push("app", "newer", image)
		s.Age(old)
		s.AgeTree(st.TagDir("app", "newer"), day)
		hadGate(s, 100*day, 0)

		require.Equal(t, api.Removed{Tags: 1}, collect(s, withRules(api.Retention{OlderThan: days(3)})).Removed)

		s.Lacks("app", "older")
		s.Pulls("app", "newer", image)
	})
}

func TestRegistryRanksByPullButKeepsTheNewestPush(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		images := pushDaily(s, "app", "pulled", "forgotten", "nightly")
		s.Pulls("app", "pulled", images["pulled"])
		dir := s.Path(st.TagDir("app", "pulled"))
		if _, gated := s.Backend.(st.Client); gated {
			info, err := os.Stat(dir)
			require.NoError(t, err)
			require.WithinDuration(t, time.Now(), info.ModTime(), time.Hour, "the gate records a pull")
		}
		morning := time.Now().Add(-5 * time.Hour) // This is past the minimum age, so only its rank can keep the tag.
		require.NoError(t, os.Chtimes(dir, morning, morning))

		collect(s, keepLast(1))

		require.Equal(t, []string{"nightly", "pulled"}, tagsOf(s, "app"))
	})
}

func TestRetentionSparesRecentTags(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("one"))
	s.AgeTree(st.TagDir("app", "v1"), 10*time.Minute)
	s.Push("app", "v2", st.Image("two"))

	require.EqualValues(t, 1, keptFor(collect(s, keepLast(1)), api.KeptRecent).Tags)
	require.Len(t, tagsOf(s, "app"), 2)
}

func TestOnlyApprovedTagsGo(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "approved", "moved", "unlisted", "newest")
	opts := withDefaults(keepLast(1))
	opts.DryRun = true
	_, listing, err := Collect(t.Context(), s.Root, opts, nil)
	require.NoError(t, err)
	plan := slices.Collect(listing)
	require.Len(t, plan, 3)
	moved := s.Push("app", "moved", st.Image("pushed after the plan"))
	s.AgeTree(st.TagDir("app", "moved"), old)

	opts = keepLast(1)
	opts.Approved = &[]string{}
	require.Zero(t, collect(s, opts).Removed.Tags, "an empty plan approves nothing")
	opts.Approved = &[]string{plan[0].Key(), plan[1].Key()}
	report := collect(s, opts)

	require.Equal(t, []string{"moved", "newest", "unlisted"}, tagsOf(s, "app"))
	require.EqualValues(t, 2, keptFor(report, api.KeptUnapproved).Tags)
	s.Pulls("app", "moved", moved)
}

// BenchmarkRegistryManyTags measures how the time grows.
func TestTwentyThousandTags(t *testing.T) {
	const count = 20_000
	s := st.New(t)
	older, newer := s.Push("app", "", st.Image("older")), s.Push("app", "", st.Image("newer"))
	for i := range count {
		image := map[bool]st.Content{true: older, false: newer}[i < 100]
		s.Write(st.TagDir("app", fmt.Sprint("v", i))+"/current/link", image.Digest)
		if i == 99 {
			s.Age(old)
		}
	}
	opts := keepLast(1)
	opts.Offline = true
	r := newRig(s.Root)
	r.ahead = time.Hour

	report, expired, err := collectFrom(t.Context(), r, opts, nil)

	require.NoError(t, err)
	require.EqualValues(t, 100, report.Removed.Tags)
	require.Len(t, slices.Collect(expired), 100)
	require.Len(t, tagsOf(s, "app"), count-100)
}
