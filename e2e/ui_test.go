//go:build e2e && faults

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// With SCREENSHOT set to a path, this test also takes the manual's picture of Temporal's UI.
func TestRegistryIsStartedAndCanceledInTemporalsUI(t *testing.T) {
	t.Parallel()
	port := bed.FreePort(t)
	b := bed.New(t, bed.Options{UIPort: port})
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	proceed := registry.HoldExecutors()
	b.StartWorker(registry.HeldImage()+registry.Config(), "registry")
	workflows, browser, id := fmt.Sprintf("http://127.0.0.1:%d/namespaces/default/workflows/", port), b.Browser(), "registry-gc-demo"

	browser.Open(workflows + "start-workflow")
	browser.Type(`//input[@id="workflowId"]`, id)
	browser.Type(`//input[@id="taskQueue"]`, api.DefaultTaskQueue)
	browser.Type(`//input[@id="workflowType"]`, api.WorkflowRegistryGC)
	browser.Click(`//div[contains(@class, "cm-content")]`)
	browser.Type(`//div[contains(@class, "cm-content")]`, `{"target": "demo"}`)
	browser.Click(`//input[@id="workflowId"]`)
	browser.Click(`//button[normalize-space()="Start Workflow" and not(@disabled)]`)
	b.Eventually(func() error { return holds(b.Returned(id, "Grant") > 0, "the operation is granted") })
	b.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })
	b.Start("temporal", "workflow", "query", "--workflow-id", id, "--name", "status").Wait().Expect(0, `"step":"await"`)
	b.Start("temporal", "workflow", "metadata", "--workflow-id", id).Wait().Expect(0, "await, executor")

	browser.Open(workflows + id)
	browser.See("Close admission and certify the writers")
	browser.Click(`//button[normalize-space()="Request Cancellation"]`)
	browser.Click(`//dialog[@open]//button[normalize-space()="Confirm"]`)
	registry.AwaitStopRequest()
	proceed()
	require.Equal(t, api.OutcomeCanceled, b.AwaitEnd(id).Outcome)
	require.True(t, registry.AdmissionOpen() && registry.Stores(garbage))

	if path := os.Getenv("SCREENSHOT"); path != "" {
		id = b.Begin(api.RegistryGCRequest{Target: "demo"})
		require.NoError(t, b.AwaitEnd(id).Err())
		browser.Open(workflows + id)
		browser.See("Store the result and free the target")
		browser.Screenshot(path)
	}
}

func TestUIShowsProgressAndThenOneSentenceOnItsFirstPage(t *testing.T) {
	t.Parallel()
	port := bed.FreePort(t)
	w := newCacheWorld(bed.New(t, bed.Options{UIPort: port}))
	w.entry("big", 30, "1", "2", "deep/3")
	trap := w.trap("big/deep")
	id := w.Begin(cacheClean)
	trap.catch(cacheRemoving)
	workflows, browser := fmt.Sprintf("http://127.0.0.1:%d/namespaces/default/workflows/", port), w.Browser()

	browser.Open(workflows + id)
	browser.See("Node " + bed.Node + " (1 of 1)")
	node := api.CacheNodeID(id, bed.Node)
	w.Eventually(func() error {
		status := w.Start("temporal", "workflow", "query", "--workflow-id", node, "--name", "status").Wait().Stdout
		return holds(strings.Contains(status, `"phase":"removing"`), "the workflow knows the progress")
	})
	browser.Open(workflows + url.PathEscape(node))
	browser.See("Watch the executor: removing ")

	trap.remove()
	require.NoError(t, w.AwaitEnd(id).Err())
	browser.Open(workflows + id)
	browser.See("Notify • Removed 1 entry, and freed ")
}

func TestUIShowsWhoIsNeededOnItsFirstPageAndThePlanAsText(t *testing.T) {
	t.Parallel()
	port := bed.FreePort(t)
	w := jobApp(bed.New(t, bed.Options{UIPort: port}))
	people := newApprovers(w.Bed)
	rule(w.Bed, "careful", "approval: {count: 1}")
	w.proceed()
	id := w.Begin(api.JobRunRequest{Target: "careful", Parameters: map[string]string{"STATUS": "7"}})
	people.proposal(id)
	page, browser := fmt.Sprintf("http://127.0.0.1:%d/namespaces/default/workflows/%s", port, id), w.Browser()

	browser.Open(page)
	browser.See("NEEDS A PERSON (approval)")
	w.Start("temporal", "workflow", "metadata", "--workflow-id", id).Wait().Expect(0, "stop Deployment app meanwhile")

	people.as("ana", "approve", id, "--yes").Expect(0)
	require.NotNil(t, w.AwaitEnd(id).Attention)
	browser.Open(page)
	browser.See("NEEDS A PERSON (attention)")
}
