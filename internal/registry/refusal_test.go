package registry

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// liveGate announces a running gate, and returns the table through which a test can claim as a gate would.
func liveGate(s *st.Store) *claim.Table {
	s.T.Helper()
	table, err := claim.Open(s.Root)
	require.NoError(s.T, err)
	require.NoError(s.T, table.AnnounceGate())
	s.T.Cleanup(func() { _ = table.Close() })
	return table
}

func TestRegistryRefusesAStoreThatLooksLikeAllGarbage(t *testing.T) {
	for name, test := range map[string]struct {
		remove, write, root, want string
	}{
		"no such root":            {root: "nowhere", want: "no such file"},
		"a root too far down":     {root: "docker/registry/v2", want: "the root is "},
		"another directory":       {write: "photos/cat.png", root: "photos", want: "not a registry's root"},
		"a file for a root":       {write: "file", root: "file", want: "not a directory"},
		"no repositories":         {remove: st.Repositories, want: "repositories is missing"},
		"an empty mount point":    {remove: st.Repositories, write: st.Repositories + "/lost+found/x", want: "repositories is empty"},
		"unreadable repositories": {remove: st.Repositories, write: st.Repositories, want: "cannot read"},
		"no blobs":                {remove: st.Blobs, want: "blobs is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "", st.Image("untagged"))
			if test.remove != "" {
				s.Remove(test.remove)
			}
			if test.write != "" {
				s.Write(test.write, "{}")
			}
			s.Age(old)
			before := s.Snapshot("docker")
			for _, dryRun := range []bool{true, false} {
				report, _, err := Collect(t.Context(), s.Path(test.root), withDefaults(Options{Request: Request{DryRun: dryRun}}), nil)

				require.Equal(t, api.CauseRefused, api.CauseOf(err))
				require.ErrorContains(t, err, test.want)
				require.NotNil(t, report.Warnings)
				require.Equal(t, before, s.Snapshot("docker"))
			}
		})
	}
}

func TestUnreadableRepositoryKeepsEveryBlob(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("image"))
	manifests := st.Repositories + "/app/_manifests"
	hidden := st.New(t).Path("hidden")
	require.NoError(t, os.Rename(s.Path(manifests), hidden))
	s.Write(manifests, "not a directory")

	warned(t, collectOld(s, Options{}).Warnings, manifests)

	s.Remove(manifests)
	require.NoError(t, os.Rename(hidden, s.Path(manifests)))
	s.Pulls("app", "v1", image)
}

func TestLastRepositoryLeavesAStoreThatIsNotRefused(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	s.AgeTree(st.BlobDir(image.Digest), 0)
	require.EqualValues(t, 1, collect(s, Options{}).Removed.Repositories)

	collectOld(s, Options{})
	s.Freed(image)

	s.Remove(st.Repositories + "/app")
	require.Zero(t, collect(s, Options{}).Removed, "empty shards are no blobs")
	_, err := Check(t.Context(), s.Root, false, nil)
	require.NoError(t, err)
}

func TestRemovingTakesAGateOrAWord(t *testing.T) {
	s := st.New(t)
	garbage := s.Push("app", "", st.Image("garbage"))
	s.Age(old)
	before := s.Snapshot("")

	_, _, err := Collect(t.Context(), s.Root, Options{}, nil)
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.ErrorContains(t, err, "--offline")
	_, err = Undo(t.Context(), s.Root, UndoOptions{}, nil)
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	require.Equal(t, before, s.Snapshot(""))

	untagged := Request{KeepUntagged: true}
	for _, opts := range []Options{
		{Request: Request{DryRun: true}}, {Remote: true, Request: untagged}, {Offline: true, Request: untagged},
	} {
		_, _, err = Collect(t.Context(), s.Root, opts, nil)
		require.NoError(t, err)
	}
	liveGate(s)
	_, _, err = Collect(t.Context(), s.Root, Options{Confirmed: true}, nil)
	require.NoError(t, err)
	s.Freed(garbage)
}

func TestSecondCollectorIsRefused(t *testing.T) {
	s := st.New(t)
	s.Push("app", "", st.Image("garbage"))
	var second error
	_, _, err := Collect(t.Context(), s.Root, Options{Offline: true}, func(api.Progress) {
		_, _, second = Collect(t.Context(), s.Root, Options{Offline: true}, nil)
	})

	require.NoError(t, err)
	require.Equal(t, api.CauseRefused, api.CauseOf(second))
	require.ErrorContains(t, second, "another collection")
}

func TestRootWithoutAPushIsEmptyOnceAGateWasThere(t *testing.T) {
	s := st.New(t)
	_, _, err := Collect(t.Context(), s.Root, Options{Offline: true}, nil)
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
	st.Gate(t, s.Root, "http://127.0.0.1:1")

	require.Zero(t, collect(s, Options{}).Removed)
	report, err := Check(t.Context(), s.Root, true, nil)
	require.NoError(t, err)
	require.Zero(t, report.Tags)
}

func TestBadOptionsAreBadInput(t *testing.T) {
	for _, request := range []Request{
		{MinAge: new(api.Duration(-1))}, {UndoWindow: new(api.Duration(-1))}, {Explain: "app:"}, {KeepRefs: []string{"a b"}},
		{Retention: []api.Retention{{}}}, {Retention: []api.Retention{{KeepLast: 1, Repos: []string{"("}}}},
	} {
		_, _, err := Collect(t.Context(), t.TempDir(), Options{Request: request}, nil)
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), "%+v", request)
	}
}

func TestOptionsSurviveJSON(t *testing.T) {
	opts := using(Options{
		Request: Request{
			MinAge: new(api.Duration(30 * day)), UndoWindow: new(api.Duration(1500)), Retention: keepLast(2).Retention,
		},
		Approved: &[]string{},
	}, "app:v1")
	text, err := json.Marshal(opts)
	require.NoError(t, err)
	require.Contains(t, string(text), `"minAge":"30d"`)

	var back Options
	require.NoError(t, json.Unmarshal(text, &back))
	require.Equal(t, opts, back)
	require.Error(t, json.Unmarshal([]byte(`{"keepSigned":true}`), &back))

	var none []string
	text, err = json.Marshal(Options{Approved: &none})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &back))
	require.NotNil(t, back.Approved, "a plan of no tags must not become no plan")
}
