//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// ageInOrder backdates a store's files, so that the given tags of the repository "app" range from the oldest to the
// newest.
func ageInOrder(t *testing.T, reg *bed.Registry, tags ...string) {
	t.Helper()
	store := storetest.At(t, reg.Dir)
	store.Age(100 * time.Hour)
	for i, tag := range tags {
		store.AgeTree(storetest.TagDir("app", tag), time.Duration(90-i)*time.Hour)
	}
}

func TestRegistryTargetsRulesRemoveOnlyWhatWasApproved(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config("undoWindow: 1d", "retention: [{repos: [app], keepLast: 1, keepTags: ['^stable$']}]"), "registry")
	for _, tag := range []string{"app:stable", "app:1", "app:2", "app:3", "other:1", "other:2"} {
		require.NoError(t, reg.Push(tag))
	}
	ageInOrder(t, reg, "stable", "1", "2", "3")

	asked := b.Drydock("registry", "gc", "demo", "--id", "asked", "-o", "json").Expect(3, "Tags that would go:\n  app:1 ", "\n  app:2 ", "--yes")
	require.Equal(t, api.OutcomeRefused, bed.Result[api.RegistryGCReport](asked).Outcome)

	// By now the rule expires app:3 as well, and app:2 is another image than the plan showed.
	require.NoError(t, reg.Push("app:2"))
	require.NoError(t, reg.Push("app:4"))
	ageInOrder(t, reg, "stable", "1", "2", "3", "4")
	result := requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", Plan: "asked.plan"}), api.OutcomeSucceeded, "")
	require.EqualValues(t, 1, result.Report.Removed.Tags)
	require.Zero(t, result.Report.Removed.Bytes, "what is set aside is not free")
	require.ErrorContains(t, reg.Pull("app:1", reg.Digest("app:1")), "MANIFEST_UNKNOWN")
	requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo", Plan: result.ID}), api.OutcomeRefused, "is not a dry run")

	require.EqualValues(t, 2, collect(b, "--yes").Report.Removed.Tags)
	b.Drydock("registry", "undo", "demo").Expect(0, "Put back 3 tags")
	reg.PullAll(t)

	b.Drydock("registry", "check", "demo", "--deep").Expect(0, "Checked 7 tags: 0 broken")
	require.NoError(t, os.RemoveAll(filepath.Join(reg.Dir, storetest.BlobDir(reg.Digest("other:1").String()))))
	b.Drydock("registry", "check", "demo").Expect(1, "other:1", "1 of 7 tags cannot be pulled")
}

// workloads are objects that each refer to the image, although none of them has a running pod.
var workloads = map[string]string{
	"Deployment":  "apiVersion: apps/v1\nspec: {replicas: 0, selector: {matchLabels: {idle: KIND}}, template: POD}",
	"ReplicaSet":  "apiVersion: apps/v1\nspec: {replicas: 0, selector: {matchLabels: {idle: KIND}}, template: POD}",
	"StatefulSet": "apiVersion: apps/v1\nspec: {replicas: 0, selector: {matchLabels: {idle: KIND}}, template: POD}",
	"DaemonSet":   "apiVersion: apps/v1\nspec: {selector: {matchLabels: {idle: KIND}}, template: POD}",
	"Job":         "apiVersion: batch/v1\nspec: {suspend: true, template: POD}",
	"CronJob":     "apiVersion: batch/v1\nspec: {schedule: '0 0 29 2 *', jobTemplate: {spec: {template: POD}}}",
	"Pod":         "apiVersion: v1\nspec: SPEC",
}

func idleWorkload(kind, image string) string {
	restart := "Always"
	if strings.HasSuffix(kind, "Job") {
		restart = "Never"
	}
	spec := fmt.Sprintf("{restartPolicy: %s, nodeSelector: {nowhere: 'true'}, containers: [{name: main, image: %q}]}", restart, image)
	body := strings.NewReplacer("KIND", kind, "SPEC", spec, "POD", "{metadata: {labels: {idle: "+kind+"}}, spec: "+spec+"}").Replace(workloads[kind])
	return fmt.Sprintf("kind: %s\nmetadata: {name: idle}\n%s\n---\n", kind, body)
}

func TestRegistryKeepsImagesInUseAndAllWhenItCannotTell(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	// The kubeconfig gets two more contexts: a second name for the test bed, and a cluster that does not answer.
	kubeconfig, err := os.ReadFile(b.WorkerKubeconfig())
	require.NoError(t, err)
	b.WriteFile("kubeconfig", strings.NewReplacer(
		"clusters: [", "clusters: [{name: down, cluster: {server: 'https://127.0.0.1:1'}}, ",
		"contexts: [", "contexts: [{name: down, context: {cluster: down, user: worker}}, {name: second, context: {cluster: testbed, user: worker}}, ",
	).Replace(string(kubeconfig)))
	b.StartWorker(fmt.Sprintf("context: testbed\ntargets: {demo: %s, blind: %s}",
		reg.Target("contexts: [second]"), reg.Target("contexts: [second, down]")), "registry")

	// Each workload names the image by digest under another host name, and the tag has since moved to another image.
	var manifests string
	used := map[string]v1.Hash{}
	for kind := range workloads {
		used[kind] = reg.Garbage("app:moved")
		manifests += idleWorkload(kind, "mirror.invalid/app@"+used[kind].String())
	}
	for _, tag := range []string{"app:ours", "app:elsewhere", "app:newest"} {
		require.NoError(t, reg.Push(tag))
	}
	b.Apply(manifests + strings.Replace(idleWorkload("Pod", reg.Address+"/app:ours"), "idle", "ours", 1) +
		strings.Replace(idleWorkload("Pod", "other.invalid/app:elsewhere"), "idle", "elsewhere", 1))
	garbage := reg.Garbage("app:moved")
	ageInOrder(t, reg, "ours", "elsewhere", "moved", "newest")

	blind := bed.Result[api.RegistryGCReport](b.Drydock("registry", "gc", "blind", "--keep-last", "2", "-o", "json").Expect(0, "context down"))
	require.Equal(t, api.Removed{}, blind.Report.Removed)
	require.Equal(t, []string{"testbed", "second"}, blind.Report.Consulted)
	require.True(t, reg.Stores(garbage))

	result := collect(b, "--keep-last", "2", "--yes", "--explain", "app@"+used["CronJob"].String())
	require.EqualValues(t, 1, result.Report.Removed.Tags)
	require.False(t, reg.Stores(garbage))
	require.False(t, reg.Stores(reg.Digest("app:elsewhere")))
	require.Contains(t, strings.Join(result.Report.Explanation.Because, " "), "CronJob "+b.Namespace+"/idle in testbed")
	for kind, digest := range used {
		require.NoError(t, reg.Pull("app@"+digest.String(), digest), kind)
	}
	reg.Forget("app:elsewhere")
	reg.PullAll(t)
}
