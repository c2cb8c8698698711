package registry

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestReportPutsTheLargestRepositoryFirst(t *testing.T) {
	s := st.New(t)
	small := s.Push("a", "", st.Image("small"))
	kept := s.Push("b", "v1", st.Image("kept"))
	large := s.Push("c", "", st.Image("large", st.Layer(strings.Repeat("x", 5000))))

	report := collectOld(s, Options{})

	require.Equal(t, []api.RepositoryUsage{
		{Name: "c", Manifests: 1, Bytes: st.Size(large)},
		{Name: "a", Manifests: 1, Bytes: st.Size(small)},
		{Name: "b", KeptBytes: st.Size(kept)},
	}, report.Repositories)
	require.Equal(t, []api.Kept{{Reason: api.KeptTagged, Tags: 1, Manifests: 1, Blobs: 3, Bytes: st.Size(kept)}}, report.Kept)
	require.Empty(t, report.Note)
	require.Contains(t, collect(s, Options{}).Note, "is tagged")
}

func TestReportsStaySmall(t *testing.T) {
	s := st.New(t)
	long := strings.Repeat("x", 200)
	opts := Options{Request: Request{DryRun: true}}
	for i := range 500 {
		repo := fmt.Sprint(long, i)
		s.Write(st.TagDir(repo, "v1")+"/current/link", "")
		s.Write(st.TagDir(repo, strings.Repeat("<", 200)), "escaped in JSON")
		opts.Consulted = append(opts.Consulted, repo)
	}

	collection, _, err := Collect(t.Context(), s.Root, opts, nil)
	require.NoError(t, err)
	check, err := Check(t.Context(), s.Root, false, nil)
	require.Error(t, err)

	require.EqualValues(t, 1000, int64(len(collection.Warnings))+collection.WarningsOmitted)
	require.EqualValues(t, 500, int64(len(collection.Repositories))+collection.RepositoriesOmitted)
	require.EqualValues(t, 500, int64(len(check.BrokenTags))+check.BrokenTagsOmitted)
	for _, report := range []any{collection, check} {
		text, err := json.Marshal(report)
		require.NoError(t, err)
		require.Less(t, len(text), 200_000)
	}
}

func TestProgressEndsAtItsTotal(t *testing.T) {
	s := st.New(t)
	for i := range 30 {
		s.Push("app", "latest", st.Image(fmt.Sprint(i)))
	}
	s.Age(old)
	last := map[string]api.Progress{} // There is no mutex, so the race detector checks that the calls never overlap.

	report, _, err := Collect(t.Context(), s.Root, withDefaults(Options{}), func(p api.Progress) { last[p.Phase] = p })

	require.NoError(t, err)
	require.Equal(t, report.Removed.Bytes, last["removing"].Bytes)
	for _, p := range last {
		require.Equal(t, p.Total, p.Done, p.Phase)
	}
}

func TestExplain(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "expired", "running", "pinned")
	child := st.Image("child")
	index := s.Push("app", "release", st.Index(child))
	sbom := s.Push("app", "", st.Image("sbom").About(index))
	garbage := s.Push("app", "", st.Image("garbage"))
	shadowed := s.Push("damaged", "", st.Image("shadowed"))
	s.Write(st.TagDir("damaged", "v1")+"/current/link", "")
	s.Age(old)
	s.AgeTree(st.TagDir("app", "release"), day)
	opts := using(withDefaults(keepLast(1)), "registry.example/app:running", "registry.example/app@"+images["pinned"].Digest)
	opts.DryRun = true

	for ref, want := range map[string]struct {
		verdict api.Verdict
		reason  api.KeepReason
		text    string
	}{
		"app:release":                  {api.VerdictStays, api.KeptRetention, "among the 1 most recently used"},
		"registry.example/app:running": {api.VerdictStays, api.KeptInUse, "cronjob default/report uses"},
		"app@" + child.Digest:          {api.VerdictStays, api.KeptRetention, "is listed by app@" + index.Digest},
		sbom.Digest:                    {api.VerdictStays, api.KeptRetention, "follows its subject"},
		"damaged@" + shadowed.Digest:   {api.VerdictStays, api.KeptRetention, "damaged:v1, which cannot be read"},
		"app:expired":                  {api.VerdictGoes, "", "No retention rule keeps"},
		"app:pinned":                   {api.VerdictGoes, "", "Only the tag goes"},
		"app@" + garbage.Digest:        {api.VerdictGoes, "", "No tag or manifest that stays"},
		"app:nothing":                  {api.VerdictNotFound, "", "no such tag"},
		"other@" + garbage.Digest:      {api.VerdictNotFound, "", "no such tag"},
	} {
		opts.Explain = ref
		report, _, err := collectBoth(s, 0, opts)
		require.NoError(t, err)
		require.Equal(t, want.verdict, report.Explanation.Verdict, ref)
		require.Equal(t, want.reason, report.Explanation.Reason, ref)
		require.Contains(t, strings.Join(report.Explanation.Because, " "), want.text, ref)
	}
}
