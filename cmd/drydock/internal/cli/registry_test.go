package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

type registryRun struct {
	status      int
	out, errOut string
}

func runRegistry(input string, args ...string) registryRun {
	var out, errOut bytes.Buffer
	status := Main(append([]string{"registry"}, args...), strings.NewReader(input), &out, &errOut)
	return registryRun{status, out.String(), errOut.String()}
}

// collected decodes a collection's JSON output, and requires the fields that every collection has.
func (r registryRun) collected(t *testing.T) (result api.Result[api.RegistryGCReport]) {
	t.Helper()
	var fields map[string]any
	require.NoError(t, json.Unmarshal([]byte(r.out), &fields), r.errOut)
	for _, name := range []string{"id", "outcome", "dryRun", "removed", "warnings"} {
		require.NotNil(t, fields[name], "%s in %s", name, r.out)
	}
	require.NoError(t, json.Unmarshal([]byte(r.out), &result))
	return result
}

// storeOfTwoTags has app:old and app:new, and one untagged image.
func storeOfTwoTags(t *testing.T) (s *storetest.Store, old storetest.Content) {
	t.Helper()
	s = storetest.New(t)
	s.Push("app", "new", storetest.Image("overwritten"))
	old = s.Push("app", "old", storetest.Image("old"))
	s.Push("app", "new", storetest.Image("new"))
	s.Age(48 * time.Hour)
	s.AgeTree(storetest.TagDir("app", "new"), 30*time.Hour)
	return s, old
}

func TestRegistryGCWithoutRulesKeepsTagsAndTakesUntaggedImagesOnlyByAYes(t *testing.T) {
	s, old := storeOfTwoTags(t)
	run := runRegistry("y\n", "gc", "--root", s.Root, "--offline")
	require.Zero(t, run.status, run.errOut)
	assert.Contains(t, run.out, "Removed nothing")
	assert.Contains(t, run.out, "stays in 1 untagged image")

	run = runRegistry("", "gc", "--root", s.Root, "--offline", "--keep-last", "5")
	require.Zero(t, run.status, run.errOut)
	assert.Contains(t, run.out, "Removed nothing", "a plan that nobody saw counted as a yes")

	run = runRegistry("", "gc", "--root", s.Root, "--offline", "--yes")
	assert.Contains(t, run.out, "Removed 1 manifest and 3 blobs")
	assert.NotContains(t, run.errOut, "Would remove", "a yes without a rule for tags needs only one scan")
	s.Pulls("app", "old", old)
}

func TestRegistryGCRefusesInTheSameShape(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	before := s.Snapshot("docker")
	for want, args := range map[string][]string{
		"no gate is running":       {"--root", s.Root},
		"pass --yes":               {"--root", s.Root, "--offline", "--keep-last", "1"},
		"is not a registry's root": {"--root", t.TempDir(), "--offline", "--keep-last", "1", "--yes"},
	} {
		run := runRegistry("y\n", append([]string{"gc", "-o", "json"}, args...)...)
		assert.Equal(t, 3, run.status, want)
		assert.Contains(t, run.errOut, want)
		assert.Equal(t, api.OutcomeRefused, run.collected(t).Outcome)
	}
	assert.Equal(t, before, s.Snapshot("docker"))
}

func TestRegistryGCShowsItsPlanAndUndoTakesItBack(t *testing.T) {
	s, old := storeOfTwoTags(t)
	run := runRegistry("", "gc", "--root", s.Root, "--offline", "--keep-last", "1", "--undo-window", "1d", "--yes", "-o", "json")
	assert.Contains(t, run.errOut, "Tags that would go:\n  app:old  unused for 2d  frees ")
	assert.EqualValues(t, 1, run.collected(t).Report.Removed.Tags)
	s.Lacks("app", "old")

	run = runRegistry("", "undo", "--root", s.Root, "--offline")
	assert.Contains(t, run.out, "Put back 1 tag", run.errOut)
	s.Pulls("app", "old", old)
}

func TestRegistryGCKeepsListedImagesAndSaysWhy(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	run := runRegistry("example.test/app:old\r\n", "gc", "--root", s.Root, "--dry-run", "--keep-last", "1", "--keep-from", "-",
		"--explain", "app:old", "-o", "json")
	report := run.collected(t).Report
	assert.Zero(t, report.Removed.Tags)
	require.NotNil(t, report.Explanation)
	assert.Equal(t, api.KeptListed, report.Explanation.Reason)
}

func TestRegistryGCTakesNoYesForAStoreWithoutTags(t *testing.T) {
	s := storetest.New(t)
	for _, name := range []string{"one", "two", "three"} {
		s.Push("library/"+name, "", storetest.Image(name))
	}
	s.Age(48 * time.Hour)

	run := runRegistry("", "gc", "--root", s.Root, "--offline", "--yes")
	assert.Equal(t, 3, run.status)
	assert.Contains(t, run.errOut, "--allow-mostly-untagged")

	run = runRegistry("", "gc", "--root", s.Root, "--offline", "--allow-mostly-untagged", "--yes")
	assert.Contains(t, run.out, "Removed 3 manifests", run.errOut)
}

func TestRegistryGCPlanBeginsWithItsWarnings(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	args := []string{"gc", "--root", s.Root, "--offline", "--older-than", "360s"}
	const plan = `^warning: retention: .*since when pulls are known.*\nTags to remove: 1 old\.\nWould remove 1 tag(?s:.*)app:old`

	assert.Regexp(t, plan, runRegistry("", append(args, "--dry-run")...).out)
	assert.Regexp(t, "(?m)"+plan, runRegistry("", args...).errOut)
}

func TestRegistryGCAsksBeforeItPurgesOrMakesRoom(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	gc := func(flags ...string) registryRun {
		return runRegistry("", append([]string{"gc", "--root", s.Root, "--offline"}, flags...)...)
	}
	assert.Regexp(t, `^warning: .*\n(.*\n)*.*"v\*" matches every name`, gc("--dry-run", "--keep-tag", "v*", "--older-than", "360s").out)
	assert.Contains(t, gc("--free", "1KiB").out, "There is room already")
	assert.Contains(t, gc("--free", "100%", "--dry-run").out, "out of reach, so no tag expires")

	run := gc("--purge-undo")
	assert.Equal(t, 3, run.status)
	assert.Contains(t, run.errOut, "can no longer put it back")
	assert.Zero(t, gc("--purge-undo", "--dry-run").status)
	assert.Contains(t, gc("--purge-undo", "--yes").out, "Removed 1 manifest")
}

func TestSizesAreToldApart(t *testing.T) {
	const gib = 1 << 30
	for sizes, want := range map[[2]int64]string{
		{gib, gib}:                   "1.0 GiB, 1.0 GiB",
		{0, 50 * gib}:                "0.0 GiB, 50.0 GiB",
		{50 * gib, 50*gib + 200<<20}: "50.00 GiB, 50.20 GiB",
		{50 * gib, 50*gib + 1<<20}:   "51200.0 MiB, 51201.0 MiB",
		{50*gib + 1, 50 * gib}:       "53,687,091,201 B, 53,687,091,200 B",
	} {
		a, b := sizesApart(sizes[0], sizes[1])
		assert.Equal(t, want, a+", "+b)
	}
}

func TestConfigCheckShowsWarnings(t *testing.T) {
	file := filepath.Join(t.TempDir(), "worker.yaml")
	const config = "{image: i, targets: {demo: {registry: {namespace: n, deployment: d, retention: [{keepTags: [v*]}]}}}}"
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	for _, format := range []string{"text", "json"} {
		status, out, _ := runMain("config", "check", file, "-o", format)
		assert.Zero(t, status)
		assert.Contains(t, out, "matches every name")
	}
}

func TestRegistryCheckFailsOnABrokenTag(t *testing.T) {
	s, old := storeOfTwoTags(t)
	require.Zero(t, runRegistry("", "check", "--root", s.Root).status)
	s.Remove(storetest.BlobDir(old.Digest))
	run := runRegistry("", "check", "--root", s.Root)
	assert.Equal(t, 1, run.status)
	assert.Contains(t, run.out, "app:old")
}

func TestRegistryGCRemovesNothingForAKeepListThatIsEmpty(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	for _, list := range []string{"", "\ufeff \r\n", "# exported tonight\n"} {
		run := runRegistry(list, "gc", "--root", s.Root, "--offline", "--yes", "--keep-last", "1", "--keep-from", "-")
		assert.Equal(t, 2, run.status)
		assert.Contains(t, run.errOut, "lists no image")
	}
	assert.DirExists(t, filepath.Join(s.Root, "docker/registry/v2/repositories/app/_manifests/tags/old"))
}

func TestRegistryCommandsNameBadInput(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	list := filepath.Join(t.TempDir(), "list")
	require.NoError(t, os.WriteFile(list, []byte("app:old\nnot/A//reference\n"), 0o600))
	root := "--root=" + s.Root
	for want, args := range map[string][]string{
		"give a TARGET, or --root":    {"gc"},
		"not both":                    {"gc", "demo", root},
		"--root is empty":             {"gc", "--root="},
		"--offline needs --root":      {"undo", "demo", "--offline"},
		"--exclusive needs a TARGET":  {"gc", root, "--exclusive"},
		"--stop needs a TARGET":       {"gc", root, "--stop"},
		"choose one of them":          {"gc", "demo", "--stop", "--exclusive"},
		"--free is empty":             {"gc", root, "--free="},
		"is not an amount of space":   {"gc", root, "--free", "20"},
		"and there is none":           {"gc", "demo", "--only"},
		"--plan needs a worker":       {"gc", root, "--plan", "p"},
		"--keep-last cannot be added": {"gc", "--plan", "p", "--keep-last", "1"},
		"--detach needs a TARGET":     {"check", root, "--detach"},
		"is not a duration":           {"gc", root, "--min-age", "7"},
		"must say what to keep":       {"gc", root, "--repo", "app"},
		"not a regular expression":    {"gc", root, "--keep-tag", "("},
		"line 2":                      {"gc", root, "--keep-from", list},
		"is not NAMESPACE/DEPLOYMENT": {"attach", "registry"},
		"--print does not accept":     {"attach", "a/b", "--print=chart"},
	} {
		run := runRegistry("", args...)
		assert.Equal(t, 2, run.status, want)
		assert.Contains(t, run.errOut, want)
	}
}
