package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryUsageOfARootShowsTheGrowthSinceAnEarlierRun(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s := storetest.New(t)
	s.Push("team/large", "v1", storetest.Image("large", storetest.Layer(strings.Repeat("l", 4<<20))))
	require.Zero(t, runRegistry("", "usage", "--root", s.Root, "--repo", "team/large").status)
	first := runRegistry("", "usage", "--root", s.Root, "--since", "30d", "--top", "1")
	require.Zero(t, first.status, first.errOut)
	require.Contains(t, first.out, "no earlier run to compare with", "a run that selects repositories is no measurement of the store")
	s.Push("team/new", "v1", storetest.Image("new", storetest.Layer(strings.Repeat("n", 1<<20))))
	before := s.Snapshot("")

	run := runRegistry("", "usage", "--root", s.Root+"/.", "--since", "30d", "--top", "1")

	require.Zero(t, run.status, run.errOut)
	require.Contains(t, run.out, "The store grew by 1.0 MiB")
	require.Regexp(t, `team +5.0 MiB +\+1.0 MiB`, run.out)
	require.Regexp(t, `team/new +1.0 MiB +\+1.0 MiB`, run.out, "the row that changed most comes first, not the largest")

	page := runRegistry("", "usage", "--root", s.Root, "-o", "html")

	require.Zero(t, page.status, page.errOut)
	require.True(t, strings.HasPrefix(page.out, "<!DOCTYPE html>"), page.out)
	require.Contains(t, page.out, "The store grew by 1.0 MiB")
	require.Equal(t, before, s.Snapshot(""))
}

func TestRegistryUsageWorksWhereItCannotKeepItsRuns(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	t.Setenv("XDG_STATE_HOME", file)
	s, _ := storeOfTwoTags(t)

	plain, since := runRegistry("", "usage", "--root", s.Root), runRegistry("", "usage", "--root", s.Root, "--since", "1d")

	require.Zero(t, plain.status+since.status)
	require.NotContains(t, plain.out, "warning")
	require.Contains(t, since.out, file)
}

func TestRegistryGrowthFlagsRejectBadInput(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	for want, args := range map[string][]string{
		"--since cannot be zero":   {"usage", "--root", s.Root, "--since", "0s"},
		"is not a duration":        {"usage", "--root", s.Root, "--since", "30"},
		"use text, json or html":   {"usage", "--root", s.Root, "-o", "pdf"},
		"--detach does not wait":   {"usage", "demo", "--detach", "-o", "html"},
		"use text or json":         {"gc", "--root", s.Root, "--offline", "--yes", "-o", "html"},
		"--max-size is empty":      {"gc", "--root", s.Root, "--offline", "--yes", "--keep-last", "1", "--max-size", ""},
		"cannot be a share":        {"gc", "--root", s.Root, "--offline", "--yes", "--max-size", "20%"},
		"has an empty pattern":     {"usage", "--root", s.Root, "--repo", "", "-o", "html"},
		"is not a size above zero": {"gc", "--root", s.Root, "--offline", "--yes", "--max-size", "50"},
	} {
		run := runRegistry("", args...)

		require.Equal(t, 2, run.status, want)
		require.Contains(t, run.errOut, want)
		require.Empty(t, run.out, want)
	}
}

func TestRegistryGCTakesABudget(t *testing.T) {
	s, old := storeOfTwoTags(t)

	require.Zero(t, runRegistry("", "gc", "--root", s.Root, "--offline", "--yes", "--max-size", "1MiB").status)
	s.Pulls("app", "old", old)

	run := runRegistry("", "gc", "--root", s.Root, "--offline", "--yes", "--max-size", "1B")
	require.Contains(t, run.out, "more than the budget of 1B", run.errOut)
	s.Lacks("app", "old")
}
