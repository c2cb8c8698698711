package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryUsageNamesItsJSONFields(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, _ := storeOfTwoTags(t)

	run := runRegistry("", "usage", "--root", s.Root, "-o", "json")

	var result struct{ Repositories []map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(run.out), &result), run.errOut)
	for _, field := range []string{"name", "ownBytes", "sharedBytes", "garbageBytes", "tags", "lastPush"} {
		require.Contains(t, result.Repositories[0], field)
	}
}

func TestRegistryUsageShowsTheLargestRows(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, _ := storeOfTwoTags(t)
	s.Push("app", "large", storetest.Image("large", storetest.Layer(strings.Repeat("x", 4096))))

	run := runRegistry("", "usage", "--root", s.Root, "--repo", "app", "--top", "1")

	require.Zero(t, run.status, run.errOut)
	require.Contains(t, run.out, "app:large")
	require.Contains(t, run.out, "and 2 more")
	require.NotContains(t, run.out, "█", "the output is not a terminal")
}

func TestUsageBarsAreScaledToTheLargestRow(t *testing.T) {
	var out strings.Builder

	usageView{w: &out, bars: true}.showRepositories("REPOSITORY", []api.RepositorySpace{
		{Name: "large", OwnBytes: 100, SharedBytes: 50, GarbageBytes: 50}, {Name: "small", OwnBytes: 20}, {Name: "empty"},
	}, 0)

	require.Contains(t, out.String(), " ██████████▒▒▒▒▒░░░░░\n")
	require.Contains(t, out.String(), " ██\n")
}

func TestRegistryUndoListsAndSelectsOnARoot(t *testing.T) {
	s, old := storeOfTwoTags(t)
	id := runRegistry("", "gc", "--root", s.Root, "--offline", "--keep-last", "1", "--undo-window", "1d", "--yes", "-o", "json").collected(t).ID

	list := runRegistry("", "undo", "--root", s.Root, "--list")
	require.Contains(t, list.out, "app:old", list.errOut)
	for _, flag := range []string{"--ref", "--repo", "--operation"} {
		require.Equal(t, 2, runRegistry("", "undo", "--root", s.Root, "--offline", flag, "").status, "an empty %s must not select everything", flag)
	}
	s.Lacks("app", "old")

	run := runRegistry("", "undo", "--root", s.Root, "--offline", "--ref", "app:old", "--operation", id)
	require.Contains(t, run.out, "Put back 1 tag, 1 manifest and 3 blobs", run.errOut)
	s.Pulls("app", "old", old)
}
