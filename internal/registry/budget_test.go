package registry

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func budgetOf(bytes int64) api.CacheSpace { return api.CacheSpace(fmt.Sprint(bytes, "B")) }

func ruledBy(rules ...api.Retention) Options { return Options{Request: Request{Retention: rules}} }

// expiredNames runs a dry run on both kinds of store, and returns the tags that would go.
func expiredNames(s *st.Store, opts Options) (api.RegistryGCReport, string) {
	s.T.Helper()
	opts.DryRun = true
	report, listed, err := collectBoth(s, 0, opts)
	require.NoError(s.T, err)
	var names []string
	for _, item := range where(listed, func(item api.ExpiredTag) bool { return item.Tag != "" }) {
		names = append(names, item.Repository+":"+item.Tag)
	}
	return report, strings.Join(names, " ")
}

func TestMaxSizeExpiresTheLeastRecentlyUsedAndOverridesNothing(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "a", "1", "2", "3", "4", "5") // 6 to 2 days old
	pushDaily(s, "b", "1", "2")
	s.AgeTree(st.TagDir("b", "1"), 3*day+12*time.Hour)
	type rule = api.Retention
	room := func(count int64) api.CacheSpace { return budgetOf(count * st.Size(images["1"])) }
	a, five := []string{"a"}, ruledBy(rule{MaxSize: room(5)})
	listing, untagged, unknown, planned := five, five, five, five
	listing.KeepRefs, untagged.KeepUntagged, unknown.InUse.Unknown = []string{"a:1"}, true, "it is down"
	planned.Approved = &[]string{api.ExpiredTag{Repository: "a", Tag: "2", Digest: images["2"].Digest}.Key()}
	for name, test := range map[string]struct {
		opts Options
		gone string
		over bool
	}{
		"an exact fit":            {ruledBy(rule{MaxSize: room(7)}), "", false},
		"one byte too many":       {ruledBy(rule{MaxSize: budgetOf(7*st.Size(images["1"]) - 1)}), "a:1", false},
		"across repositories":     {ruledBy(rule{MaxSize: room(3)}), "a:1 a:2 a:3 b:1", false},
		"some repositories":       {ruledBy(rule{Repos: a, MaxSize: room(4)}), "a:1", false},
		"some tags pay for all":   {ruledBy(rule{Tags: []string{"3|4"}, MaxSize: room(6)}), "a:3", false},
		"the newest pushes stay":  {ruledBy(rule{MaxSize: "1B"}), "a:1 a:2 a:3 a:4 b:1", true},
		"its own keepLast":        {ruledBy(rule{MaxSize: "1B", KeepLast: 3}), "a:1 a:2", true},
		"more than keepLast fits": {ruledBy(rule{MaxSize: room(6), KeepLast: 1}), "a:1", false},
		"another's olderThan":     {ruledBy(rule{MaxSize: "1B"}, rule{OlderThan: days(5)}), "a:1", true},
		"keepTags":                {ruledBy(rule{MaxSize: room(5)}, rule{KeepTags: []string{"1"}}), "a:2 a:3", false},
		"another rule goes on":    {ruledBy(rule{MaxSize: room(7)}, rule{Tags: []string{"4"}, OlderThan: days(1)}), "a:4", false},
		"and makes room first":    {ruledBy(rule{MaxSize: room(5)}, rule{Tags: []string{"4"}, OlderThan: days(1)}), "a:1 a:4", false},
		"a budget in a budget":    {ruledBy(rule{MaxSize: room(5)}, rule{Repos: []string{"b"}, MaxSize: room(1)}), "a:1 b:1", false},
		"abandoned":               {ruledBy(rule{Repos: []string{"b"}, MaxSize: room(7), AbandonedAfter: days(1)}), "b:1 b:2", false},
		"in use":                  {using(five, "registry.example/a:1"), "a:2 a:3", false},
		"in use by digest":        {using(five, "registry.example/a@"+images["1"].Digest), "a:2 a:3", false},
		"listed":                  {listing, "a:2 a:3", false},
		"images stay anyway":      {untagged, "", true},
		"an unknown cluster":      {unknown, "", true},
		"a confirmed plan":        {planned, "a:2", false},
	} {
		report, gone := expiredNames(s, withDefaults(test.opts))

		require.Equal(t, test.gone, gone, name)
		over := slices.ContainsFunc(report.Warnings, func(w api.Warning) bool { return strings.HasSuffix(w.Path, ".maxSize") })
		require.Equal(t, test.over, over, name)
	}
}

func TestMaxSizeOfSomeTagsLeavesThoseOfAnotherBudget(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "pr-1", "v2")

	_, gone := expiredNames(s, withDefaults(ruledBy(api.Retention{Tags: []string{"pr-.*"}, MaxSize: "1B"}, api.Retention{MaxSize: "1GiB"})))

	require.Equal(t, "app:pr-1", gone)
}

func TestMaxSizeCountsAHeldImageAndTakesAnother(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "1", "2", "3", "4")
	placeHold(s, "app:1", day)

	_, gone := expiredNames(s, withDefaults(ruledBy(api.Retention{MaxSize: budgetOf(3 * st.Size(images["1"]))})))

	require.Equal(t, "app:2", gone)
}

func TestMaxSizeCountsEachBlobOnce(t *testing.T) {
	s := st.New(t)
	base := st.Layer(strings.Repeat("b", 100_000))
	first, second, third := st.Image("1", base), st.Index(st.Image("2", base), st.Image("2 for arm")), st.Image("3", base)
	pushes := []struct {
		repo, tag string
		image     st.Content
	}{
		{"team/a", "alias", second}, {"team/a", "1", first}, {"team/b", "2", second}, {"team/a", "3", third}, {"team/b", "3", third},
		{"other", "1", st.Image("other", base)},
	}
	for _, push := range pushes {
		s.Push(push.repo, push.tag, push.image)
	}
	signature := s.Push("team/b", second.FollowerTag(".sig"), st.Image("signature"))
	s.Push("team/a", first.FollowerTag(".sig"), st.Image("first signature"))
	s.Push("team/a", "", st.Image("garbage does not count", st.Layer(strings.Repeat("g", 100_000))))
	s.Age(30 * day)
	for i, push := range pushes {
		s.AgeTree(st.TagDir(push.repo, push.tag), time.Duration(20-2*i)*day)
	}
	fits := st.Size(second, third, signature)
	within := func(bytes int64) Options {
		return withDefaults(ruledBy(api.Retention{Repos: []string{"team/.*"}, MaxSize: budgetOf(bytes)}))
	}

	_, gone := expiredNames(s, within(fits))
	require.Equal(t, "team/a:1 team/a:"+first.FollowerTag(".sig"), gone, "removing team/a:alias would free nothing")

	_, gone = expiredNames(s, within(fits-1))
	require.Contains(t, gone, "team/a:alias")
	require.Contains(t, gone, "team/b:2", "the base counts although a repository outside the budget keeps it too")
}

func TestMaxSizeSetsAsideWhatItExpiresAndThenExpiresNoMore(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "1", "2", "3", "4")
	rule := api.Retention{MaxSize: budgetOf(st.Size(images["3"], images["4"]))}
	opts := withDefaults(ruledBy(rule))
	opts.DefaultWindow, opts.Explain = true, "app:1"
	roomy := volume{Store: s, capacity: 1 << 30}

	report, listing, err := collectFrom(t.Context(), roomy.store(), opts, nil)

	require.NoError(t, err)
	require.Equal(t, []string{"3", "4"}, tagsOf(s, "app"))
	require.Equal(t, st.Size(images["1"], images["2"]), report.Undo.SetAsideBytes)
	require.WithinDuration(t, time.Now().Add(api.DefaultUndoWindow.Std()), report.Undo.Until, time.Hour)
	require.Equal(t, "retention[0]: maxSize "+string(rule.MaxSize), slices.Collect(listing)[0].Rule)
	require.Contains(t, report.Explanation.Because[0], "maxSize")
	report, _, err = collectFrom(t.Context(), roomy.store(), opts, nil)
	require.NoError(t, err)
	require.Zero(t, report.Removed)

	undone, err := undoBoth(s, UndoOptions{Offline: true, Retention: []api.Retention{{MaxSize: "1GiB"}}})
	require.NoError(t, err)
	require.Empty(t, undone.Warnings, "the raised budget expires nothing")
	s.Pulls("app", "1", images["1"])
}

func TestMaxSizeRanksByPullsToo(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "1", "2", "3", "4", "5", "6")
	pulled := time.Now().Add(-3 * time.Hour)
	require.NoError(t, os.Chtimes(s.Path(st.TagDir("app", "1")), pulled, pulled))

	_, gone := expiredNames(s, withDefaults(ruledBy(api.Retention{MaxSize: budgetOf(4 * st.Size(images["1"]))})))

	require.Equal(t, "app:2 app:3", gone)
}

func TestMaxSizeKeepsARepositoryThatOnlyLooksAbandoned(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "1", "2", "3")
	opts := withDefaults(ruledBy(api.Retention{MaxSize: "1GiB", AbandonedAfter: days(1)}))
	opts.Confirmed, opts.Offline = false, false

	_, gone := expiredNames(s, opts)

	require.Empty(t, gone, "pulls are not known, and everything fits")
}

func TestFreeTakesWhatIsOverABudgetFirst(t *testing.T) {
	s := st.New(t)
	one := st.Size(pushDaily(s, "a", "1", "2", "3", "4", "5")["1"])
	pushDaily(s, "b", "1", "2", "3")
	opts := ruledBy(api.Retention{Repos: []string{"a"}, MaxSize: "1GiB"}, api.Retention{Repos: []string{"b"}, MaxSize: budgetOf(one)})
	opts.DryRun = true

	for images, want := range map[int64][]string{1: {"b:1"}, 3: {"a:1", "b:1", "b:2"}} {
		_, gone := fullVolume(s).free(images*one, opts)
		require.Equal(t, want, gone)
	}
}

func TestMaxSizeMustBeASize(t *testing.T) {
	for _, text := range []api.CacheSpace{"20%", "50", "0GiB", "-1GiB", "lots"} {
		_, _, err := Collect(t.Context(), t.TempDir(), ruledBy(api.Retention{MaxSize: text}), nil)

		require.Equal(t, api.CauseBadInput, api.CauseOf(err), text)
		require.ErrorContains(t, err, "maxSize (--max-size)")
	}
}
