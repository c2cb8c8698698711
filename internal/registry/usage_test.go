package registry

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// usageOf runs Usage, and checks that it changes nothing and that its totals add up to the store.
func usageOf(s *st.Store, opts UsageOptions) api.RegistryUsageReport {
	s.T.Helper()
	before := s.Snapshot("")
	report, err := usageBoth(s, opts)
	require.NoError(s.T, err)
	require.Equal(s.T, before, s.Snapshot(""))
	t := report.Totals
	require.Equal(s.T, s.DataBytes(), t.Bytes)
	require.Equal(s.T, t.Bytes, t.OwnBytes+t.SharedBytes+t.GarbageBytes+t.SetAsideBytes+t.UploadBytes+t.InDoubtBytes)
	return report
}

func withoutTimes(spaces []api.RepositorySpace) []api.RepositorySpace {
	for i := range spaces {
		spaces[i].LastPush, spaces[i].LastPull = time.Time{}, time.Time{}
	}
	return spaces
}

func TestUsageDividesTheStore(t *testing.T) {
	s := st.New(t)
	base, team := st.Layer(strings.Repeat("b", 1000)), st.Layer(strings.Repeat("t", 5000))
	web, jobs := s.Push("team/web", "v1", st.Image("web, the larger", base, team)), s.Push("team/jobs", "v1", st.Image("jobs", base, team))
	tool := s.Push("tool", "v1", st.Image("tool", base))
	aside := s.Push("tool", "", st.Image("set aside", base))
	collectOld(s, withWindow(Options{}))
	garbage := s.Push("team/web", "", st.Image("garbage", base))
	s.Write(st.Repositories+"/tool/_uploads/u1/data", "half a layer")
	s.Write(st.BlobDir(st.Layer("stray").Digest)+"/data", "stray")
	own := func(image st.Content, shared int64) int64 { return st.Size(image) - shared }

	report := usageOf(s, UsageOptions{})

	require.Equal(t, []api.RepositorySpace{
		{Name: "team/web", OwnBytes: own(web, 6000), SharedBytes: 6000, GarbageBytes: own(garbage, 1000), Tags: 1},
		{Name: "team/jobs", OwnBytes: own(jobs, 6000), SharedBytes: 6000, Tags: 1},
		{Name: "tool", OwnBytes: own(tool, 1000), SharedBytes: 1000, UploadBytes: 12, Tags: 1},
	}, withoutTimes(report.Repositories))
	require.Equal(t, []api.RepositorySpace{
		{Name: "team", OwnBytes: st.Size(web, jobs) - 1000, SharedBytes: 1000, GarbageBytes: own(garbage, 1000), Tags: 2},
		report.Repositories[2],
	}, withoutTimes(report.Prefixes))
	require.Equal(t, api.StoreSpace{
		Bytes: s.DataBytes(), OwnBytes: st.Size(web, jobs, tool) - 6000, SharedBytes: 6000, GarbageBytes: own(garbage, 1000) + 5,
		UnlinkedBytes: 5, SetAsideBytes: own(aside, 1000), UploadBytes: 12, Repositories: 3, Tags: 3,
	}, report.Totals)
	require.Positive(t, report.Volume.CapacityBytes)
	require.EqualValues(t, 5, usageOf(s, UsageOptions{KeepUntagged: true}).Totals.GarbageBytes)
	require.Equal(t, report.Totals.GarbageBytes+report.Totals.UploadBytes, collectOld(s, Options{}).Removed.Bytes)
}

func TestUsageOfATagIsWhatItsRemovalFrees(t *testing.T) {
	s := st.New(t)
	base := st.Layer(strings.Repeat("b", 1000))
	index := s.Push("app", "signed", st.Index(st.Image("amd64", base), st.Image("arm64")))
	signature, sbom := s.Push("app", index.FollowerTag(".sig"), st.Image("signature")), s.Push("app", "", st.Image("sbom").About(index))
	twin := s.Push("app", "twin-a", st.Image("twin"))
	s.Push("app", "twin-b", twin)
	s.Push("other", "v1", st.Image("other", base))
	s.Age(day)
	s.AgeTree(st.TagDir("app", "signed"), 2*day)

	report := usageOf(s, UsageOptions{Repos: []string{"app"}})

	require.Len(t, report.Repositories, 1)
	sizes := map[string][2]int64{}
	for _, tag := range report.Tags {
		sizes[tag.Tag] = [2]int64{tag.OwnBytes, tag.SharedBytes}
	}
	require.Equal(t, map[string][2]int64{
		"signed": {st.Size(index, signature, sbom) - 1000, 1000}, "twin-a": {0, st.Size(twin)}, "twin-b": {0, st.Size(twin)},
	}, sizes)
	require.Equal(t, "signed", report.Tags[0].Tag)
	require.Equal(t, report.Tags[0].OwnBytes, collect(s, keepLast(1)).Removed.Bytes)
}

func TestUsageTellsPullsFromPushes(t *testing.T) {
	s := st.New(t)
	s.Push("idle", "v1", st.Image("idle"))
	s.Push("by-tag", "v1", st.Image("by tag"))
	pinned := s.Push("by-digest", "v1", st.Image("by digest"))
	s.Age(old)
	for _, dir := range []string{st.TagDir("by-tag", "v1"), st.RevisionDir("by-digest", pinned.Digest)} {
		require.NoError(t, os.Chtimes(s.Path(dir), time.Time{}, time.Now().Add(-day)))
	}

	for _, repo := range usageOf(s, UsageOptions{}).Repositories {
		require.WithinDuration(t, time.Now().Add(-old), repo.LastPush, time.Hour, repo.Name)
		if repo.Name == "idle" {
			require.Zero(t, repo.LastPull)
		} else {
			require.WithinDuration(t, time.Now().Add(-day), repo.LastPull, time.Hour, repo.Name)
		}
	}
}

func TestUsageDoesNotCallUnknownBlobsGarbage(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "", st.Image("perhaps set aside"))
	s.Write(journal.Dir+"/x.json", "{")

	report := usageOf(s, UsageOptions{})

	require.Equal(t, st.Size(image), report.Totals.InDoubtBytes)
	warned(t, report.Warnings, journal.Dir)
}

func TestUsageRejectsBadPatterns(t *testing.T) {
	s := st.New(t)
	s.Push("team/app", "v1", st.Image("app"))
	for pattern, cause := range map[string]api.Cause{"": api.CauseBadInput, "(": api.CauseBadInput, "app": api.CauseRefused} {
		_, err := Usage(t.Context(), s.Root, UsageOptions{Repos: []string{"team/.*", pattern}}, nil)
		require.Equal(t, cause, api.CauseOf(err), pattern)
	}
}

func TestUsageOfThousandsOfRepositoriesFitsInAResult(t *testing.T) {
	var full api.RegistryUsageReport
	for i := range 5000 {
		space := api.RepositorySpace{Name: fmt.Sprint("team-", i, "/app"), OwnBytes: 1 << 40, LastPush: time.Now(), LastPull: time.Now()}
		full.Repositories, full.Prefixes = append(full.Repositories, space), append(full.Prefixes, space)
	}

	report, items := SplitUsage(full)

	text, err := json.Marshal(report)
	require.NoError(t, err)
	require.Less(t, len(text), 128<<10)
	require.EqualValues(t, 5000, int64(len(report.Repositories))+report.RepositoriesOmitted)
	require.Len(t, slices.Collect(items), 10_000)
}
