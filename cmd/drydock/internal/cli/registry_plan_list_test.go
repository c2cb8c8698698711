package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestAPlanOpensWithKindsOfTagsAndALongOneIsListedOnlyOnRequest(t *testing.T) {
	s := storetest.New(t)
	for i := range shortPlan {
		s.Push("app", fmt.Sprint("pr-", i), storetest.Image(fmt.Sprint("change ", i)))
	}
	for _, version := range []string{"v1.0.0", "v1.1.0"} {
		image := s.Push("app", version, storetest.Image(version))
		s.Push("app", image.FollowerTag(".sig"), storetest.Image("signature of "+version))
	}
	s.Age(48 * time.Hour)
	s.Push("app", "latest", storetest.Image("latest"))
	gc := func(flags ...string) registryRun {
		return runRegistry("", append([]string{"gc", "--root", s.Root, "--offline", "--keep-last", "1"}, flags...)...)
	}

	for _, plan := range []string{gc("--dry-run").out, gc().errOut} {
		require.Regexp(t, `^(warning: .*\n)*Tags to remove: 2 like v1.2.3, 10 like pr-N \(with 2 signatures\)\.\nWould remove 14 tags`, plan)
		require.Contains(t, plan, "To list the 14 tags, add --list.")
		require.NotContains(t, plan, "  app:")
	}
	for _, plan := range []string{gc("--dry-run", "--list").out, gc("--list").errOut} {
		require.Equal(t, 14, strings.Count(plan, "\n  app:"), plan)
	}
	require.Equal(t, 14, strings.Count(gc("--dry-run", "-o", "json").out, `"repository": "app"`))

	short := gc("--dry-run", "--tag", "v.*", "--keep-tag", "v1.1.0", "--keep-last", "0", "--older-than", "1d", "--judge-by-pushes").out
	require.Contains(t, short, "Tags to remove: 1 v1.0.0 (with 1 signature).")
	require.Equal(t, 1, strings.Count(short, "\n  app:"), short)

	require.Contains(t, gc("--yes").out, "Tags removed: 2 like v1.2.3, 10 like pr-N (with 2 signatures).")
}

func TestListShowsWhatEachRunRemovedAndFreed(t *testing.T) {
	var out strings.Builder
	showOperations(&out, []api.Status{
		{ID: "a", Effect: &api.Effect{Removed: "2 tags", FreedBytes: new(int64(1024)), SetAsideBytes: 2048}},
		{ID: "b", Effect: &api.Effect{Removed: "7 objects"}},
		{ID: "c", FiguresUnknown: true},
	})
	require.Regexp(t, `REMOVED +FREED .*\na .* 2 tags +1.0 KiB \(2.0 KiB set aside\) .*\nb .* 7 objects +- .*\nc .* unknown +unknown `,
		out.String())
}
