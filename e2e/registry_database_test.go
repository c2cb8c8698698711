//go:build e2e && faults

package e2e

import (
	"encoding/json"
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

// blankRepos is a request with an empty list of repositories, as a template may write it. The Go type cannot express
// that.
type blankRepos struct{ api.RegistryGCRequest }

func (blankRepos) MarshalJSON() ([]byte, error) {
	return json.RawMessage(`{"target": "demo", "dryRun": true, "retention": [{"keepLast": 1, "repos": null}]}`), nil
}

func TestRegistryPlanOfATargetBeginsWithItsWarnings(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config("retention: [{olderThan: 60m, keepTags: }]"), "registry")
	require.NoError(t, reg.Push("app:1"))

	report := requireOutcome(b, reg, b.Begin(blankRepos{api.RegistryGCRequest{Target: "demo"}}), api.OutcomeSucceeded, "").Report

	var paths []string
	for _, warning := range report.Warnings[:report.LeadingWarnings] {
		paths = append(paths, warning.Path)
	}
	const rule = "targets.demo.registry.retention[0]."
	require.Equal(t, []string{"retention", rule + "keepTags", rule + "olderThan", "retention[0].repos"}, paths)
	require.Contains(t, report.Warnings[0].Message, "pulls are known only since")
}
