package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// sized is a store on a volume whose free space is whatever its data leaves.
type sized struct {
	store.Store
	space store.Space
}

func (s sized) Space() (store.Space, error) { return s.space, nil }

// volume was exactly full when it was made.
type volume struct {
	*st.Store
	// reserved is room for a journal, as a filesystem keeps it for root.
	capacity, reserved int64
}

func fullVolume(s *st.Store) volume { return volume{Store: s, capacity: s.DataBytes()} }

func (v volume) store() store.Store {
	return sized{newRig(v.Root), store.Space{Capacity: v.capacity, Free: v.capacity - v.DataBytes(), Reserved: v.reserved}}
}

// free collects with a goal in bytes, and returns the names of the tags that went.
func (v volume) free(goal int64, opts Options) (report api.RegistryGCReport, gone []string) {
	v.T.Helper()
	opts.Free = api.CacheSpace(fmt.Sprint(goal, "B"))
	report, tags, err := collectFrom(v.T.Context(), v.store(), withDefaults(opts), nil)
	require.NoError(v.T, err)
	for _, tag := range where(slices.Collect(tags), func(item api.ExpiredTag) bool { return item.Tag != "" }) {
		gone = append(gone, tag.Repository+":"+tag.Tag)
	}
	return report, gone
}

func TestFreeOverridesOnlyKeepLastAndOlderThan(t *testing.T) {
	s := st.New(t)
	one := st.Size(pushDaily(s, "a", "1", "2", "3", "4", "5")["1"]) // 6 to 2 days old
	pushDaily(s, "b", "1", "2")
	s.AgeTree(st.TagDir("b", "1"), 4*day+time.Hour)
	v := fullVolume(s)
	type rules = []api.Retention
	for name, test := range map[string]struct {
		images int64
		opts   Options
		gone   string
	}{
		"across repositories":    {3, Options{}, "a:1 a:2 b:1"},
		"the newest pushes stay": {6, Options{}, ""},
		"limits give way":        {2, Options{Request: Request{Retention: rules{{KeepLast: 9, OlderThan: days(30)}}}}, "a:1 a:2"},
		"limits expire no more":  {1, keepLast(1), "a:1"},
		"what limits keep is last": {1, Options{
			Request: Request{Retention: rules{{KeepLast: 1}, {Repos: []string{"a"}, KeepLast: 9}}},
		}, "b:1"},
		"keepTags":              {1, Options{Request: Request{Retention: rules{{KeepTags: []string{"1"}}}}}, "a:2"},
		"in use":                {1, using(Options{}, "registry.example/a:1"), "a:2"},
		"listed":                {1, Options{Request: Request{KeepRefs: []string{"a:1"}}}, "a:2"},
		"an unknown cluster":    {1, Options{InUse: InUse{Unknown: "it is down"}}, ""},
		"untagged images stay":  {1, Options{Request: Request{KeepUntagged: true}}, ""},
		"a selected repository": {1, Options{Request: Request{Retention: rules{{Repos: []string{"b"}}}}}, "b:1"},
		"a selected tag":        {1, Options{Request: Request{Retention: rules{{Tags: []string{"3"}}}}}, "a:3"},
		"no rule judges the rest": {1, Options{
			Request:     Request{Retention: rules{{Repos: []string{"a"}, Tags: []string{"4"}, KeepLast: 9}}},
			TargetRules: 1,
		}, "a:4"},
		"selected and judged": {1, Options{
			Request:     Request{Retention: rules{{Tags: []string{"2"}, KeepLast: 9}, {Repos: []string{"a"}}}},
			TargetRules: 1,
		}, "a:2"},
	} {
		test.opts.DryRun = true
		report, gone := v.free(test.images*one, test.opts)
		require.Equal(t, test.gone, strings.Join(gone, " "), name)
		require.Equal(t, test.gone == "", report.Free.Verdict == api.FreeOutOfReach, name)
	}
}

func TestFreeCountsOnlyWhatGoes(t *testing.T) {
	s := st.New(t)
	shared, recent := st.Layer(strings.Repeat("s", 10_000)), st.Layer(strings.Repeat("r", 10_000))
	newest := st.Image("newest")
	for i, image := range []st.Content{newest, st.Image("1", recent), st.Image("2", shared), st.Image("3", shared), st.Image("4"), newest} {
		s.Push("app", fmt.Sprint(i), image)
	}
	s.Age(old)
	for i := range 6 {
		s.AgeTree(st.TagDir("app", fmt.Sprint(i)), time.Duration(9-i)*day)
	}
	s.AgeTree(st.BlobDir(recent.Digest), 0)

	report, gone := fullVolume(s).free(10_000, Options{})

	require.Equal(t, []string{"app:1", "app:2", "app:3"}, gone, "app:0 frees nothing, and the shared layer needs both of its tags gone")
	require.GreaterOrEqual(t, report.Removed.Bytes, int64(10_000))
}

func TestFreeStopsOnceEnoughIsFreeOrSetAside(t *testing.T) {
	s := st.New(t)
	one := st.Size(pushDaily(s, "app", "1", "2", "3", "4", "5")["1"])
	v := fullVolume(s)
	v.reserved = 1 << 20
	report, gone := v.free(2*one, withWindow(Options{}))
	require.Len(t, gone, 2)
	require.Zero(t, report.Removed.Bytes)

	report, _ = v.free(2*one, withWindow(keepLast(1)))
	require.Equal(t, api.FreeSetAside, report.Free.Verdict)
	require.Zero(t, report.Removed)
	require.Equal(t, 2*one, report.Undo.HeldBytes)

	_, gone = v.free(3*one, withWindow(Options{}))
	require.Equal(t, []string{"app:3"}, gone)
}

func TestFreeOutOfReachExpiresNothingUnlessConfirmed(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "1", "2", "3")
	v := fullVolume(s)

	report, gone := v.free(v.capacity, keepLast(1))
	require.Empty(t, gone)
	require.Equal(t, st.Size(images["1"], images["2"]), report.Free.ReachableBytes)
	require.Contains(t, report.Warnings[0].Message, "out of reach")

	second := api.ExpiredTag{Repository: "app", Tag: "2", Digest: images["2"].Digest}
	report, gone = v.free(v.capacity, Options{Approved: &[]string{second.Key()}})
	require.Equal(t, []string{"app:2"}, gone)
	require.Equal(t, api.FreeFallsShort, report.Free.Verdict)
}

func TestFreeRanksACopiedStoreByItsBuilds(t *testing.T) {
	s := st.New(t)
	var oldest st.Content
	for i, tag := range []string{"a", "b", "c"} {
		oldest = s.Push("dated", tag, st.Built(tag, time.Now().Add(-time.Duration(20+i)*day)))
		s.Push("undated", tag, st.Image("undated "+tag))
	}
	s.Push("undated", "newest", st.Image("newest"))
	s.Age(old)
	s.AgeTree(st.TagDir("undated", "newest"), day)
	v := fullVolume(s)

	_, gone := v.free(st.Size(oldest), Options{Request: Request{DryRun: true}})
	require.Equal(t, []string{"dated:c"}, gone)
	report, _ := v.free(v.capacity, Options{Request: Request{DryRun: true}})
	require.EqualValues(t, 3, keptFor(report, api.KeptDoubt).Tags)
}

func TestFreeIsRefusedWithoutAFixedSize(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "1", "2")

	_, _, err := collectFrom(t.Context(), sized{Store: newRig(s.Root)}, withDefaults(Options{Request: Request{Free: "1GiB"}}), nil)

	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "no fixed size")
}

func TestFreeMeetsEveryGoalThatItAccepts(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, seed uint64) {
		m := newModel(t, seed, 25)
		v, opts := fullVolume(m.Store), m.opts
		opts.DryRun = true
		most, _ := v.free(v.capacity+1, opts)
		goal := 1 + m.random.Int64N(max(most.Free.ReachableBytes, 1))

		report, gone := v.free(goal, opts)
		if most.Free.ReachableBytes > 0 {
			require.GreaterOrEqual(t, report.Removed.Bytes, goal)
			all, _ := v.free(most.Free.ReachableBytes, opts)
			require.Equal(t, most.Free.ReachableBytes, all.Removed.Bytes)
		}

		_, removed := v.free(goal, m.opts)
		require.Empty(t, slices.DeleteFunc(removed, func(tag string) bool { return slices.Contains(gone, tag) }))
		m.requireWhole()
	})
}
