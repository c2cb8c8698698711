package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func days(n int) api.Duration { return api.Duration(time.Duration(n)*day + time.Hour) }

func planOf(s *st.Store, opts Options) (api.RegistryGCReport, []api.ExpiredTag) {
	s.T.Helper()
	opts.DryRun = true
	report, tags, err := collectBoth(s, 0, withDefaults(opts))
	require.NoError(s.T, err)
	return report, tags
}

func TestARuleJudgesOnlyItsTags(t *testing.T) {
	all := []string{"v1", "latest", "main-1", "pr-1", "main-2", "main-3", "v2", "pr-2", "pr-3"} // 10 to 2 days old
	prs, mains := api.Retention{Tags: []string{"pr-.*"}, OlderThan: days(3)}, api.Retention{Tags: []string{"^main-"}, KeepLast: 2}
	for name, test := range map[string]struct {
		rules []api.Retention
		gone  []string
	}{
		"the manual's example":         {[]api.Retention{prs, mains, {KeepTags: []string{"^v[0-9]"}}}, []string{"main-1", "pr-1"}},
		"part of the name":             {[]api.Retention{{Tags: []string{"main"}, KeepLast: 1}}, nil},
		"a rule for all keeps too":     {[]api.Retention{prs, {KeepLast: 6}}, []string{"latest", "main-1", "v1"}},
		"protected tags take no place": {[]api.Retention{{KeepLast: 2}, {KeepTags: []string{"pr|v"}}}, []string{"latest", "main-1"}},
		"abandoning other tags": {
			[]api.Retention{{Tags: prs.Tags, OlderThan: days(1)}, {Tags: []string{"v1"}, AbandonedAfter: days(1)}},
			[]string{"pr-1", "pr-2", "v1"},
		},
		"the newest push stays": {[]api.Retention{{Tags: prs.Tags, OlderThan: days(1)}}, []string{"pr-1", "pr-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			pushDaily(s, "app", all...)

			collect(s, Options{Request: Request{Retention: test.rules}})

			require.ElementsMatch(t, all, append(tagsOf(s, "app"), test.gone...))
		})
	}
}

func TestAPlanGivesEachTagsAgeBytesAndRule(t *testing.T) {
	s := st.New(t)
	base, shared := st.Layer("stays with the newest"), st.Layer("shared by the two that go")
	older, newer := s.Push("app", "pr-1", st.Image("1", base, shared)), s.Push("app", "pr-2", st.Image("2", base, shared))
	signature := s.Push("app", older.FollowerTag(".sig"), st.Image("signature"))
	s.Push("app", "main", st.Image("3", base))
	s.Age(old)
	s.AgeTree(st.TagDir("app", "pr-2"), 9*day)
	s.AgeTree(st.TagDir("app", "main"), day)

	report, tags := planOf(s, Options{
		Request:     Request{Retention: []api.Retention{{Tags: []string{"pr-.*"}, OlderThan: api.Duration(7 * day)}}},
		TargetRules: 1,
	})

	require.Len(t, tags, 3)
	require.Equal(t, "target.retention[0]: tags pr-.*, olderThan 7d", tags[0].Rule)
	require.WithinDuration(t, time.Now().Add(-9*day), tags[1].LastUsed, time.Hour)
	require.Equal(t, []int64{st.Size(older) - st.Size(base, shared), st.Size(newer) - st.Size(base), st.Size(signature)},
		[]int64{tags[0].Bytes, tags[1].Bytes, tags[2].Bytes})
	require.Equal(t, report.Removed.Bytes, tags[0].Bytes+tags[1].Bytes+tags[2].Bytes)
}

func TestOnlyLeavesTheTargetsRulesOutButForKeepTags(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "ci", "stable", "1", "2", "3")
	pushDaily(s, "prod", "1", "2", "3")
	opts := Options{
		Request: Request{
			Retention: []api.Retention{{KeepLast: 2, KeepTags: []string{"stable"}}, {Repos: []string{"ci"}, KeepLast: 1}},
		},
		TargetRules: 1,
	}
	report, _ := planOf(s, opts)
	require.Regexp(t, "expire 1 tag that .* in prod; .* add --only", report.Warnings[0].Message)

	opts.Only = true
	require.NotContains(t, collect(s, opts).Warnings[0].Message, "--only")

	require.Equal(t, []string{"3", "stable"}, tagsOf(s, "ci"))
	require.Len(t, tagsOf(s, "prod"), 3)
}

func TestAnAbandonedRepositoryGoesWhole(t *testing.T) {
	s := st.New(t)
	images := map[string]st.Content{}
	for _, repo := range []string{"abandoned", "by-digest", "counted", "released"} {
		images[repo] = pushDaily(s, repo, "1", "2")["2"]
	}
	pushDaily(s, "released", "v1")
	s.AgeTree(st.RevisionDir("by-digest", images["by-digest"].Digest), 5*time.Hour)
	rules := []api.Retention{{KeepLast: 5, AbandonedAfter: days(1), KeepTags: []string{"^v"}}, {Repos: []string{"counted"}, KeepLast: 1}}

	report := collect(s, Options{Request: Request{Retention: rules}})

	catalog, err := s.Catalog()
	require.NoError(t, err)
	require.Equal(t, []string{"by-digest", "counted", "released"}, catalog)
	require.Equal(t, [][]string{{"1", "2"}, {"2"}, {"v1"}}, [][]string{tagsOf(s, "by-digest"), tagsOf(s, "counted"), tagsOf(s, "released")})
	require.Contains(t, report.Warnings[0].Message, "abandonedAfter (--abandoned-after) 25h may expire")
	require.Contains(t, report.Warnings[1].Message, "applies to counted, but another rule")

	require.Zero(t, collect(s, Options{Request: Request{Retention: []api.Retention{{AbandonedAfter: days(30)}}}}).Removed)
}

func TestAPatternThatMatchesNothingIsWarnedOf(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "team/app", "pr-1", "v1")

	report, _ := planOf(s, Options{
		Request: Request{
			Retention: []api.Retention{
				{Repos: []string{"team/.*", "app"}, Tags: []string{"pr-*", "v1"}, KeepTags: []string{"^v", "stable"}, KeepLast: 1},
			},
		},
	})

	require.Equal(t, []api.Warning{
		{Path: "retention[0].repos", Message: `"app" matches no repository; ` +
			`it must match the whole name, unless it begins with ^ or ends with $`},
		{Path: "retention[0].tags", Message: `"pr-*" matches no tag in the rule's repositories; ` +
			`it is a regular expression, so you may mean "pr-.*"`},
		{Path: "retention[0].keepTags", Message: `"stable" matches no tag in the rule's repositories, so it protects nothing`},
	}, report.Warnings[:report.LeadingWarnings])
}
