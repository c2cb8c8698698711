//go:build e2e && faults

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	"github.com/drydock-ops/drydock/internal/webhook"
	"github.com/drydock-ops/drydock/kube"
)

// write has one user create a decision that names another.
func (a approvers) write(author, name string, p api.Proposal) bed.Output {
	manifest := a.WriteFile("decision.json", fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": {"generateName": "by-hand-", "labels": {"drydock.io/decision-on": %q}},
		"data": {"digest": %q, "resource": "targets", "target": %q, "user": %q, "verdict": "approve"}}`, kube.Name(p.ID), p.Digest(), p.Target, name))
	return a.Start("kubectl", "create", "--validate=false", "--namespace", a.Namespace, "--as", author, "--filename", manifest).Wait()
}

// rule restarts the worker with rules on one target of its configuration, which must have the target's name as a key.
func rule(b *bed.Bed, target, rules string) {
	text, err := os.ReadFile(filepath.Join(b.Dir, "worker.yaml"))
	require.NoError(b.T, err)
	config := strings.NewReplacer(target+": {", target+": {"+rules+", ", "  "+target+":\n", "  "+target+":\n    <<: {"+rules+"}\n").Replace(string(text))
	require.NotEqual(b.T, string(text), config)
	b.KillWorkers()
	b.WriteFile("worker.yaml", config)
	b.AddWorker()
}

func TestApprovalHasNoSubstitute(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	hook := &receiver{t: t, secret: "a-secret-of-some-length", up: true}
	server := httptest.NewServer(hook)
	defer server.Close()
	b.Setenv("HOOK_URL", server.URL)
	b.Setenv("HOOK_SECRET", hook.secret)
	b.StartWorker(withRules(registry, "approval: {count: 1}")+"webhook: {url: {env: HOOK_URL}, secret: {env: HOOK_SECRET}}", "registry")
	b.Drydock("doctor").Expect(0, "ok       approvals for demo")
	b.Drydock("registry", "gc", "demo").Expect(0, "Removed nothing")
	garbage := registry.Garbage("app:v1")
	begin := func() api.Proposal { return people.proposal(b.Begin(api.RegistryGCRequest{Target: "demo"})) }
	refused := func(id, why string) api.RawResult {
		result := b.AwaitEnd(id)
		require.Equal(t, api.OutcomeRefused, result.Outcome, result.String())
		require.Contains(t, result.Message, why)
		require.True(t, registry.Stores(garbage))
		return result
	}

	p := begin()
	people.write("eve", "ana", p).Expect(1, "must name the user who makes it")
	people.write("ben", "ana", p).Expect(1, "must name the user who makes it")
	b.Kubectl("create", "configmap", "plain", "--from-literal", "user=ana")
	b.Start("kubectl", "label", "configmap", "plain", "drydock.io/decision-on="+kube.Name(p.ID), "--namespace", b.Namespace, "--as", "eve").Wait().Expect(1, "cannot be changed")
	other := p
	other.Summary = "Remove nothing."
	people.write("ana", "ana", other).Expect(0)
	for _, signal := range []string{"approve", api.SignalResolve} {
		require.NoError(t, b.Temporal.SignalWorkflow(b.Ctx, p.ID, "", signal, api.Resolution{By: "ana", Reason: "approved"}))
	}
	b.KillWorkers()
	b.AddWorker()
	people.as("ben", "reject", p.ID, "--reason", "not today").Expect(0, "by ben (verified by kubernetes)")
	require.Empty(t, refused(p.ID, "ben rejected the plan: not today").Approvals)
	people.as("ana", "approve", p.ID, "--yes").Expect(3, "not waiting for approval")
	hook.mu.Lock()
	require.True(t, slices.ContainsFunc(hook.stored, func(e webhook.Event) bool {
		return e.Type == "io.drydock.operation.awaiting-approval" && e.Data.Proposal.Digest() == p.Digest() && strings.Contains(string(e.Data.Report), `"manifests":1`)
	}))
	hook.mu.Unlock()

	// A name that was forged while the policy was gone does not count once the policy is back.
	p = begin()
	b.KillWorkers()
	people.uninstall()
	b.Eventually(func() error { return holds(people.write("eve", "ana", p).Status == 0, "the policy is gone") })
	people.install()
	b.AddWorker()
	refused(p.ID, "edited or replaced")

	p = begin()
	b.KillWorkers()
	people.write("ana", "ana", p).Expect(0)
	b.StartWorker(withRules(registry, "approval: {count: 1, expires: 2s}"), "registry")
	refused(p.ID, "configuration of target demo changed")
	refused(b.Begin(api.RegistryGCRequest{Target: "demo"}), "expired")

	people.uninstall()
	b.Drydock("doctor").Expect(1, "drydock setup approvals")
	refused(b.Begin(api.RegistryGCRequest{Target: "demo"}), "does not exist")
}

func TestApprovalSurvivesAResetAndWaitsForTheWindow(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	garbage := registry.Garbage("app:v1")
	opens := time.Now().UTC().Add(100 * time.Second).Truncate(time.Minute)
	b.StartWorker(withRules(registry, fmt.Sprintf(`approval: {count: 1}, windows: [{from: %q, to: %q}]`, opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))), "registry")
	id := b.Begin(api.RegistryGCRequest{Target: "demo"})
	p := people.proposal(id)
	b.Start("temporal", "workflow", "reset", "--workflow-id", id, "--type", "FirstWorkflowTask", "--reason", "test").Wait().Expect(0)
	require.Equal(t, p.Digest(), people.proposal(id).Digest())

	result := people.approve(id)

	require.False(t, registry.Stores(garbage))
	drain := slices.IndexFunc(result.Steps, func(s api.StepTime) bool { return s.Step == api.StepDrain })
	require.False(t, result.Steps[drain].StartedAt.Before(opens))
}

func TestApprovalOfACleanCoversItsNodesAndOnlyItsPlan(t *testing.T) {
	t.Parallel()
	w := newCacheWorld(bed.New(t))
	people := newApprovers(w.Bed)
	w.entry("old", 30, "a")
	w.entry("older", 40, "a")
	w.entry("recent", 3, "a")
	rule(w.Bed, "builds", "approval: {count: 1}, limits: {minAge: 7d}")
	rule(w.Bed, "hasty", "limits: {maxEntries: 1}")
	w.Drydock("cache", "clean", "hasty", "--unused-for", "14d", "--yes").Expect(3, "limits.maxEntries allows 1")
	w.Drydock("cache", "clean", "builds", "--unused-for", "1d", "--yes").Expect(3, "limits.minAge")
	w.Drydock("cache", "scan", "builds", "--id", "scan").Expect(0)
	w.Drydock("cache", "clean", "builds", "--scan", "scan", "--entry", "recent", "--yes").Expect(3, "limits.minAge")
	w.Drydock("cache", "clean", "hasty", "--unused-for", "35d", "--yes").Expect(0)

	id := w.Begin(api.CacheCleanRequest{Target: "builds", CacheRule: api.CacheRule{Free: "100%"}})
	require.Contains(t, people.proposal(id).Summary, "1 cache entry")
	w.entry("later", 30, "a")
	people.approve(id)

	require.Equal(t, []string{"later", "recent"}, w.left())
	require.Equal(t, []string{"ana"}, approvedBy(w.AwaitEnd(api.CacheNodeID(id, bed.Node))))
}

func TestApprovalOfARestoreCoversItsTimer(t *testing.T) {
	t.Parallel()
	w := postgresAlone(bed.New(t))
	people := newApprovers(w.Bed)
	rule(w.Bed, "db", "approval: {count: 1}, limits: {undoWindow: 30s}")
	request := w.request()
	request.KeepOld = new(api.Duration(30 * time.Second))
	id := w.Begin(request)
	require.Contains(t, people.proposal(id).Summary, "replace its data with backup")
	w.awaitRows("db-0", postgresOld)

	people.approve(id)

	w.awaitRows("db-0", postgresRestored)
	w.Eventually(func() error { return holds(len(w.shelved()) == 0, "the old data is discarded") })
	require.Equal(t, []string{"ana"}, approvedBy(w.AwaitEnd(id+".discard")))
}

func TestApprovalIsNeededForAJobAndAnApplication(t *testing.T) {
	t.Parallel()
	w := jobApp(bed.New(t))
	people := newApprovers(w.Bed)
	rule(w.Bed, "careful", "approval: {count: 1}")
	w.proceed()
	id := w.Begin(jobRun)
	require.Contains(t, people.proposal(id).Details, "stop Deployment app meanwhile")
	w.writing()
	require.Zero(t, w.runs())
	people.approve(id)
	require.Equal(t, 1, w.runs())

	w.KillWorkers()
	w.StartWorker(fmt.Sprintf("apps: {namespaces: [%[1]s], limits: {maxObjects: 2}, approval: {count: 1, namespace: %[1]s}}", w.Namespace), "apps", "apps-undo")
	add := func(name string) {
		w.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {app_id: shop}}}", name))
	}
	add("a")
	id = w.Begin(api.AppDeleteRequest{Target: "shop", AppSource: api.AppSource{Namespace: w.Namespace}})
	details := people.proposal(id).Details
	require.Len(t, details, 3, "the undo window, a wave and its one object")
	require.Contains(t, details[0], "Undo window: 7d")
	require.Regexp(t, `^ +planned +ConfigMap `+w.Namespace+`/a$`, details[2])
	add("b")
	people.approve(id)
	require.Equal(t, "configmap/b", w.Kubectl("get", "configmaps", "--selector", "app_id=shop", "--output", "name"))
	add("c")
	add("d")
	w.Drydock("app", "delete", "shop", "--yes").Expect(3, "limits.maxObjects allows 2")
}

func TestApprovalAndWindowsDoNotHoldUpTheGuard(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Replicas: 3}).Valkey()
	people := newApprovers(db.Bed)
	mb.Guard(db)
	db.Form()
	opens := time.Now().UTC().Add(3 * time.Hour)
	rule(db.Bed, "db", fmt.Sprintf(`approval: {count: 1}, windows: [{from: %q, to: %q}]`, opens.Format("15:04"), opens.Add(time.Hour).Format("15:04")))
	asked, going := db.Member(0), db.Member(1)
	people.proposal(db.Begin(api.MemberRetireRequest{Target: "db", Pod: asked.Name}))
	posing := db.AwaitEnd(db.Begin(api.MemberRetireRequest{Target: "db", Pod: asked.Name, UID: string(asked.UID), Guard: api.MemberClaimDeleted}))
	require.Contains(t, string(posing.Report), `"cleanedOut":false`)

	going.DeleteClaim()

	going.Retired(1)
	require.True(t, asked.Serves() && asked.ClaimKept())
}
