package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFlagWhoseMisreadingWouldRemoveMoreIsBadInput(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	gc := func(flags ...string) []string {
		return append([]string{"registry", "gc", "--root", s.Root, "--offline", "--yes"}, flags...)
	}
	schedule := func(request string) []string {
		return []string{"schedule", "create", "n", "--cron", "@daily", "--workflow", "RegistryGC", "--target", "demo", "--request", request}
	}
	for want, args := range map[string][]string{
		"for months write 180d":   gc("--older-than", "6m"),
		"for months write 90d":    gc("--abandoned-after", "3m"),
		"for minutes write 1800s": gc("--keep-last", "1", "--undo-window", "30m"),
		"no tag could match":      gc("--keep-last", "1", "--keep-tag", "v0,v1"),
		"selects every tag":       gc("--keep-last", "1", "--tag", "^v*"),
		"selects every repo":      {"registry", "gc", "demo", "--detach", "--keep-last", "1", "--repo", "^ci|"},
		"for months write 60d":    {"cache", "clean", "builds", "--unused-for", "2m"},
		"for months write 30d":    {"postgres", "restore", "orders", "--keep-old", "1m"},
		"dryRun is blank":         schedule(`{"dryRun": null}`),
		"--request is blank":      schedule(""),
	} {
		status, _, errOut := runMain(args...)
		assert.Equal(t, 2, status, want)
		assert.Contains(t, errOut, want)
	}
	assert.DirExists(t, filepath.Join(s.Root, "docker/registry/v2/repositories/app/_manifests/tags/old"))

	status, _, errOut := runMain(gc("--dry-run", "--older-than", "360s", "--min-age", "6m")...)
	assert.Zero(t, status, errOut)
}
