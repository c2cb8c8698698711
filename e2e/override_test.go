//go:build e2e && faults

package e2e

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/webhook"
)

// newOverriders is newApprovers with Olga, who may override and not approve.
func newOverriders(b *bed.Bed) approvers {
	people := newApprovers(b)
	b.Kubectl("create", "rolebinding", "on-call", "--role", "drydock-overrider", "--user", "olga")
	return people
}

// mayNameTheCluster lets Olga and Ana start operations with --kubeconfig, which makes the CLI identify their cluster.
func (a approvers) mayNameTheCluster() {
	for _, create := range [][]string{
		{"clusterrole", a.Namespace, "--verb", "get", "--resource", "namespaces"},
		{"clusterrolebinding", a.Namespace, "--clusterrole", a.Namespace, "--user", "olga", "--user", "ana"},
	} {
		a.Kubectl(append([]string{"create"}, create...)...)
		a.T.Cleanup(func() { a.Kubectl("delete", create[0], a.Namespace) })
	}
}

// closedWindow returns the setting for a window that opens in three hours.
func closedWindow() string {
	opens := time.Now().UTC().Add(3 * time.Hour)
	return fmt.Sprintf("windows: [{from: %q, to: %q}]", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))
}

func requireOverridden(t *testing.T, result api.RawResult, rules ...string) {
	t.Helper()
	require.NoError(t, result.Err())
	require.Equal(t, rules, result.Override.Rules())
	require.Equal(t, &api.Person{Name: "olga", Verified: true, Source: api.FromKubernetes}, result.Override.By)
}

func TestOverrideFreesADiskOutsideTheWindowsAndUnderLimits(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newOverriders(b)
	people.mayNameTheCluster()
	hook := &receiver{t: t, secret: "a-secret-of-some-length", up: true}
	server := httptest.NewServer(hook)
	defer server.Close()
	b.Setenv("HOOK_URL", server.URL)
	b.Setenv("HOOK_SECRET", hook.secret)
	require.NoError(t, registry.Push("app:held"))
	earlier := registry.Garbage("app:v1")
	b.StartWorker(withRules(registry, closedWindow()+", limits: {undoWindow: 7d, minAge: 36h, maxManifests: 0, maxTags: 9}")+
		"webhook: {url: {env: HOOK_URL}, secret: {env: HOOK_SECRET}}", "registry")
	gc := func(user string, args ...string) bed.Output {
		return people.as(user, slices.Concat([]string{"registry", "gc", "demo"}, args)...)
	}

	require.Contains(t, b.Drydock("doctor").Stdout, "overrides for demo\n")
	gc("olga", "--dry-run", "--keep-untagged").Expect(0, "a real run could not start now", "the next opens at", "--override REASON")
	gc("olga", "--yes").Expect(3, "outside its maintenance windows", "--override REASON")
	gc("olga", "--purge-undo", "--dry-run").Expect(3, "limits.undoWindow", "--override REASON")
	gc("olga", "--override", "--yes").Expect(2, "looks like a flag")
	gc("ana", "--override", "I may only approve", "--yes", "--id", "denied").Expect(3, "ana lacks the verb override", "drydock-overrider")
	require.Equal(t, api.OutcomeCanceled, b.AwaitEnd("denied").Outcome)
	require.True(t, registry.Stores(earlier))

	// The default that the limit raises stays, so this run frees nothing.
	t.Log(gc("olga", "--override", "INC-1", "--yes", "--id", "first").Expect(0, "windows: the target is", "limits.maxManifests: ").Stderr)
	requireOverridden(t, b.AwaitEnd("first"), api.LiftWindows, "limits.maxManifests")
	require.True(t, registry.Stores(earlier))

	later := registry.Garbage("app:v2")
	command := b.Command("drydock", "registry", "gc", "demo", "--purge-undo", "--undo-window", "0s", "--override", "INC-2: the disk is full",
		"--id", "purge", "--kubeconfig", people.kubeconfig("olga"))
	command.Stdin = terminalThatAgrees(t)
	t.Log(bed.Launch(t, command).Wait().
		Expect(0, "Override the maintenance windows, limits.maxManifests and limits.undoWindow, and remove 1 untagged image").Stderr)
	requireOverridden(t, b.AwaitEnd("purge"), api.LiftWindows, "limits.maxManifests", "limits.undoWindow")
	require.False(t, registry.Stores(earlier) || registry.Stores(later))

	t.Log(b.Drydock("status", "purge").Expect(0, "by olga (verified by kubernetes)", "INC-2: the disk is full").Stdout)
	require.Contains(t, b.Kubectl("get", "events", "--field-selector", "reason=OperationOverridden"),
		"olga overrode windows, limits.maxManifests, limits.undoWindow for RegistryGC purge on target demo: INC-2: the disk is full")
	hook.mu.Lock()
	require.True(t, slices.ContainsFunc(hook.stored, func(e webhook.Event) bool {
		return e.Data.ID == "purge" && e.Data.Override.By.Name == "olga" && e.Data.Override.Reason == "INC-2: the disk is full"
	}))
	hook.mu.Unlock()
	require.Empty(t, b.Kubectl("get", "configmaps", "--selector", "drydock.io/override-of", "--output", "name"))

	// A deletion of what was just pushed passes limits.minAge, and no override ends a hold.
	require.NoError(t, registry.Push("app:leaked"))
	people.as("olga", "registry", "delete", "demo", "app:leaked", "--override", "INC-3", "--yes", "--id", "leak").Expect(0)
	requireOverridden(t, b.AwaitEnd("leak"), api.LiftWindows, "limits.maxManifests", "limits.minAge")
	registry.Forget("app:leaked")
	b.Drydock("registry", "hold", "demo", "app:held", "--until", farAway, "--reason", "audit").Expect(0)
	people.as("olga", "registry", "delete", "demo", "app:held", "--override", "INC-4", "--yes").Expect(3, "ends a hold")
	registry.PullAll(t)
}

func TestOverrideFromTemporalOutlivesItsWorkerAndReplacesNoApproval(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	people := newOverriders(w.Bed)
	rule(w.Bed, "careful", closedWindow()+", approval: {count: 1, expires: 1h}")
	w.proceed()
	w.Start("temporal", "workflow", "start", "--task-queue", "drydock", "--type", api.WorkflowJobRun, "--workflow-id", "run",
		"--input", `{"target": "careful", "override": "INC-5"}`).Wait().Expect(0)
	people.proposal("run")
	w.KillWorkers()
	w.AddWorker()

	people.as("olga", "override", "run").Expect(3, `"INC-5"`, "windows: the target is", "pass --yes")
	people.as("ana", "override", "run", "--yes").Expect(3, "lacks the verb override")
	t.Log(people.as("olga", "override", "run", "--yes").Expect(0, "0 of 1 approvals").Stderr)
	people.as("olga", "approve", "run", "--yes").Expect(3, "lacks the verb approve")
	require.Zero(t, w.runs())

	taken := w.Hold(bed.After("Take"))
	people.as("ana", "approve", "run", "--yes").Expect(0, "an override lifts")
	taken.Reached()
	w.KillWorkers()
	w.AddWorker()
	result := w.AwaitEnd("run")
	requireOverridden(t, result, api.LiftWindows)
	require.Equal(t, []string{"ana"}, approvedBy(result))
	require.Equal(t, 1, w.runs())
}

func TestOverrideCoversACachesNodesAndAnApplication(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	people := newOverriders(w.Bed)
	people.mayNameTheCluster()
	w.entry("old", 30, "a")
	w.entry("recent", 3, "a")
	w.entry("today", 0, "a")
	rule(w.Bed, "builds", "limits: {minAge: 7d, maxEntries: 1}")

	// Anybody may make this plan, so it must not carry its override into the run that uses it.
	w.Drydock("cache", "clean", "builds", "--unused-for", "2d", "--dry-run", "--override", "INC-6", "--id", "plan").
		Expect(0, "The override would lift", "limits.maxEntries")
	w.Drydock("cache", "clean", "builds", "--plan", "plan", "--yes").Expect(3, "limits.minAge")
	people.as("olga", "cache", "clean", "builds", "--plan", "plan", "--override", "INC-6", "--yes", "--id", "clean").Expect(0)
	require.ElementsMatch(t, []string{"limits.minAge", "limits.maxEntries"}, w.AwaitEnd("clean").Override.Rules())
	require.Equal(t, []string{"today"}, w.left())

	w.KillWorkers()
	w.StartWorker(fmt.Sprintf("apps: {namespaces: [%[1]s], limits: {maxObjects: 0}, %[2]s, approval: {count: 1, namespace: %[1]s}}",
		w.Namespace, closedWindow()), "apps", "apps-undo")
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {app_id: shop}}}")
	w.Drydock("app", "preview", "shop").Expect(3, "limits.maxObjects allows 0", "a real run could not start now")
	people.as("olga", "app", "delete", "shop", "--override", "INC-7", "--yes", "--detach", "--id", "shop").Expect(0)
	requireOverridden(t, people.approve("shop"), api.LiftWindows, "limits.maxObjects")
	require.Contains(t, w.Kubectl("get", "events", "--field-selector", "reason=OperationOverridden"), "AppDelete shop")
}

func TestOverrideRestoresADatabaseBeforeItsWindow(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	people := newOverriders(w.Bed)
	rule(w.Bed, "db", closedWindow()+", limits: {undoWindow: 7d}")
	id := w.Begin(api.WithOverride(w.request(), "the database is down"))
	require.Empty(t, people.proposal(id).Plan, "a window alone needs no dry run")
	people.as("ana", "approve", id, "--yes").Expect(3, "only an override")
	people.as("olga", "override", id, "--yes").Expect(0)
	requireOverridden(t, w.AwaitEnd(id), api.LiftWindows)
	w.awaitRows("db-0", postgresRestored)

	people.mayNameTheCluster()
	people.as("olga", "postgres", "discard", "db", "--override", "the disk is full", "--yes", "--id", "discard").Expect(0)
	requireOverridden(t, w.AwaitEnd("discard"), api.LiftWindows, "limits.undoWindow")
	require.Empty(t, w.shelved())
}
