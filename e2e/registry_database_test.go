//go:build e2e && faults

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryTargetWhoseTagsAreElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(fmt.Sprintf("targets: {demo: %s, allowed: %s}", reg.Target(), reg.Target("allowMostlyUntagged: true")), "registry")
	store := storetest.At(t, reg.Dir)
	store.Backend = storetest.Client{URL: "http://" + reg.Address}
	for i := range 5 {
		store.Push(fmt.Sprint("library/app", i), "", storetest.Image(fmt.Sprint(i)))
	}
	reg.Age()
	before := store.DataBytes()

	b.Drydock("registry", "gc", "demo", "--yes").Expect(3, "never had a tag", "--allow-mostly-untagged")
	b.Drydock("registry", "gc", "allowed", "--dry-run").Expect(0, "Would remove 5 manifests")
	store.Write("docker/registry/lockfiles/database-in-use", `{"version":1}`)
	b.Drydock("registry", "gc", "allowed").Expect(3, "GitLab's own online garbage collection")

	require.Equal(t, before, store.DataBytes())
	require.True(t, reg.AdmissionOpen())
}

func TestRegistryPlanOfATargetBeginsWithItsWarnings(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config("retention: [{keepLast: 1, keepTags: ['v*']}]"), "registry")
	require.NoError(t, reg.Push("app:1"))

	request := api.RegistryGCRequest{Target: "demo", DryRun: true, Retention: []api.Retention{{KeepTags: []string{"latest|"}}}}
	report := requireOutcome(b, reg, b.Begin(request), api.OutcomeSucceeded, "").Report

	var paths []string
	for _, warning := range report.Warnings[:report.LeadingWarnings] {
		paths = append(paths, warning.Path)
	}
	require.Subset(t, paths, []string{"targets.demo.registry.retention[0].keepTags", "retention[0].keepTags"})
}
